//! Whole jobs, with no command around them.

use fastrand::Rng;

use crate::spec::{How, JoinKind, JoinOptions};
use crate::support::deadline::in_time;
use crate::support::files::Files;
use crate::support::tables::sorted;
use crate::{EventTime, Job};

fn path(folder: &Files, name: &str) -> String {
    format!("{}/{name}", folder.path().display())
}

/// A full window join of `a.csv` and `b.csv`.
fn window_join(folder: &Files) -> Job {
    let options = JoinOptions::new()
        .key("key")
        .time("t")
        .within(3)
        .how(How::Full)
        .sorted(true);
    Job::join(
        JoinKind::Window,
        path(folder, "a.csv"),
        path(folder, "b.csv"),
        options,
    )
}

fn as_of_join(folder: &Files) -> Job {
    let query =
        "SELECT a.key, a.t, b.t AS since FROM a ASOF LEFT JOIN b ON a.key = b.key AND a.t >= b.t";
    let time = EventTime::new("t").lateness(0);
    let tables = [("a", path(folder, "a.csv")), ("b", path(folder, "b.csv"))];
    Job::sql(query, tables)
        .event_time("a", time.clone())
        .event_time("b", time)
}

#[tokio::test]
async fn a_job_that_pauses_writes_the_rows_of_one_that_never_saves() {
    type Query = fn(&Files) -> Job;
    let cases: [(Query, _); 3] = [
        (window_join, "out.csv"),
        (window_join, "out/"),
        (as_of_join, "out.jsonl"),
    ];
    for (seed, (query, output)) in (1..).zip(cases) {
        let mut rng = Rng::with_seed(seed);
        let logs = ["a.csv", "b.csv"].map(|name| {
            let row = |place| format!("k{},{}\n", rng.u8(0..3), place * 2 + rng.i32(0..2));
            (name, (0..60).map(row).collect::<Vec<_>>())
        });
        let folder = Files::new(&[]);
        let job = query(&folder)
            .output(path(&folder, output))
            .checkpoint(path(&folder, "state"));
        for rows in [10, 11, 35, 60] {
            for (name, log) in &logs {
                folder.write(name, "key,t\n".to_owned() + &log[..rows].concat());
            }
            let paused = job.run().await.unwrap();
            assert!(!paused.is_finished && paused.waiting() > 0);
        }
        // It can be moved to a task of its own.
        let last = tokio::spawn(async move { job.finish(true).run().await })
            .await
            .unwrap()
            .unwrap();
        let whole = query(&folder)
            .output(path(&folder, "whole.csv"))
            .run()
            .await
            .unwrap();
        assert!(whole.counts.pairs > 10 && whole.is_finished);
        assert_eq!(last, whole);
        assert_eq!(
            sorted(folder.rows(output).await),
            sorted(folder.rows("whole.csv").await)
        );
    }
}

#[tokio::test]
async fn a_job_that_follows_saves_when_it_is_stopped() {
    let folder = Files::new(&[
        ("a.csv", "key,t\nk,1\nk,20\n"),
        ("b.csv", "key,t\nk,2\nk,30\n"),
    ]);
    let job = window_join(&folder)
        .output(path(&folder, "out.csv"))
        .checkpoint(path(&folder, "state"));
    let has_pair = async {
        while !std::fs::read_to_string(path(&folder, "out.csv"))
            .is_ok_and(|text| text.contains("k,1,2"))
        {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    let stopped = in_time(job.clone().follow(true).run_until(has_pair))
        .await
        .unwrap();
    assert_eq!((stopped.counts.pairs, stopped.waiting()), (1, 2));
    job.finish(true).run().await.unwrap();
    assert_eq!(folder.rows("out.csv").await.len(), 3);
}

#[tokio::test]
async fn an_output_that_is_an_input_is_refused_untouched() {
    let folder = Files::new(&[("a.csv", "key,t\nk,1\n"), ("b.csv", "key,t\nk,2\n")]);
    let error = window_join(&folder)
        .output(path(&folder, "b.csv"))
        .run()
        .await
        .unwrap_err();
    assert!(error.to_string().contains("would overwrite"), "{error}");
    assert_eq!(folder.rows("b.csv").await, ["k 2"]);
}
