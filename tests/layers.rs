//! The layers of `docs/architecture.md`, checked against the paths in the source.

use std::path::Path;

use regex::Regex;

/// A module may import only from rows below its own.
const LAYERS: &[&str] = &[
    "cli",
    "web mcp demo sim fuzz",
    "gate assurance",
    "runner",
    "cluster review",
    "executor",
    "report memory",
    "actions",
    "llm browser",
    "net",
    "store scheduler workspace secrets",
    "lesson catalogue",
    "engine",
    "task",
    "expr tables suite",
    "product",
    "money credentials",
    "value html process domains image error",
    "text hash time paths atomic_file",
];

/// Modules, and what they may not name.
const FORBIDDEN: &[(&str, &str)] = &[
    ("engine expr", r"tokio|redb|reqwest|fastrand|std::fs|\bfs::|Timestamp::now"),
    ("actions llm net scheduler", r"crate::store"),
    ("browser product tables", r"crate::(task|engine)"),
    ("engine executor", r"crate::(product|money)"),
];

/// A pattern, and the only modules that may have it.
const RESERVED: &[(&str, &str)] = &[
    (r"\bredb::", "store sim"),
    (r"\btemporalio_", "cluster"),
    (r"\bclap(_complete)?::", "cli"),
    (r"(?m)^impl (Store|Snapshot) ", "store report runner"),
];

fn has(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

fn row(module: &str) -> Option<usize> {
    LAYERS.iter().position(|names| has(names, module))
}

/// Each file's path, its top-level module, and its code without comments or tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let comments = Regex::new(r"(?m)^\s*//.*").unwrap();
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        if path.ends_with(".rs") && !path.contains("/tests") && !has("lib.rs main.rs", &path) {
            let text = std::fs::read_to_string(file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let module = path.split(['/', '.']).next().unwrap().to_owned();
            sources.push((path, module, comments.replace_all(code, "").into_owned()));
        }
    }
    assert!(sources.len() > 100);
    sources
}

fn faults(path: &str, module: &str, code: &str) -> Vec<String> {
    let own = row(module).unwrap_or_else(|| panic!("{module} has no layer"));
    let mut faults = Vec::new();
    // A name from the crate's root has no row, and so is a fault too.
    let up_to_root = "super::".repeat(path.trim_end_matches("/mod.rs").split('/').count());
    let imports = format!(r"(?m)(?:\bcrate::|^use {up_to_root})(?:\{{([^}}]*)|(\w+))");
    for import in Regex::new(&imports).unwrap().captures_iter(code) {
        let (_, [group]) = import.extract();
        for name in group.split(',').filter_map(|path| path.trim().split("::").next()) {
            if name != module && row(name).is_none_or(|other| other <= own) {
                faults.push(format!("{path} imports {name}"));
            }
        }
    }
    let forbidden = FORBIDDEN.iter().filter(|(modules, _)| has(modules, module)).map(|rule| rule.1);
    let reserved = RESERVED.iter().filter(|(_, modules)| !has(modules, module)).map(|rule| rule.0);
    for pattern in forbidden.chain(reserved) {
        let found = Regex::new(pattern).unwrap().find(code);
        faults.extend(found.map(|found| format!("{path} has `{}`", found.as_str())));
    }
    faults
}

#[test]
fn no_module_reaches_outside_its_layer() {
    let sources = sources();
    let all = sources.iter().flat_map(|(path, module, code)| faults(path, module, code));
    assert_eq!(all.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn outside_the_store_only_its_public_methods_are_defined() {
    let blocks = Regex::new(r"(?ms)^impl (Store|Snapshot) \{.*?^\}").unwrap();
    let names = Regex::new(r"fn (\w+)").unwrap();
    let mut methods = Vec::new();
    for (_, _, code) in sources().iter().filter(|(_, module, _)| module != "store") {
        for block in blocks.find_iter(code) {
            methods.extend(names.captures_iter(block.as_str()).map(|name| name[1].to_owned()));
        }
    }
    methods.sort();
    assert_eq!(methods, ["open", "open_for_reading", "report", "results", "runs"]);
}

#[test]
fn each_kind_of_breach_is_found() {
    for code in [
        "use crate::runner::Runner;",
        "use crate::Error;",
        "use crate::{task, store::Store};",
        "use super::super::store::Store;",
        "let now = Timestamp::now();",
        "#[derive(clap::ValueEnum)]",
        "impl Store {}",
    ] {
        assert_eq!(faults("engine/next.rs", "engine", code).len(), 1, "{code}");
    }
}
