//! Every command in the docs and in the help runs, and prints what the docs show.

use crate::process::{Folder, Ran};

/// A `console` block holds commands after `$ `, each followed by what it prints. `…` cuts that short.
#[test]
fn the_commands_in_the_docs_print_what_is_shown() {
    let mut commands = 0;
    for page in glob::glob("docs/*.md")
        .unwrap()
        .map(Result::unwrap)
        .chain(["README.md".into()])
    {
        let (text, folder) = (std::fs::read_to_string(&page).unwrap(), Folder::new(&[]));
        for block in text
            .split("```console")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
        {
            for step in block.split("\n$ ").skip(1) {
                let continued = step.lines().take_while(|line| line.ends_with('\\')).count() + 1;
                let command = step
                    .lines()
                    .take(continued)
                    .collect::<Vec<_>>()
                    .join("\n")
                    .replace("cargo run --", "timejoin");
                let shown = step.lines().skip(continued).collect::<Vec<_>>().join("\n");
                let printed = Ran::of(
                    folder
                        .shell(&format!("exec 2>&1; {command}"))
                        .spawn()
                        .unwrap(),
                );
                let agrees = shown
                    .split_once('…')
                    .map_or(printed.out.trim_end() == shown, |(start, _)| {
                        printed.out.starts_with(start)
                    });
                assert!(
                    agrees && printed.status == Some(0),
                    "{}: {command}\n{}",
                    page.display(),
                    printed.out
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 15);
}

#[test]
fn the_picture_in_the_docs_is_what_the_command_draws() {
    let folder = Folder::new(&[]);
    folder
        .run(
            "gaps data/recipes/till.csv data/recipes/terminal.csv --key shop --time at -o gaps.svg",
        )
        .ok();
    assert!(folder.read("gaps.svg") == std::fs::read_to_string("docs/gaps.svg").unwrap());
}

#[test]
fn the_short_help_fits_a_screen_and_its_example_runs() {
    let folder = Folder::new(&[]);
    for command in [
        "",
        "window",
        "interval",
        "temporal",
        "tumbling",
        "aggregate",
        "sql",
        "gaps",
        "inspect",
        "replay",
    ] {
        let [short, long] =
            ["-h", "--help"].map(|flag| folder.run(&format!("{command} {flag}")).ok().out);
        let example = |help: &str| {
            help.split_once("Example:\n  timejoin ")
                .unwrap()
                .1
                .to_owned()
        };
        assert!(!folder.run(&example(&long)).ok().out.is_empty());
        assert_eq!(example(&short), example(&long));

        let is_narrow = short.lines().all(|line| line.chars().count() <= 80);
        assert!(is_narrow && short.lines().count() <= 30, "{short}");
    }
}
