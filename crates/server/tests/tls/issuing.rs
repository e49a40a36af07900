//! The contents of issued certificates, and their verification without a connection.

use std::time::{Duration, SystemTime};

use dromos_server::{
    CertificateAuthority, CertificateInfo, Identity, KeyUsage, SecretData, TrustStore, Validity,
};

use crate::harness::{
    DAY, HOST, build_current_validity, build_expired_validity, build_future_validity,
    create_authority, issue_certificate, load_trust_store,
};

#[test]
fn issued_certificate_has_requested_names_and_validity() {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    let names = ["b.example", "192.0.2.1", "2001:db8::1", "a.example"].map(String::from);
    let validity = Validity::starting_at(now, DAY);
    let pem = create_authority("ca")
        .issue("leaf", &names, &[KeyUsage::Server], validity)
        .unwrap();

    let info = CertificateInfo::from_pem(pem.certificate.as_bytes()).unwrap();
    assert_eq!(info.common_name, "leaf");
    assert_eq!(info.subject_alt_names, names);
    assert_eq!(info.validity.not_before, now - Duration::from_secs(3600));
    assert_eq!(info.validity.not_after, now + DAY);
}

#[test]
fn authority_loaded_from_pem_issues_certificates_that_original_verifies() {
    let original = create_authority("ca");
    let loaded = CertificateAuthority::from_pem(original.pem().clone()).unwrap();
    let chain = issue_certificate(&loaded, KeyUsage::Server).certificate;
    let trust_store = load_trust_store(original.pem());
    trust_store
        .verify_server_pem(chain.as_bytes(), HOST)
        .unwrap();
}

#[test]
fn client_certificate_requires_current_validity_and_client_usage() {
    let authority = create_authority("ca");
    let cases = [
        (build_current_validity(), KeyUsage::Client, true),
        (build_current_validity(), KeyUsage::Server, false),
        (build_expired_validity(), KeyUsage::Client, false),
        (build_future_validity(), KeyUsage::Client, false),
    ];
    for (validity, usage, expected_is_valid) in cases {
        let leaf = authority.issue("client", &[], &[usage], validity).unwrap();
        for (trust_mode, trusted) in [("chained", authority.pem()), ("pinned", &leaf)] {
            let result = load_trust_store(trusted).verify_client_pem(leaf.certificate.as_bytes());
            assert_eq!(
                result.is_ok(),
                expected_is_valid,
                "{trust_mode} {usage:?} {validity:?}: {result:?}"
            );
        }
    }
}

#[test]
fn identity_errors_name_invalid_entry() {
    let pem = issue_certificate(&create_authority("ca"), KeyUsage::Server);
    let get_error = |entries: &[(&str, &str)]| {
        let data = entries
            .iter()
            .map(|(name, value)| (name.to_string(), value.as_bytes().into()));
        Identity::from_entries(&data.collect())
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        get_error(&[("tls.crt", &pem.certificate)]),
        "tls.key is missing"
    );
    let certificate_error = get_error(&[("tls.crt", "invalid"), ("tls.key", &pem.key)]);
    assert_eq!(certificate_error, "tls.crt: no PEM certificate found");
    let key_error = get_error(&[("tls.crt", &pem.certificate), ("tls.key", "invalid")]);
    assert!(key_error.starts_with("tls.key: bad PEM"), "{key_error}");
}

#[test]
fn trust_store_reads_only_valid_crt_and_pem_entries() {
    let cases = [("a.crt", true), ("b.pem", true), ("c.txt", false)];
    for (entry_name, expected_is_trusted) in cases {
        let authority = create_authority("ca");
        let pem_with_bom = format!("\u{feff}{}", authority.pem().certificate);
        let data = SecretData::from([
            ("0.crt".into(), b"invalid".to_vec()),
            (entry_name.into(), pem_with_bom.into_bytes()),
        ]);
        let chain = issue_certificate(&authority, KeyUsage::Client).certificate;
        let result = TrustStore::from_entries(&data)
            .unwrap()
            .verify_client_pem(chain.as_bytes());
        assert_eq!(
            result.is_ok(),
            expected_is_trusted,
            "{entry_name}: {result:?}"
        );
    }
}
