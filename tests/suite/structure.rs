//! The layout that the architecture page promises.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each imports only from those before it.
const FOLDERS: &[&str] = &[
    "spec",
    "joiner",
    "error",
    "columnar",
    "expression",
    "definition",
    "engine",
    "gaps",
    "exec",
    "plan",
    "sql",
    "session",
    "source",
    "sink",
    "frames",
    "cluster",
    "job",
    "binding",
    "cli",
];

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Each file's module path, and its code without comments and tests.
fn modules() -> BTreeMap<Vec<String>, String> {
    let module = |path: PathBuf| {
        let parts = path.with_extension("");
        let parts = parts
            .iter()
            .skip(1)
            .map(|part| part.to_str().unwrap().to_owned());
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("mod tests {").next().unwrap().lines();
        let code = code
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect::<Vec<_>>();
        (
            parts.filter(|part| part != "mod").collect::<Vec<_>>(),
            code.join("\n"),
        )
    };
    let all = files(Path::new("src")).into_iter().map(module);
    all.filter(|(path, _)| FOLDERS.contains(&&*path[0]) && path[path.len() - 1] != "tests")
        .collect()
}

/// The files that a file names through `crate::` or `super::`, and those that it declares.
fn imports<'a>(own: &[String], all: &'a BTreeMap<Vec<String>, String>) -> BTreeSet<&'a [String]> {
    let code = &all[own];
    let mut paths: Vec<Vec<String>> = all
        .keys()
        .filter(|other| other[..other.len() - 1] == *own)
        .cloned()
        .collect();
    for (start, base) in [("crate::", &own[..0]), ("super::", &own[..own.len() - 1])] {
        for (at, _) in code
            .match_indices(start)
            .filter(|(at, _)| !code[..*at].ends_with("(in "))
        {
            let rest = &code[at + start.len()..];
            let named = match rest.strip_prefix('{') {
                Some(group) => group
                    .split('}')
                    .next()
                    .unwrap()
                    .split(',')
                    .map(str::trim)
                    .filter(|name| !name.is_empty())
                    .collect(),
                None => vec![
                    rest.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c)))
                        .next()
                        .unwrap(),
                ],
            };
            paths.extend(named.into_iter().map(|name| {
                base.iter()
                    .cloned()
                    .chain(name.split("::").map(str::to_owned))
                    .collect()
            }));
        }
    }
    let file_of = |path: Vec<String>| {
        (1..=path.len())
            .rev()
            .find_map(|length| all.get_key_value(&path[..length]))
    };
    paths
        .into_iter()
        .filter_map(file_of)
        .map(|(path, _)| &path[..])
        .filter(|path| *path != own)
        .collect()
}

#[test]
fn imports_run_one_way_between_folders_and_between_files() {
    let all = modules();
    let mut left: BTreeMap<&[String], _> = all
        .keys()
        .map(|path| (&path[..], imports(path, &all)))
        .collect();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > 500);

    let height = |path: &[String]| FOLDERS.iter().position(|folder| *folder == path[0]);
    for (file, imported) in &left {
        let upward: Vec<_> = imported
            .iter()
            .filter(|other| height(other) > height(file))
            .collect();
        assert!(upward.is_empty(), "{file:?} imports {upward:?}");
    }

    while let Some(lowest) = left
        .keys()
        .copied()
        .find(|file| left[file].iter().all(|other| !left.contains_key(other)))
    {
        left.remove(lowest);
    }
    assert!(
        left.is_empty(),
        "these are in a circle, or import one: {:?}",
        left.keys()
    );
}

#[test]
fn the_engine_is_synchronous() {
    for (path, code) in modules()
        .iter()
        .filter(|(path, _)| FOLDERS[..7].contains(&&*path[0]))
    {
        for word in ["async ", "tokio", "TaskContext", "ExecutionPlan"] {
            assert!(!code.contains(word), "{path:?} has {word}");
        }
    }
}

#[test]
fn only_the_command_names_flags() {
    for (path, code) in modules()
        .iter()
        .filter(|(path, _)| path[0] != "cli" && path[..] != ["spec", "table"])
    {
        let names_flag = |line: &&str| {
            line.split("--")
                .skip(1)
                .any(|after| after.starts_with(char::is_lowercase))
        };
        assert_eq!(code.lines().find(names_flag), None, "{path:?}");
    }
}

#[test]
fn no_folder_has_more_than_about_a_dozen_loose_files() {
    let mut counts = BTreeMap::<PathBuf, usize>::new();
    for file in ["src", "tests/suite"]
        .map(Path::new)
        .into_iter()
        .flat_map(files)
    {
        if !file.ends_with("mod.rs") && !file.ends_with("tests.rs") {
            *counts.entry(file.parent().unwrap().to_owned()).or_default() += 1;
        }
    }
    assert!(counts.len() > 30);
    counts.retain(|_, count| *count > 13);
    assert!(counts.is_empty(), "{counts:?}");
}

#[test]
fn every_module_opens_with_what_it_is_for() {
    for file in files(Path::new("src")) {
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|line| line.starts_with("//!"));
        let fewest = if file.ends_with("tests.rs") { 1 } else { 3 };
        assert!(lines.count() >= fewest, "{file:?}");
    }
}

#[test]
fn no_error_is_a_bare_string() {
    for (path, code) in modules() {
        for (start, _) in code.match_indices("Result<") {
            let mut depth = 0;
            let closes = |c: char| {
                depth += i32::from(c == '<') - i32::from(c == '>');
                c == '>' && depth == 0
            };
            let inner = code[start..].split(closes).next().unwrap();
            let inner: String = inner.split_whitespace().collect();
            assert!(
                !inner.trim_end_matches(',').ends_with(",String"),
                "{path:?}: {inner}"
            );
        }
    }
}

#[test]
fn the_architecture_page_names_only_files_that_exist() {
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let all = files(Path::new("src"));
    let words = page.split('`');
    let named: Vec<_> = words.filter(|word| word.ends_with(".rs")).collect();
    assert!(named.len() > 30);
    for name in named {
        assert!(all.iter().any(|file| file.ends_with(name)), "{name}");
    }
}
