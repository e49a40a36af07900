//! Reconciles the allocator's serving certificate and its CA. Matchmakers keep copies of the CA, so
//! it changes only on a user's request.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::SystemTime;

use dromos_k8s::ignore_not_found;
use dromos_server::{
    CERTIFICATE_ENTRY, CertificateAuthority, KeyUsage, SecretData, Validity, secrets,
};
use k8s_openapi::api::core::v1::Service;

use super::bundle::{CertificateBundle, YEAR, is_renewal_due};
use super::system_namespace::SystemNamespace;
use crate::provisioning::config::CertificateSource;
use crate::provisioning::error::Error;
use crate::provisioning::secret::SecretSnapshot;
use crate::provisioning::secret_names::{ALLOCATOR_CA, ALLOCATOR_PUBLIC_CA};

const PUBLIC_CA_ENTRY: &str = "tls-ca.crt";

pub async fn reconcile_server_secrets(
    namespace: &SystemNamespace,
    source: &CertificateSource,
) -> Result<(), Error> {
    let client = &namespace.client;
    let secret = namespace.read_secret(secrets::ALLOCATOR).await?;
    let desired = match source {
        CertificateSource::External => return Ok(()),
        CertificateSource::Issued { .. } if !secret.is_fully_managed() => return Ok(()),
        CertificateSource::Issued { service, names } => {
            get_issued_certificate(namespace, &secret, service, names).await?
        }
        CertificateSource::CopyOf(secret_name) => namespace.read_certificate(secret_name).await?,
    };

    let public_ca = namespace.read_secret(ALLOCATOR_PUBLIC_CA).await?;
    let is_new_certificate = secret.entries.get(CERTIFICATE_ENTRY) != Some(&desired.certificate);
    if public_ca.is_fully_managed() || is_new_certificate {
        let entries = SecretData::from([(PUBLIC_CA_ENTRY.into(), desired.ca_certificate.clone())]);
        public_ca.write_entries(client, &entries).await?;
    }
    let desired_entries = desired.to_entries();
    if secret.entries != desired_entries {
        secret
            .write_renewed_entries(client, &desired_entries)
            .await?;
    }
    Ok(())
}

/// Returns the certificate that `secret` should contain for [`CertificateSource::Issued`].
async fn get_issued_certificate(
    namespace: &SystemNamespace,
    secret: &SecretSnapshot,
    service_name: &str,
    extra_hosts: &[String],
) -> Result<CertificateBundle, Error> {
    let response = namespace
        .client
        .get(&namespace.build_key(service_name))
        .await;
    let service: Service = ignore_not_found(response)?.unwrap_or_default();
    let hosts = list_hosts(service_name, &namespace.name, &service, extra_hosts);
    let current = if secret.is_renewal_requested() {
        None
    } else {
        CertificateBundle::from_entries(&secret.entries).ok()
    };
    let authority = get_or_create_authority(namespace).await?;
    Ok(keep_or_issue_certificate(
        current,
        &authority,
        &hosts,
        SystemTime::now(),
    )?)
}

async fn get_or_create_authority(
    namespace: &SystemNamespace,
) -> Result<CertificateAuthority, Error> {
    let bundle = namespace
        .get_or_create_certificate(ALLOCATOR_CA, issue_authority)
        .await?;
    let key_pair = bundle
        .into_key_pair()
        .map_err(|cause| Error::InvalidSecretEncoding {
            name: ALLOCATOR_CA.into(),
            cause,
        })?;
    CertificateAuthority::from_pem(key_pair)
        .map_err(|cause| Error::invalid_secret(ALLOCATOR_CA, cause))
}

fn issue_authority(validity: Validity) -> Result<CertificateBundle, dromos_server::Error> {
    let authority = CertificateAuthority::new("Dromos allocator CA", validity)?;
    let pem = authority.pem();
    Ok(CertificateBundle {
        certificate: pem.certificate.clone().into(),
        key: pem.key.clone().into(),
        ca_certificate: pem.certificate.clone().into(),
    })
}

/// Returns `current` if `authority` issued it for `hosts` and its renewal is not due. Otherwise
/// issues a new certificate.
pub fn keep_or_issue_certificate(
    current: Option<CertificateBundle>,
    authority: &CertificateAuthority,
    hosts: &[String],
    now: SystemTime,
) -> Result<CertificateBundle, dromos_server::Error> {
    if let Some(current) = current
        && current.ca_certificate == authority.pem().certificate.as_bytes()
        && let Ok(info) = current.parse_certificate()
        && info.subject_alt_names == hosts
        && !is_renewal_due(info.validity, now)
    {
        return Ok(current);
    }
    let validity = Validity::starting_at(now, YEAR);
    CertificateBundle::issue(authority, "allocator", hosts, &[KeyUsage::Server], validity)
}

/// Lists `extra_hosts` and every DNS name and address of `service`, sorted and normalized so that
/// they compare equal to the subject alternative names of a parsed certificate.
pub fn list_hosts(
    service_name: &str,
    namespace: &str,
    service: &Service,
    extra_hosts: &[String],
) -> Vec<String> {
    let mut hosts = vec![
        service_name.to_owned(),
        format!("{service_name}.{namespace}"),
        format!("{service_name}.{namespace}.svc"),
        format!("{service_name}.{namespace}.svc.cluster.local"),
    ];
    hosts.extend_from_slice(extra_hosts);
    if let Some(spec) = &service.spec {
        hosts.extend(spec.cluster_ips.clone().unwrap_or_default());
        hosts.extend(spec.external_ips.clone().unwrap_or_default());
        hosts.extend(spec.load_balancer_ip.clone());
    }
    if let Some(status) = &service.status
        && let Some(load_balancer) = &status.load_balancer
    {
        for ingress in load_balancer.ingress.iter().flatten() {
            hosts.extend(ingress.ip.clone());
            hosts.extend(ingress.hostname.clone());
        }
    }
    // The cluster IP of a headless Service is "None".
    hosts.retain(|host| !host.is_empty() && host != "None");
    let unique_hosts: BTreeSet<_> = hosts.into_iter().map(normalize_host).collect();
    unique_hosts.into_iter().collect()
}

/// Returns the canonical form of an IP address, and any other `host` unchanged.
fn normalize_host(host: String) -> String {
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_string(),
        Err(_) => host,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provisioning::certificates::bundle::DECADE;

    #[test]
    fn certificate_is_reissued_only_for_age_new_hosts_or_new_authority() {
        let now = SystemTime::now();
        let validity = Validity::starting_at(now, DECADE);
        let authority = CertificateAuthority::new("a", validity).unwrap();
        let other_authority = CertificateAuthority::new("b", validity).unwrap();
        let ingress = json!([{"ip": "203.0.113.9"}, {"hostname": "lb.example"}]);
        let service = serde_json::from_value(json!({
            "spec": {"clusterIPs": ["None"]},
            "status": {"loadBalancer": {"ingress": ingress}},
        }))
        .unwrap();
        let extra_hosts = ["2001:DB8:0::1".into(), "lb.example".into()];
        let hosts = list_hosts("allocator", "system", &service, &extra_hosts);
        let original = keep_or_issue_certificate(None, &authority, &hosts, now).unwrap();
        for host in [
            "203.0.113.9",
            "lb.example",
            "2001:db8::1",
            "allocator.system.svc",
        ] {
            assert!(original.verify_for_host(host).is_ok(), "{host}");
        }
        let is_kept = |authority, hosts, time| {
            let current = Some(original.clone());
            keep_or_issue_certificate(current, authority, hosts, time).unwrap() == original
        };
        assert!(is_kept(&authority, &hosts, now + YEAR / 2));
        assert!(!is_kept(&authority, &hosts, now + YEAR * 3 / 4));
        assert!(!is_kept(&authority, &hosts[1..], now));
        assert!(!is_kept(&other_authority, &hosts, now));
    }
}
