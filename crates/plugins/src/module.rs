//! A verified, compiled and linked module, from which instances are made.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wasmtime::InstancePre;

use crate::compiler::Artifact;
use crate::error::ModuleError;
use crate::host::{self, Host};

/// The size limit for the download of a module.
pub const MAX_MODULE_BYTES: usize = 32 << 20;

/// The modules that are in use, by the SHA-256 of their Wasm, so that many Fleets with one plugin
/// compile it once.
static LIVE_MODULES: Mutex<BTreeMap<String, Weak<Module>>> = Mutex::new(BTreeMap::new());

pub struct Module {
    pub(crate) linked: InstancePre<Host>,
    pub(crate) size_bytes: usize,
}

impl Module {
    /// `expected_hash` is a SHA-256 in hex. An empty one accepts any module.
    pub async fn compile(wasm: &[u8], expected_hash: &str) -> Result<Arc<Self>, ModuleError> {
        let hash = verify_download(wasm, expected_hash)?;
        if let Some(module) = LIVE_MODULES.lock().get(&hash).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let artifact = Artifact::compile_in_child(wasm).await?;
        let module = tokio::task::spawn_blocking(move || Self::from_artifact(&artifact))
            .await
            .map_err(ModuleError::LoadTask)??;
        Ok(module.register(hash))
    }

    pub(crate) fn from_artifact(artifact: &Artifact) -> Result<Self, ModuleError> {
        let linked = host::link_imports(&artifact.load_module()?)?;
        Ok(Self {
            linked,
            size_bytes: artifact.size_bytes(),
        })
    }

    pub fn exports_function(&self, name: &str) -> bool {
        self.linked
            .module()
            .get_export(name)
            .is_some_and(|export| export.func().is_some())
    }

    fn register(self, hash: String) -> Arc<Self> {
        let module = Arc::new(self);
        let mut live_modules = LIVE_MODULES.lock();
        live_modules.retain(|_, module| module.strong_count() > 0);
        live_modules.insert(hash, Arc::downgrade(&module));
        module
    }
}

/// Returns the SHA-256 of `wasm` in hex.
fn verify_download(wasm: &[u8], expected_hash: &str) -> Result<String, ModuleError> {
    let digest = ring::digest::digest(&ring::digest::SHA256, wasm);
    let actual_hash = data_encoding::HEXLOWER.encode(digest.as_ref());
    let is_expected = expected_hash.is_empty() || expected_hash.eq_ignore_ascii_case(&actual_hash);
    // Checked first, so that no other content's hash is revealed.
    if !wasm.starts_with(b"\0asm") {
        return Err(ModuleError::NotWasm);
    }
    if !is_expected {
        return Err(ModuleError::HashMismatch { actual_hash });
    }
    Ok(actual_hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn live_module_is_not_compiled_again() {
        let wasm = wat::parse_str(r#"(module (func (export "shared")))"#).unwrap();
        let artifact = Artifact::compile_in_process(&wasm).unwrap();
        let module = Module::from_artifact(&artifact)
            .unwrap()
            .register(verify_download(&wasm, "").unwrap());
        assert!(Arc::ptr_eq(
            &module,
            &Module::compile(&wasm, "").await.unwrap()
        ));
        assert!(Module::compile(&wasm, "00").await.is_err());
    }

    #[test]
    fn download_must_be_wasm_and_match_hash_case_insensitively() {
        let wasm = wat::parse_str("(module)").unwrap();
        let hash = "93A44BBB96C751218E4C00D479E4C14358122A389ACCA16205B1E4D0DC5F9476";
        for accepted_hash in ["", hash, &hash.to_lowercase()] {
            verify_download(&wasm, accepted_hash).unwrap();
        }
        assert!(
            verify_download(&wasm, "00")
                .unwrap_err()
                .to_string()
                .starts_with("hash mismatch")
        );
        assert!(
            verify_download(b"<html>", "")
                .unwrap_err()
                .to_string()
                .contains("not a Wasm module")
        );
    }
}
