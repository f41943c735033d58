//! Whole jobs, with no command around them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use fastrand::Rng;

use super::{
    CheckpointOptions, Job, JobInput, JoinQuery, Level, Observer, Outputs, Query, Shape, Summary,
    Terms,
};
use crate::exec::{Interrupt, JoinCounts};
use crate::source::{Guess, ReadOptions};
use crate::spec::{How, JoinKind, JoinOptions, PerSide};
use crate::support::files::Files;
use crate::support::tables::sorted;

/// It keeps the counts of the last summary.
#[derive(Default)]
struct Counted(Mutex<Option<JoinCounts>>);

impl Observer for Counted {
    fn guess(&self, _: &Guess) {}

    fn tell(&self, _: Level, _: &str) {}

    fn watch(&self, _: &Arc<dyn ExecutionPlan>) {}

    fn around_output(&self, write: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        write()
    }

    fn summary(&self, summary: &Summary) {
        *self.0.lock().unwrap() = Some(summary.joins[0].counts);
    }
}

/// A full window join of `a.csv` and `b.csv`.
fn window_join(folder: &Files, output: &str) -> Job {
    let path = |name: &str| format!("{}/{name}", folder.path().display());
    let column = |name: &str| Terms {
        columns: vec![name.to_owned()],
        expressions: Vec::new(),
    };
    let options = JoinOptions::new().key("key").time("t").within(3);
    let join = JoinQuery {
        kind: JoinKind::Window,
        options: options.how(How::Full).sorted(true),
        inputs: PerSide::new("a.csv", "b.csv").map(|name| JobInput {
            location: path(name),
            options: ReadOptions::new(),
        }),
        shapes: PerSide::from_fn(|_| Shape {
            conditions: Vec::new(),
            key: column("key"),
            time: column("t"),
        }),
    };
    Job {
        query: Query::Join(Box::new(join)),
        outputs: Outputs {
            location: Some(path(output)),
            ..Default::default()
        },
        ..Default::default()
    }
}

async fn run(job: Job) -> Result<Option<JoinCounts>> {
    let observer = Arc::new(Counted::default());
    job.run(Arc::clone(&observer) as _, &Interrupt::default())
        .await?;
    Ok(*observer.0.lock().unwrap())
}

#[tokio::test]
async fn a_job_that_pauses_writes_the_rows_of_one_that_never_saves() {
    for (seed, output) in [(1, "out.csv"), (2, "out/")] {
        let mut rng = Rng::with_seed(seed);
        let logs = ["a.csv", "b.csv"].map(|name| {
            let row = |place| format!("k{},{}\n", rng.u8(0..3), place * 2 + rng.i32(0..2));
            (name, (0..60).map(row).collect::<Vec<_>>())
        });
        let folder = Files::new(&[]);
        let mut counts = None;
        for rows in [10, 11, 35, 60] {
            for (name, log) in &logs {
                folder.write(name, "key,t\n".to_owned() + &log[..rows].concat());
            }
            let checkpoint = Some(CheckpointOptions {
                folder: format!("{}/state", folder.path().display()),
                every: Duration::from_secs(10),
                finishes: rows == 60,
                fixed: Default::default(),
            });
            counts = run(Job {
                checkpoint,
                ..window_join(&folder, output)
            })
            .await
            .unwrap();
        }

        let whole = run(window_join(&folder, "whole.csv"))
            .await
            .unwrap()
            .unwrap();
        assert!(whole.pairs > 10 && whole.a.unmatched > 0);
        assert_eq!(counts, Some(whole));
        assert_eq!(
            sorted(folder.rows(output).await),
            sorted(folder.rows("whole.csv").await)
        );
    }
}

#[tokio::test]
async fn an_output_that_is_an_input_is_refused_untouched() {
    let folder = Files::new(&[("a.csv", "key,t\nk,1\n"), ("b.csv", "key,t\nk,2\n")]);
    let error = run(window_join(&folder, "b.csv")).await.unwrap_err();
    assert!(error.to_string().contains("would overwrite"), "{error}");
    assert_eq!(folder.rows("b.csv").await, ["k 2"]);
}
