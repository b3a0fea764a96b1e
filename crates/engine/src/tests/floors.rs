//! Imports point down only, and the core names no feature.

use std::fs;
use std::path::Path;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
/// The list of standard plugins is read at the top, and the small models' profile is made for particular tools.
const MAY_NAME_FEATURES: [&str; 3] = ["step", "profile", "plugins"];

fn text_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_of(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

/// What follows each `crate::`.
fn imports(text: &str) -> Vec<&str> {
    let word = |rest: &str| rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let lists = text.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split_once('}').unwrap().0,
        None => &rest[..word(rest)],
    });
    lists.flat_map(|list| list.split(',')).map(str::trim).map(|name| &name[..word(name)]).collect()
}

#[test]
fn a_module_imports_only_those_below_it() {
    let root = text_of(&Path::new(SOURCE).join("lib"));
    let modules =
        root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let floors: Vec<_> = modules.filter(|name| *name != "tests").collect();
    assert!(floors.len() > 10 && floors[0] == "step", "{floors:?}");

    for (floor, module) in floors.iter().enumerate() {
        for import in imports(&text_of(&Path::new(SOURCE).join(module))).into_iter().filter(|name| !name.is_empty()) {
            assert!(floors[floor..].contains(&import), "{module} imports {import}, which is not below it");
            assert!(import != "plugins" || MAY_NAME_FEATURES.contains(module), "{module} names a feature");
        }
    }
}
