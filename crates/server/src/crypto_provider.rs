//! The rustls crypto provider: ring, extended with ECDSA on P-521, which ring lacks.

use std::sync::{Arc, LazyLock};

use p521::SecretKey;
use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::pkcs8::DecodePrivateKey;
use ring::digest;
use rustls::crypto::{CryptoProvider, KeyProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, alg_id,
};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{SignatureAlgorithm, SignatureScheme};

pub(crate) static CRYPTO_PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(build_provider()));

static P521_SHA256: P521Verifier = P521Verifier {
    hash: &digest::SHA256,
    signature_id: alg_id::ECDSA_SHA256,
};
static P521_SHA384: P521Verifier = P521Verifier {
    hash: &digest::SHA384,
    signature_id: alg_id::ECDSA_SHA384,
};
static P521_SHA512: P521Verifier = P521Verifier {
    hash: &digest::SHA512,
    signature_id: alg_id::ECDSA_SHA512,
};

/// Leaks the algorithm tables, because rustls requires `'static` slices. Called once.
fn build_provider() -> CryptoProvider {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but kube and rcgen link it anyway"
    )]
    let ring_provider = rustls::crypto::ring::default_provider();
    let ring_algorithms = ring_provider.signature_verification_algorithms;

    let mut all_algorithms = ring_algorithms.all.to_vec();
    for verifier in [&P521_SHA256, &P521_SHA384, &P521_SHA512] {
        all_algorithms.push(verifier);
    }
    let mut algorithms_by_scheme = Vec::new();
    for (scheme, algorithms) in ring_algorithms.mapping {
        // In TLS 1.2 a scheme fixes the hash but not the curve. TLS 1.3 uses only a scheme's
        // first algorithm.
        let mut algorithms = algorithms.to_vec();
        match scheme {
            SignatureScheme::ECDSA_NISTP256_SHA256 => algorithms.push(&P521_SHA256),
            SignatureScheme::ECDSA_NISTP384_SHA384 => algorithms.push(&P521_SHA384),
            _ => {}
        }
        algorithms_by_scheme.push((*scheme, &*algorithms.leak()));
    }
    // The P-521 scheme is last, so that a TLS 1.2 peer with a key on another curve chooses a hash
    // that ring supports.
    let p521_algorithms: Vec<&dyn SignatureVerificationAlgorithm> = vec![&P521_SHA512];
    algorithms_by_scheme.push((
        SignatureScheme::ECDSA_NISTP521_SHA512,
        &*p521_algorithms.leak(),
    ));

    CryptoProvider {
        signature_verification_algorithms: WebPkiSupportedAlgorithms {
            all: all_algorithms.leak(),
            mapping: algorithms_by_scheme.leak(),
        },
        key_provider: Box::leak(Box::new(KeyLoader {
            ring_loader: ring_provider.key_provider,
        })),
        ..ring_provider
    }
}

#[derive(Debug)]
struct P521Verifier {
    hash: &'static digest::Algorithm,
    signature_id: AlgorithmIdentifier,
}

impl SignatureVerificationAlgorithm for P521Verifier {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let public_key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        let hash = digest::digest(self.hash, message);
        public_key
            .verify_prehash(hash.as_ref(), &signature)
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.signature_id
    }
}

/// Loads a private key with ring, and falls back to P-521.
#[derive(Debug)]
struct KeyLoader {
    ring_loader: &'static dyn KeyProvider,
}

impl KeyProvider for KeyLoader {
    fn load_private_key(
        &self,
        key: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        let ring_error = match self.ring_loader.load_private_key(key.clone_key()) {
            Ok(signing_key) => return Ok(signing_key),
            Err(error) => error,
        };
        let secret_key = match &key {
            PrivateKeyDer::Pkcs8(key) => SecretKey::from_pkcs8_der(key.secret_pkcs8_der()).ok(),
            PrivateKeyDer::Sec1(key) => SecretKey::from_sec1_der(key.secret_sec1_der()).ok(),
            _ => None,
        };
        let secret_key = secret_key.ok_or(ring_error)?;
        Ok(Arc::new(P521Key(secret_key.into())))
    }
}

#[derive(Clone, Debug)]
struct P521Key(p521::ecdsa::SigningKey);

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        if offered.contains(&self.scheme()) {
            Some(Box::new(self.clone()))
        } else {
            None
        }
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        let uncompressed_point = self.0.verifying_key().to_sec1_point(false);
        Some(public_key_to_spki(&alg_id::ECDSA_P521, uncompressed_point))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature = self
            .0
            .try_sign(message)
            .map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}
