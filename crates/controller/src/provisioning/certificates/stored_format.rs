//! The Secrets in `tests/fixtures/format-1` require no write, at the time of their creation.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use dromos_server::{CertificateAuthority, KeyUsage, secrets};
use k8s_openapi::api::core::v1::Service;

use super::allocator_server::{keep_or_issue_certificate, list_hosts};
use super::bundle::CertificateBundle;
use super::internal::{CHANNEL_CERTIFICATE, format_webhook_host};
use super::rotation::{DesiredCertificate, RotationStep, plan_rotation_step};
use crate::provisioning::secret::{SecretSnapshot, StoredSecret};
use crate::provisioning::secret_names::{
    ALLOCATOR_CA, ALLOCATOR_CLIENT, ALLOCATOR_CLIENT_COPY, list_system_secrets,
};

fn read_fixture(secret_name: &str) -> SecretSnapshot {
    let text = include_str!("../../../../../tests/fixtures/format-1/secrets.json");
    let stored_secrets: Vec<StoredSecret> = serde_json::from_str(text).unwrap();
    let mut secrets = stored_secrets.into_iter().map(SecretSnapshot::from);
    secrets
        .find(|secret| &*secret.key.name == secret_name)
        .expect(secret_name)
}

fn get_creation_time(secret: &SecretSnapshot) -> SystemTime {
    let unix_seconds = secret.meta.as_ref().unwrap().created_at.as_second();
    SystemTime::UNIX_EPOCH + Duration::from_secs(unix_seconds.cast_unsigned())
}

#[test]
fn stored_secrets_are_recognized_as_managed() {
    for name in list_system_secrets().chain([ALLOCATOR_CLIENT_COPY]) {
        assert!(read_fixture(name).is_fully_managed(), "{name}");
    }
    assert!(CertificateBundle::from_entries(&read_fixture(ALLOCATOR_CLIENT).entries).is_ok());
}

#[test]
fn stored_internal_certificates_are_not_rotated() {
    let webhook_certificate = DesiredCertificate::Issued {
        host: &format_webhook_host("agones-system"),
        usages: &[KeyUsage::Server],
    };
    let cases = [
        (secrets::WEBHOOK, webhook_certificate),
        (secrets::CHANNEL, CHANNEL_CERTIFICATE),
    ];
    for (name, desired) in cases {
        let secret = read_fixture(name);
        let step = plan_rotation_step(&secret.entries, &desired, false, get_creation_time(&secret));
        assert!(matches!(step, Ok(RotationStep::UpToDate)), "{name}");
    }
}

#[test]
fn stored_allocator_certificate_is_not_reissued() {
    let ca_bundle = CertificateBundle::from_entries(&read_fixture(ALLOCATOR_CA).entries).unwrap();
    let authority = CertificateAuthority::from_pem(ca_bundle.into_key_pair().unwrap()).unwrap();
    let secret = read_fixture(secrets::ALLOCATOR);
    let stored = CertificateBundle::from_entries(&secret.entries).unwrap();
    let mut addresses = stored.parse_certificate().unwrap().subject_alt_names;
    addresses.retain(|name| name.parse::<IpAddr>().is_ok());
    let hosts = list_hosts(
        "agones-allocator",
        "agones-system",
        &Service::default(),
        &addresses,
    );
    let created_at = get_creation_time(&secret);
    let actual = keep_or_issue_certificate(Some(stored.clone()), &authority, &hosts, created_at);
    assert!(actual.unwrap() == stored);
}
