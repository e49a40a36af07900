//! Plans the replacement of a certificate together with its CA, so that no handshake fails.
//!
//! | Step   | Presented | Trusted (`ca.crt`) |
//! |--------|-----------|--------------------|
//! | stage  | old       | old and new        |
//! | switch | new       | old and new        |
//! | retire | new       | new                |
//!
//! The Secret contains the whole state, so a new leader resumes a rotation. Each CA signs one
//! certificate, and its private key is never stored.

use std::time::SystemTime;

use dromos_server::{
    CA_CERTIFICATE_ENTRY, CERTIFICATE_ENTRY, CertificateAuthority, CertificateInfo, Error,
    Identity, KeyUsage, PRIVATE_KEY_ENTRY, SecretData, Validity,
};

use super::bundle::{CertificateBundle, EntryNames, YEAR, is_renewal_due};

const CA_COMMON_NAME: &str = "Dromos internal CA";
const CURRENT_ENTRIES: EntryNames = EntryNames {
    certificate: CERTIFICATE_ENTRY,
    key: PRIVATE_KEY_ENTRY,
    ca_certificate: "current-ca.crt",
};
const NEXT_ENTRIES: EntryNames = EntryNames {
    certificate: "next.crt",
    key: "next.key",
    ca_certificate: "next-ca.crt",
};
const PREVIOUS_CA_ENTRY: &str = "previous-ca.crt";

pub enum DesiredCertificate<'a> {
    /// The controller issues it.
    Issued {
        host: &'a str,
        usages: &'a [KeyUsage],
    },
    /// The user provides it.
    Provided(CertificateBundle),
}

/// The next write to the Secret.
pub enum RotationStep {
    /// No write is needed.
    UpToDate,
    /// These entries introduce a new certificate, and can be written immediately.
    Start(SecretData),
    /// These entries can be written once every peer has observed the current ones.
    Continue(SecretData),
}

/// Returns the next step from the Secret's `entries` towards `desired`.
pub fn plan_rotation_step(
    entries: &SecretData,
    desired: &DesiredCertificate,
    is_renewal_requested: bool,
    now: SystemTime,
) -> Result<RotationStep, Error> {
    let Some(current) = read_valid_bundle(entries, CURRENT_ENTRIES, now) else {
        // No peer can use the current certificate, so a gradual rotation would protect nothing.
        let replacement = desired.create_bundle(now)?;
        return Ok(RotationStep::Start(build_entries(&replacement, None, None)));
    };
    if let Some(next) = read_valid_bundle(entries, NEXT_ENTRIES, now) {
        let switched_entries = build_entries(&next, None, Some(&current.ca_certificate));
        return Ok(RotationStep::Continue(switched_entries));
    }
    if entries.contains_key(PREVIOUS_CA_ENTRY) {
        let retired_entries = build_entries(&current, None, None);
        return Ok(RotationStep::Continue(retired_entries));
    }
    if is_renewal_requested || !desired.is_satisfied_by(&current, now)? {
        let next = desired.create_bundle(now)?;
        let staged_entries = build_entries(&current, Some(&next), None);
        return Ok(RotationStep::Start(staged_entries));
    }
    Ok(RotationStep::UpToDate)
}

impl DesiredCertificate<'_> {
    fn create_bundle(&self, now: SystemTime) -> Result<CertificateBundle, Error> {
        match self {
            Self::Provided(provided) => Ok(provided.clone()),
            Self::Issued { host, usages } => {
                let validity = Validity::starting_at(now, YEAR);
                let authority = CertificateAuthority::new(CA_COMMON_NAME, validity)?;
                let hosts = [host.to_string()];
                CertificateBundle::issue(&authority, "dromos", &hosts, usages, validity)
            }
        }
    }

    fn is_satisfied_by(&self, current: &CertificateBundle, now: SystemTime) -> Result<bool, Error> {
        match self {
            Self::Provided(provided) => Ok(provided == current),
            Self::Issued { host, .. } => {
                let info = current.parse_certificate()?;
                let has_internal_ca = CertificateInfo::from_pem(&current.ca_certificate)
                    .is_ok_and(|ca| ca.common_name == CA_COMMON_NAME);
                let matches_host = info.subject_alt_names == [*host];
                Ok(has_internal_ca && matches_host && !is_renewal_due(info.validity, now))
            }
        }
    }
}

/// Returns `None` if the certificate in the entries `names` is missing, invalid or expired.
fn read_valid_bundle(
    entries: &SecretData,
    names: EntryNames,
    now: SystemTime,
) -> Option<CertificateBundle> {
    let bundle = CertificateBundle {
        certificate: entries.get(names.certificate)?.clone(),
        key: entries.get(names.key)?.clone(),
        ca_certificate: entries.get(names.ca_certificate)?.clone(),
    };
    Identity::from_pem(&bundle.certificate, &bundle.key).ok()?;
    let validity = bundle.parse_certificate().ok()?.validity;
    if now > validity.not_after {
        return None;
    }
    Some(bundle)
}

/// Returns the entries of a Secret that presents `current`, and trusts the CAs of all arguments.
fn build_entries(
    current: &CertificateBundle,
    next: Option<&CertificateBundle>,
    previous_ca: Option<&[u8]>,
) -> SecretData {
    let mut entries = current.to_named_entries(CURRENT_ENTRIES);
    let mut trusted_cas = vec![current.ca_certificate.as_slice()];
    if let Some(next) = next {
        entries.extend(next.to_named_entries(NEXT_ENTRIES));
        trusted_cas.push(&next.ca_certificate);
    }
    if let Some(previous_ca) = previous_ca {
        entries.insert(PREVIOUS_CA_ENTRY.into(), previous_ca.to_vec());
        trusted_cas.push(previous_ca);
    }
    entries.insert(CA_CERTIFICATE_ENTRY.into(), trusted_cas.join(&b'\n'));
    entries
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use dromos_server::TrustStore;

    use super::*;

    const HOST: &str = "service.example";
    const ISSUED: DesiredCertificate = DesiredCertificate::Issued {
        host: HOST,
        usages: &[KeyUsage::Server],
    };
    const DAY: Duration = Duration::from_secs(24 * 3600);
    const MAX_STEP_COUNT: usize = 6;

    /// Returns the entries after the next step, or `None` if there is no step.
    fn run_step(
        entries: &SecretData,
        desired: &DesiredCertificate,
        is_renewal_requested: bool,
        now: SystemTime,
    ) -> Option<SecretData> {
        match plan_rotation_step(entries, desired, is_renewal_requested, now).unwrap() {
            RotationStep::UpToDate => None,
            RotationStep::Start(entries) | RotationStep::Continue(entries) => Some(entries),
        }
    }

    fn run_rotation(
        mut entries: SecretData,
        desired: &DesiredCertificate,
        now: SystemTime,
    ) -> SecretData {
        for _ in 0..MAX_STEP_COUNT {
            match run_step(&entries, desired, false, now) {
                Some(next_entries) => entries = next_entries,
                None => return entries,
            }
        }
        panic!("the rotation did not converge in {MAX_STEP_COUNT} steps");
    }

    fn trusts(client_entries: &SecretData, server_entries: &SecretData) -> bool {
        let trust_store = TrustStore::from_pem(&client_entries[CA_CERTIFICATE_ENTRY]).unwrap();
        trust_store
            .verify_server_pem(&server_entries[CERTIFICATE_ENTRY], HOST)
            .is_ok()
    }

    fn issue_user_certificate() -> CertificateBundle {
        let validity = Validity::starting_at(SystemTime::now(), 30 * DAY);
        let authority = CertificateAuthority::new("Studio CA", validity).unwrap();
        let hosts = [HOST.into()];
        CertificateBundle::issue(&authority, "user", &hosts, &[KeyUsage::Server], validity).unwrap()
    }

    #[test]
    fn peers_one_step_apart_trust_each_other() {
        let choices = [
            ISSUED,
            DesiredCertificate::Provided(issue_user_certificate()),
            DesiredCertificate::Provided(issue_user_certificate()),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let now = SystemTime::now();
        let mut entries = run_rotation(SecretData::new(), &ISSUED, now);
        for _ in 0..200 {
            let desired = &choices[rng.usize(..choices.len())];
            let Some(next_entries) = run_step(&entries, desired, rng.bool(), now) else {
                continue;
            };
            assert!(trusts(&entries, &next_entries));
            assert!(trusts(&next_entries, &entries));
            assert!(trusts(&next_entries, &next_entries));
            entries = next_entries;
        }
    }

    #[test]
    fn issued_certificate_is_replaced_and_distrusted_in_last_third_of_lifetime() {
        let now = SystemTime::now();
        let old_entries = run_rotation(SecretData::new(), &ISSUED, now - 245 * DAY);
        assert!(run_step(&old_entries, &ISSUED, false, now - 3 * DAY).is_none());
        let new_entries = run_rotation(old_entries.clone(), &ISSUED, now);
        assert!(trusts(&old_entries, &old_entries));
        assert!(trusts(&new_entries, &new_entries));
        assert!(!trusts(&new_entries, &old_entries));
    }

    #[test]
    fn provided_certificate_is_kept_until_expiry() {
        let provided = issue_user_certificate();
        let desired = DesiredCertificate::Provided(provided.clone());
        let now = SystemTime::now();
        let issued_entries = run_rotation(SecretData::new(), &ISSUED, now);
        let entries = run_rotation(issued_entries, &desired, now);
        assert_eq!(entries[CERTIFICATE_ENTRY], provided.certificate);
        assert!(run_step(&entries, &desired, false, now + 29 * DAY).is_none());
    }

    #[test]
    fn expired_or_corrupt_certificate_is_replaced_in_one_step() {
        let now = SystemTime::now();
        let expired_entries = run_rotation(SecretData::new(), &ISSUED, now - 400 * DAY);
        let mut corrupt_entries = run_rotation(SecretData::new(), &ISSUED, now);
        corrupt_entries.insert(PRIVATE_KEY_ENTRY.into(), b"invalid".into());
        for entries in [expired_entries, corrupt_entries] {
            let new_entries = run_step(&entries, &ISSUED, false, now).unwrap();
            assert!(trusts(&new_entries, &new_entries));
            assert!(run_step(&new_entries, &ISSUED, false, now).is_none());
        }
    }
}
