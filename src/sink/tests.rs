//! The two phases of the local sinks, and what each of them makes of a crash in between.

use datafusion::execution::runtime_env::RuntimeEnv;

use super::{
    Destination, Format, Formulas, KafkaOutputs, Saves, Sink, SinkState, Style, Supervisor,
    commit_all, names_in, open_sink,
};
use crate::exec::{Interrupt, SnapshotKind};
use crate::support::files::Files;
use crate::support::tables::{sorted, times};

/// A sink for CSV that has begun.
async fn sink(folder: &Files, name: &str, saves: Option<Saves>) -> Box<dyn Sink> {
    let style = Style {
        format: Format::Csv,
        formulas: Formulas::default(),
        live: false,
        continues: false,
        threads: 1,
        memory_limit: None,
    };
    let to = Destination {
        option: "`output`",
        location: Some(format!("{}/{name}", folder.path().display())),
        schema: times(Vec::new()).schema(),
        style,
        force: false,
        saves,
        kafka: KafkaOutputs::new(
            Default::default(),
            Vec::new(),
            Supervisor {
                warn: std::sync::Arc::new(|_| {}),
                interrupt: Interrupt::default(),
            },
        ),
        keys: Vec::new(),
    };
    let opened = open_sink(to, &RuntimeEnv::default(), &Interrupt::default()).await;
    let mut sink = opened.unwrap();
    sink.begin().unwrap();
    sink
}

/// What a checkpoint that was saved now would tell the next run.
fn saved(sink: Option<&dyn Sink>) -> Option<Saves> {
    Some(Saves {
        number: 0,
        accepts_gap: false,
        earlier: sink.map(|sink| SinkState {
            format: "csv".into(),
            written: sink.written(),
        }),
    })
}

#[tokio::test]
async fn a_file_is_replaced_only_by_the_commit() {
    let folder = Files::new(&[("out.csv", "t\n0\n")]);
    for (commits, expected) in [(false, "0"), (true, "7")] {
        let mut sink = sink(&folder, "out.csv", None).await;
        sink.write(&times(vec![7])).unwrap();
        let prepared = sink.prepare(SnapshotKind::Final).unwrap();
        assert_eq!(folder.rows("out.csv").await, ["0"]);
        match commits {
            true => commit_all(vec![prepared]).unwrap(),
            false => drop(prepared),
        }
        assert_eq!(folder.rows("out.csv").await, [expected]);
        assert_eq!(names_in(folder.path()).unwrap(), ["out.csv"]);
    }
}

#[tokio::test]
async fn the_next_run_has_the_rows_that_the_checkpoint_counts_and_no_others() {
    for name in ["out.csv", "out/"] {
        let folder = Files::new(&[]);
        let mut first = sink(&folder, name, saved(None)).await;
        // The checkpoint counts the first row, though its commit never comes. It does not count the second.
        first.write(&times(vec![1])).unwrap();
        first
            .prepare(SnapshotKind::Periodic)
            .unwrap()
            .sync()
            .unwrap();
        let checkpoint = saved(Some(&*first));
        first.write(&times(vec![2])).unwrap();
        first
            .prepare(SnapshotKind::Periodic)
            .unwrap()
            .sync()
            .unwrap();
        drop(first);

        let mut second = sink(&folder, name, checkpoint).await;
        assert_eq!(folder.rows(name).await, ["1"], "{name}");
        second.write(&times(vec![3])).unwrap();
        commit_all(vec![second.prepare(SnapshotKind::Final).unwrap()]).unwrap();
        assert_eq!(sorted(folder.rows(name).await), ["1", "3"], "{name}");
    }
}
