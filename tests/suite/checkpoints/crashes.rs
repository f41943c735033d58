//! However a run ends, the next one is right.

use std::time::Duration;

use fastrand::Rng;

use super::growing_logs::{counts, log};
use crate::process::{Folder, Ran};

const JOIN: &str = "window a.csv b.csv --key key --time t --lower -2 --upper 9 --lateness 2 --how full --status status";

struct Job {
    folder: Folder,
    logs: [String; 2],
    command: String,
    outputs: [&'static str; 2],
}

impl Job {
    /// `outputs` are those for the result and for the late rows.
    fn new(rows: usize, outputs: [&'static str; 2]) -> Self {
        let (mut rng, [output, late]) = (Rng::with_seed(4), outputs);
        Self {
            folder: Folder::new(&[]),
            logs: ["a", "b"].map(|side| log(&mut rng, side, rows, 4)),
            command: format!("{JOIN} --checkpoint state -o {output} --late {late}"),
            outputs,
        }
    }

    fn grow_to(&self, rows: usize) {
        for (name, log) in ["a.csv", "b.csv"].iter().zip(&self.logs) {
            self.folder.write(
                name,
                log.split_inclusive('\n').take(1 + rows).collect::<String>(),
            );
        }
    }

    fn run_after(&self, preparation: &str, flags: &str) -> Ran {
        let line = format!("{preparation}; exec timejoin {} {flags}", self.command);
        Ran::of(self.folder.shell(&line).spawn().unwrap())
    }

    #[track_caller]
    fn check_ends_as_one_run(&self, case: &str) {
        let folder = &self.folder;
        let last = folder.run(&format!("{} --finish", self.command)).ok();
        let whole = folder
            .run(&format!("{JOIN} -o whole.csv --late whole-late.csv"))
            .ok();
        for (ours, wanted) in self
            .outputs
            .into_iter()
            .zip(["whole.csv", "whole-late.csv"])
        {
            let wanted = folder.rows_in(wanted);
            assert!(
                wanted.len() > 2 && folder.rows_in(ours) == wanted,
                "{case}: {ours}"
            );
        }
        assert!(
            last.err.contains("is finished") || counts(&last) == counts(&whole),
            "{case}: {}",
            last.err
        );
        let is_left_over = |path: &&std::path::PathBuf| {
            path.ends_with("next.json") || path.extension().is_some_and(|end| end == "tmp")
        };
        assert_eq!(folder.contents().keys().find(is_left_over), None, "{case}");
    }
}

const OUTPUTS: [[&str; 2]; 2] = [["out.csv", "late.csv"], ["out/", "late/"]];

fn check_kills(outputs: [&'static str; 2]) {
    const ROWS_PER_RUN: usize = 400;
    const MOST_RUNS: usize = 150;
    let (job, mut rng) = (
        Job::new(MOST_RUNS * ROWS_PER_RUN, outputs),
        Rng::with_seed(5),
    );
    let command = format!("{} --checkpoint-every 1ms --batch-size 20", job.command);
    let kills = (1..=MOST_RUNS).filter(|run| {
        job.grow_to(run * ROWS_PER_RUN + 2000);
        job.folder
            .kill_at_random(&command, &mut rng, Duration::from_millis(50))
    });
    assert_eq!(kills.take(50).count(), 50);
    assert!(
        job.folder.manifest().contains("\"watermark\": \""),
        "the killed runs got somewhere"
    );
    job.check_ends_as_one_run("kills");
}

#[test]
fn fifty_kills_leave_every_row_once_in_a_text_file() {
    check_kills(OUTPUTS[0]);
}

#[test]
fn fifty_kills_leave_every_row_once_in_a_compressed_file() {
    check_kills(["out.csv.zst", "late.csv.gz"]);
}

#[test]
fn fifty_kills_leave_every_row_once_in_a_folder() {
    check_kills(OUTPUTS[1]);
}

/// Only a debug build can be told to crash.
#[cfg(debug_assertions)]
#[test]
fn a_crash_after_any_step_of_a_save_is_mended() {
    let steps = [
        "snapshot", "rows", "outputs", "next", "commit", "rename", "publish",
    ];
    for outputs in OUTPUTS {
        for (turn, step) in steps.into_iter().enumerate() {
            let job = Job::new(300, outputs);
            let crash = |at: String, flags| {
                let ran =
                    job.run_after(&format!("ulimit -c 0; export TIMEJOIN_CRASH='{at}'"), flags);
                assert_eq!(ran.status, None, "{at}: {}", ran.err);
            };
            job.grow_to(100);
            crash(format!("0 {}", ["next", "rename"][turn % 2]), "");
            job.folder.run(&job.command).ok();
            job.grow_to(200);
            crash(format!("2 {step}"), "");
            job.grow_to(300);
            let has_counted = ["rename", "publish"].contains(&step);
            crash(format!("{} {step}", 2 + u8::from(has_counted)), "--finish");
            job.check_ends_as_one_run(step);
        }
    }
}

#[test]
fn a_full_disk_fails_the_run_and_the_next_one_is_right() {
    for outputs in OUTPUTS {
        let (job, mut causes) = (Job::new(600, outputs), Vec::new());
        job.grow_to(20);
        // The second run writes the rows without a time that the first has left waiting.
        job.folder.run(&job.command).ok();
        job.folder.run(&job.command).ok();
        // Whichever file first passes so many KiB cannot be written.
        for (rows, kib) in [(20, 0), (20, 1), (21, 1), (22, 2), (300, 3), (600, 8)] {
            job.grow_to(rows);
            let (before, ran) = (
                job.folder.manifest(),
                job.run_after(&format!("trap '' XFSZ; ulimit -f {kib}"), ""),
            );
            causes.push(ran.err.contains("cannot save the checkpoint"));
            ran.fails(1, &["too large"]);
            assert_eq!(job.folder.manifest(), before);
        }
        assert!(
            causes.contains(&true) && causes.contains(&false),
            "both the save and the output fail"
        );
        job.check_ends_as_one_run("a full disk");
    }
}
