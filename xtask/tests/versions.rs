//! Tests the files that must repeat the workspace's version.

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn chart_and_changelog_match_workspace_version() {
    let chart: serde_json::Value =
        serde_saphyr::from_str(include_str!("../../install/helm/dromos/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [VERSION; 2]);
    let mut headings = include_str!("../../CHANGELOG.md")
        .lines()
        .filter_map(|line| line.strip_prefix("## "));
    assert_eq!(
        headings.find(|heading| *heading != "Unreleased"),
        Some(VERSION)
    );
}
