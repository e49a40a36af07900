//! Tests of `dromos check`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::runner::run_dromos;

const FLEET: &str = "\
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: duel
  labels: {app.example.com/tier: front}
spec:
  replicas: 2
  scheduling: Packed
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          containers:
            - name: game
              image: game:1
          volumes:
            - {name: maps, configMap: {name: maps, defaultMode: 0644}}
";
const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n";

/// Runs `dromos check` on `input`, and returns the line and field of each error. `flags` is empty
/// or starts with a space.
fn find_errors(flags: &str, input: impl AsRef<[u8]>) -> Vec<String> {
    let output = run_dromos(&format!("check -o json -{flags}"), input);
    let exit_code = output.exit_code;
    let report = output.parse_json();
    let format_location =
        |error: &Value| format!("{} {}", error["line"], error["field"].as_str().unwrap());
    let errors: Vec<String> = report["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(format_location)
        .collect();
    assert_eq!(exit_code, i32::from(!errors.is_empty()));
    errors
}

#[test]
fn examples_pass() {
    let arguments = "check -o json examples/fleets examples/rust/gameserver.yaml \
        -f examples/python/gameserver.yaml";
    let report = run_dromos(arguments, "").parse_json();
    assert!(
        report["faults"] == json!([]) && report["checked"].as_u64() >= Some(8),
        "{report}"
    );
}

#[test]
fn error_names_file_line_document_and_field() {
    let invalid = FLEET
        .replace("replicas", "replcias")
        .replace("7654", "76540");
    let output = run_dromos("check -", format!("{SERVICE}---\n{invalid}"));
    let expected = "\
-:11: document 2 (Fleet duel): spec.replcias: Forbidden: unknown field; \
did you mean \"replicas\"?
-:17: document 2 (Fleet duel): spec.template.spec.ports[0].containerPort: \
Invalid value: \"76540\": must be at most 65535
1 object checked, 2 faults; skipped 1 Service
";
    assert_eq!((output.exit_code, output.stdout.as_str()), (1, expected));
}

#[test]
fn each_mistake_causes_one_error_at_its_line() {
    let cases = [
        ("agones.dev/v1", "agones.dev/v2", "1 apiVersion"),
        ("agones.dev/v1", "agnoes.dev/v1", "1 apiVersion"),
        ("agones.dev/v1", "apps/v1", "1 apiVersion"),
        ("kind: Fleet", "kind: fleet", "2 kind"),
        ("kind: Fleet", "sort: Fleet", "1 kind"),
        ("name: duel", "name: Duel", "4 metadata.name"),
        ("name: duel", "namespace: games", "3 metadata.name"),
        ("labels:", "lables:", "5 metadata.lables"),
        ("front", "yes", "5 metadata.labels.app.example.com/tier"),
        ("front", "a b", "5 metadata.labels"),
        ("replicas: 2", "replicas: \"2\"", "7 spec.replicas"),
        ("replicas: 2", "replicas: -1", "7 spec.replicas"),
        ("replicas: 2", "replicas: 2.5", "7 spec.replicas"),
        ("replicas: 2", "replicas: 4294967298", "7 spec.replicas"),
        ("Packed", "packed", "8 spec.scheduling"),
        (
            "name: default",
            "range: none",
            "12 spec.template.spec.ports[0].range",
        ),
        (
            "image: game:1",
            "imag: game:1",
            "18 spec.template.spec.template.spec.containers[0].imag",
        ),
        (
            "image: game:1",
            "tty: true",
            "17 spec.template.spec.template.spec.containers[0].image",
        ),
        (
            "image: game:1",
            "image: ''",
            "18 spec.template.spec.template.spec.containers[0].image",
        ),
        ("  name: duel", "\tname: duel", "4 "),
    ];
    for (original, replacement, expected) in cases {
        assert_eq!(
            find_errors("", FLEET.replace(original, replacement)),
            [expected],
            "{replacement}"
        );
    }
}

#[test]
fn encoding_and_syntax_variants_report_the_same_field() {
    let invalid = FLEET.replace("Packed", "Tight");
    let with_bom = format!("\u{feff}{invalid}");
    let utf16 = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        invalid.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{invalid}").into_bytes(),
        utf16,
        invalid.replace('\n', "  # é\n").into_bytes(),
        format!("{invalid}---\n# nothing\n---\n").into_bytes(),
        invalid.replace("replicas: 2", "replicas: 2.0").into_bytes(),
        invalid.replace("replicas: 2", "replicas:").into_bytes(),
        invalid
            .replace("replicas: 2", "<<: {replicas: 2}")
            .into_bytes(),
        invalid
            .replace("name: duel", "name: &n duel")
            .replace("name: game", "name: *n")
            .into_bytes(),
    ];
    for (index, input) in variants.iter().enumerate() {
        assert_eq!(
            find_errors("", input),
            ["8 spec.scheduling"],
            "form {index}"
        );
    }
    let in_list = format!(
        "apiVersion: v1\nkind: List\nitems:\n- {}",
        invalid.replace('\n', "\n  ")
    );
    assert_eq!(find_errors("", in_list), ["11 spec.scheduling"]);
    let object: Value = serde_saphyr::from_str(&invalid).unwrap();
    assert_eq!(
        find_errors("", format!("{object:#}").replace("  ", "\t")),
        ["12 spec.scheduling"]
    );
}

#[test]
fn file_with_many_documents_is_read_completely() {
    let input = format!(
        "{}{}",
        format!("{SERVICE}---\n").repeat(1100),
        FLEET.replace("Packed", "Tight")
    );
    assert_eq!(find_errors("", input), ["4408 spec.scheduling"]);
}

#[test]
fn helm_values_configure_the_rules() {
    let directory = TempDir::new().unwrap();
    let write_values = |files: &[&str]| -> String {
        let mut flags = String::new();
        for (index, values) in files.iter().enumerate() {
            let path = directory.path().join(format!("{index}.yaml"));
            fs::write(&path, values).unwrap();
            flags += &format!(" --values {}", path.display());
        }
        flags
    };
    let fleet = FLEET.replace("name: default", "range: voice");
    let flags = write_values(&[
        "gameservers: {additionalPortRanges: {voice: [9000, 9010]}}",
        "gameservers: {namespaces: [eu]}",
    ]);
    assert_eq!(find_errors(&format!("{flags} -n eu"), &fleet), [""; 0]);
    assert_eq!(
        find_errors(&format!("{flags} -n us"), &fleet),
        ["3 metadata.namespace"]
    );
    let allocation = "apiVersion: allocation.agones.dev/v1\nkind: GameServerAllocation\n\
        spec: {wasm: {from: {url: {url: 'https://example.com/a.wasm'}}}}";
    assert!(find_errors("", allocation)[0].contains("spec.wasm.from.url"));
    let allowed =
        write_values(&["agones: {allocator: {wasmAllowedUrls: ['https://example.com/']}}"]);
    assert_eq!(find_errors(&allowed, allocation), [""; 0]);
    assert_eq!(
        find_errors(" --values install/helm/dromos/values.yaml", FLEET),
        [""; 0]
    );
    run_dromos(
        &format!("check -{}", write_values(&["gameservers: {minPort: low}"])),
        FLEET,
    )
    .assert_failure(1, "gameservers.minPort");
}

#[test]
fn directories_are_searched_and_empty_input_is_an_error() {
    let directory = TempDir::new().unwrap();
    let run_check = || run_dromos(&format!("check {}", directory.path().display()), "");
    run_check().assert_failure(1, "no objects");
    for (path, text) in [
        ("eu/a.YML", FLEET),
        ("b.yaml", FLEET),
        ("notes.txt", "}"),
        (".git/c.yaml", "}"),
    ] {
        let path = directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    std::os::unix::fs::symlink(directory.path(), directory.path().join("loop")).unwrap();
    assert_eq!(
        run_check().assert_success(),
        "2 objects checked, 0 faults\n"
    );
    run_dromos("check -", "# only a comment\n").assert_failure(1, "no objects");
    assert!(
        run_dromos("check -", b"a: caf\xe9\n")
            .stdout
            .contains("cannot be read as UTF-8")
    );
    run_dromos("check no-such.yaml", "").assert_failure(1, "cannot read no-such.yaml");
}

#[test]
fn documents_that_exceed_parser_limits_are_rejected() {
    let doubling_aliases =
        (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let inputs = [
        format!("a0: &a0 x\n{}", String::from_iter(doubling_aliases)),
        format!("a: {}{}", "[".repeat(65), "]".repeat(65)),
        "[".repeat(100_000),
    ];
    for input in inputs {
        let errors = find_errors("", format!("{SERVICE}---\n{input}"));
        std::assert_matches!(&errors[..], [error] if error.ends_with(' '));
    }
}

#[test]
fn repeated_key_is_a_warning_and_the_last_value_is_checked() {
    let file = "cli/tests/fixtures/fleet-repeated-key.yaml";
    let expected = format!(
        "{file}:16: document 1 (Fleet duel): \
         spec.template.spec.template.spec.containers[0].resources: \
         Warning: the key is repeated, so its value on line 14 is ignored\n\
         1 object checked, 0 faults, 1 warning\n"
    );
    assert_eq!(
        run_dromos(&format!("check {file}"), "").assert_success(),
        expected
    );

    let repeated = FLEET.replace("scheduling: Packed", "replicas: -1");
    assert_eq!(find_errors("", &repeated), ["8 spec.replicas"]);
    assert_eq!(
        run_dromos("check -o json -", &repeated).parse_json()["warnings"][0]["field"],
        "spec.replicas"
    );
    assert_eq!(
        find_errors("", FLEET.replace("replicas: 2", "scheduling: Tight")),
        [""; 0]
    );
    let overridden_merge = FLEET.replace("replicas: 2", "<<: {scheduling: Distributed}");
    assert_eq!(
        run_dromos("check -", overridden_merge).assert_success(),
        "1 object checked, 0 faults\n"
    );
}

#[test]
fn kustomization_files_are_skipped() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("fleet.yaml"), FLEET).unwrap();
    fs::create_dir(directory.path().join("patches")).unwrap();
    for (name, text) in [
        (
            "kustomization.yaml",
            "resources: [fleet.yaml]\npatches: [{path: ./patches/a.yaml}]\n",
        ),
        ("kustomization.yml", "configurations: [references.yaml]\n"),
        (
            "patches/a.yaml",
            "apiVersion: agones.dev/v1\nkind: Fleet\nmetadata: {name: a}\n",
        ),
        ("references.yaml", "nameReference: []\n"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let output = run_dromos(&format!("check {}", directory.path().display()), "").assert_success();
    assert_eq!(
        output,
        "1 object checked, 0 faults; skipped 4 Kustomization\n"
    );
}

#[test]
fn two_objects_without_separator_are_an_error() {
    let output = run_dromos("check -", format!("{FLEET}{FLEET}"));
    assert!(
        output.stdout.contains("put --- between objects") && output.stdout.contains("1 fault"),
        "{}",
        output.stdout
    );
}

#[test]
fn every_container_needs_an_image_unless_the_server_has_no_pod() {
    let pod = json!({"initContainers": [{"name": "download"}], "containers": [{"name": "game"}]});
    let ports = json!([{"portPolicy": "Static", "hostPort": 7000, "containerPort": 7000}]);
    let mut server = json!({
        "apiVersion": "agones.dev/v1", "kind": "GameServer", "metadata": {"name": "a"},
        "spec": {"ports": ports, "template": {"spec": pod}},
    });
    let expected = [
        "1 spec.template.spec.initContainers[0].image",
        "1 spec.template.spec.containers[0].image",
    ];
    assert_eq!(find_errors("", server.to_string()), expected);
    server["metadata"]["annotations"] = json!({"agones.dev/dev-address": "192.0.2.1"});
    assert_eq!(find_errors("", server.to_string()), [""; 0]);
}

#[test]
fn pod_fields_of_recent_kubernetes_versions_are_accepted() {
    let fields = "\
              restartPolicy: Never
              restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
          schedulingGroup: {podGroupName: games}
          volumes:";
    let fleet = FLEET.replace("volumes:", &format!("    {fields}"));
    assert_eq!(find_errors("", fleet), [""; 0]);
}
