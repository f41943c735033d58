//! Checkpoints that releases have written. Never write one of these folders anew.

use std::path::{Path, PathBuf};

use super::growing_logs::counts;
use crate::process::{Folder, Ran};
use crate::support::tables::sorted;

/// Each holds a paused job's `command`, `state` and output, its inputs as they have changed since, and the rows and
/// the summary of one whole run by that release. The one over topics needs a broker, and is among Kafka's tests.
fn stored(format: &str) -> Vec<PathBuf> {
    let pattern = format!(
        "{}/tests/checkpoints/{format}/*/summary",
        env!("CARGO_MANIFEST_DIR")
    );
    glob::glob(&pattern)
        .unwrap()
        .map(|summary| summary.unwrap().parent().unwrap().to_owned())
        .collect()
}

pub fn copy_of(job: &Path) -> Folder {
    let folder = Folder::new(&[]);
    Ran::of(
        folder
            .shell(&format!("cp -R '{}'/. .", job.display()))
            .spawn()
            .unwrap(),
    )
    .ok();
    folder
}

#[track_caller]
fn check_ends_as_one_run(folder: &Folder, command: &str, job: &Path) {
    let ran = folder.run(&format!("{command} --finish")).ok();
    let after = |flag: &str| {
        command
            .split_once(flag)
            .and_then(|(_, rest)| rest.split_whitespace().next())
    };
    let rows = match after(" -o ") {
        Some(output) => folder.rows_in(output),
        None => sorted(
            folder
                .read("printed.csv")
                .lines()
                .chain(ran.out.lines().skip(1))
                .map(str::to_owned)
                .collect(),
        ),
    };
    assert_eq!(rows, folder.rows_in("whole.csv"), "{job:?}");
    if let Some(late) = after(" --late ") {
        assert_eq!(
            folder.rows_in(late),
            folder.rows_in("whole-late.csv"),
            "{job:?}"
        );
    }
    assert_eq!(
        counts(&ran),
        Vec::from_iter(folder.read("summary").lines()),
        "{job:?}"
    );
    assert!(
        folder
            .contents()
            .keys()
            .all(|path| path.extension().is_none_or(|end| end != "sample"))
    );
}

/// Where the command now means something else, `advice` holds the flags that the error must give, and `respelled` the
/// command with those.
#[test]
fn every_stored_checkpoint_is_resumed() {
    assert!(stored("1").len() >= 17 && stored("2").len() >= 4);
    for job in stored("*") {
        let folder = copy_of(&job);
        assert!(folder.manifest().contains("waiting.arrows"));
        assert!(
            folder
                .run("inspect state")
                .ok()
                .out
                .contains("not finished")
        );
        let mut command = folder.read("command");
        if job.join("advice").exists() {
            let before = folder.contents();
            folder
                .run(command.trim_end())
                .fails(2, &[folder.read("advice").trim_end()]);
            assert_eq!(folder.contents(), before);
            command = folder.read("respelled");
            // The job also pauses once more, and is still of its first rules after that.
            folder.run(command.trim_end()).ok();
        }
        check_ends_as_one_run(&folder, command.trim_end(), &job);
    }
}

/// Only a debug build can be told to crash.
#[cfg(debug_assertions)]
#[test]
fn a_crash_after_any_step_of_the_migration_loses_nothing() {
    let steps = [
        "snapshot", "rows", "outputs", "next", "commit", "rename", "publish",
    ];
    let jobs = stored("1")
        .into_iter()
        .filter(|job| !job.join("advice").exists());
    for (job, step) in jobs.zip(steps.into_iter().cycle()) {
        let folder = copy_of(&job);
        let command = folder.read("command");
        let crashed = folder.with_job(
            command.trim_end(),
            &format!("ulimit -c 0; TIMEJOIN_CRASH='2 {step}' job"),
        );
        assert_eq!(crashed.status, Some(134), "{job:?}: {}", crashed.err);
        let has_migrated = ["rename", "publish"].contains(&step);
        assert_eq!(
            folder.manifest().starts_with("{\"format\":2"),
            has_migrated,
            "{job:?}"
        );
        check_ends_as_one_run(&folder, command.trim_end(), &job);
    }
}

#[test]
fn a_job_of_format_1_gets_all_that_is_new() {
    let job = stored("1")
        .into_iter()
        .find(|job| job.ends_with("text-folder"))
        .unwrap();
    let folder = copy_of(&job);
    // It was read to its end in format 1, where it could not have grown.
    folder.append("a/1.csv", "007,100.5,grown,1\ntorn\n");
    folder.write("b/0.csv", "t,key,id\n101,007,new\n");
    let command = folder
        .read("command")
        .replace("--lateness 1", "--lateness 1.5 --bad-rows bad.jsonl");
    folder.run(&format!("{} --finish", command.trim_end())).ok();
    assert_eq!(
        folder.rows_in("out.tsv").len(),
        folder.rows_in("whole.csv").len() + 1
    );
    assert!(
        folder
            .read("out.tsv")
            .contains("007\t100.5\tgrown\t1\t101\tnew\t\tmatched")
    );
    assert!(folder.read("bad.jsonl").contains("\"place\":\"line 9\""));
}
