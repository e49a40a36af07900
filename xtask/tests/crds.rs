//! Tests that the chart's CRDs match the Rust types. With `WRITE_CRDS`, which `cargo xtask crds`
//! sets, it writes them first.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const HEADER: &str = "# Written by `cargo xtask crds` from the types in crates/api/.\n";

/// YAML content by file name.
type Manifests = BTreeMap<String, String>;

fn render_crds() -> Manifests {
    let mut manifests = Manifests::new();
    for crd in dromos_api::build_crds().iter() {
        let yaml = serde_saphyr::to_string(&crd.to_manifest()).unwrap();
        manifests.insert(format!("{}.yaml", crd.name()), format!("{HEADER}{yaml}"));
    }
    manifests
}

fn read_manifests(directory: &Path) -> Manifests {
    let mut manifests = Manifests::new();
    for entry in fs::read_dir(directory).unwrap().flatten() {
        let file_name = entry.file_name().into_string().unwrap();
        let yaml = fs::read_to_string(entry.path()).unwrap();
        manifests.insert(file_name, yaml.replace("\r\n", "\n"));
    }
    manifests
}

fn replace_manifests(directory: &Path, manifests: &Manifests) {
    fs::remove_dir_all(directory).ok();
    fs::create_dir_all(directory).unwrap();
    for (file_name, yaml) in manifests {
        fs::write(directory.join(file_name), yaml).unwrap();
    }
}

#[test]
fn chart_crds_match_rust_types() {
    let directory =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../install/helm/dromos/definitions");
    let expected = render_crds();
    if std::env::var_os("WRITE_CRDS").is_some() {
        replace_manifests(&directory, &expected);
    }
    let actual = read_manifests(&directory);
    let mut file_names = expected.keys().chain(actual.keys());
    let stale_file = file_names.find(|name| expected.get(*name) != actual.get(*name));
    assert_eq!(
        stale_file, None,
        "a CRD in the chart is out of date: run `cargo xtask crds`"
    );
}
