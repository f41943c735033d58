//! The walk of `as_of` against the operator, which other tests hold to the brute-force model.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use datafusion::execution::TaskContext;
use fastrand::Rng;

use super::{BATCH_ROWS, Frame, Positions, Settings, join};
use crate::exec::JoinCounts;
use crate::spec::{How, JoinKind, JoinOptions, PerSide, Side};
use crate::support::random::pick;

fn batches(rng: &mut Rng, rows: usize, least: i64) -> Vec<RecordBatch> {
    let mut times =
        Vec::from_iter((0..rows).map(|_| least.saturating_add(rng.i64(0..=rows as i64))));
    times.sort_unstable();
    let mut keys =
        || Vec::from_iter((0..rows).map(|_| Some(rng.i64(-2..3)).filter(|key| *key != 2)));
    let text = keys()
        .into_iter()
        .map(|key| Some("key".repeat((key? + 3) as usize * 2)));
    let floats = keys()
        .into_iter()
        .map(|key| Some([0.0, -0.0, f64::NAN, 1.5][(key? + 2) as usize]));
    let columns: [(_, ArrayRef); 4] = [
        ("t", Arc::new(Int64Array::from(times))),
        ("text", Arc::new(StringArray::from_iter(text))),
        ("float", Arc::new(Float64Array::from_iter(floats))),
        ("number", Arc::new(Int64Array::from(keys()))),
    ];
    let (all, cut) = (
        RecordBatch::try_from_iter_with_nullable(
            columns.map(|(name, column)| (name, column, true)),
        )
        .unwrap(),
        rng.usize(0..=rows),
    );
    vec![all.slice(0, cut), all.slice(cut, rows - cut)]
}

/// Also says whether the operator has run.
async fn joined(
    inputs: &PerSide<Vec<RecordBatch>>,
    options: JoinOptions,
) -> (([Vec<i64>; 2], JoinCounts), bool) {
    let frames = inputs.each_ref().map(|batches| Frame {
        names: ["t", "text", "float", "number"].map(str::to_owned).into(),
        schema: batches[0].schema(),
        batches: batches.clone(),
        rows: batches.iter().map(RecordBatch::num_rows).sum(),
    });
    let settings = Settings {
        timezone: None,
        keeps_late: false,
        has_one_thread: false,
        context: Arc::new(TaskContext::default()),
    };
    let (joined, operator) = join(JoinKind::Temporal, options, frames, settings)
        .await
        .unwrap();
    (
        (joined.positions.map(Positions::into_list), joined.counts),
        operator.is_some(),
    )
}

#[tokio::test]
async fn the_walk_gives_what_the_operator_does() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let most = if seed % 100 == 0 { 4 * BATCH_ROWS } else { 30 };
        let inputs = PerSide::from_fn(|_| {
            let (rows, least) = (
                rng.usize(most / 2 - 15..most),
                pick(rng, &[0, 0, 0, 5, i64::MIN, i64::MAX - 9]),
            );
            batches(rng, rows, if most > 30 { 0 } else { least })
        });
        let keys: &[&str] = pick(
            rng,
            &[
                &[][..],
                &["text"],
                &["float"],
                &["number"],
                &["number", "text"],
            ],
        );
        let mut options = JoinOptions::new()
            .set("key", keys.iter().copied())
            .time("t")
            .how(pick(rng, &[How::Inner, How::Left]))
            .strict(rng.bool())
            .nulls_equal(rng.bool());
        if rng.bool() {
            options = options.tolerance(pick(rng, &[0, 1, 4, i64::MAX]));
        }

        let (walked, by_operator) = joined(&inputs, options.clone()).await;
        assert!(!by_operator, "seed {seed}");
        // Nothing is late in a sorted frame, but a lateness takes the operator.
        assert_eq!(
            joined(&inputs, options.lateness(0)).await,
            (walked, true),
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn frames_that_do_not_ascend_go_to_the_operator() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let rows = if seed < 4 { 3 * BATCH_ROWS } else { 20 };
        let mut inputs = PerSide::from_fn(|_| batches(rng, rows, 0));
        // One more row, even far behind the last that the other side needs.
        let side = &mut inputs[pick(rng, &Side::BOTH)];
        let mut columns = batches(rng, 1, 0)
            .into_iter()
            .find(|batch| batch.num_rows() == 1)
            .unwrap()
            .columns()
            .to_vec();
        side.extend(batches(rng, 2, 1 << 40));
        columns[0] = Arc::new(Int64Array::from(vec![pick(rng, &[None, Some(3)])]));
        side.push(RecordBatch::try_new(side[0].schema(), columns).unwrap());
        let (_, by_operator) = joined(&inputs, JoinOptions::new().key("text").time("t")).await;
        assert!(by_operator, "seed {seed}");
    }
}
