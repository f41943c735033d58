//! A frame comes back in A's row order, with rows of B alone last.
//!
//! The operator gives rows as they are decided, but users of `merge_asof` expect the order of the left frame. Only the
//! positions and the computed columns are reordered, and only if they are not in that order already.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::{StreamExt, TryStreamExt};

use super::chunks::taken_in_chunks;
use super::positions::Positions;
use crate::exec::TimeJoinExec;

/// Runs a join whose first columns are positions. Returns those and the other columns.
pub(super) async fn run_in_order(
    join: &TimeJoinExec,
    rows_of_a: usize,
    context: Arc<TaskContext>,
) -> Result<([Positions; 2], Vec<RecordBatch>)> {
    let sides = if join.typed.spec.shows_only_a() { 1 } else { 2 };
    let schema = join.schema();
    let mut positions = [Positions::First(0), Positions::First(0)];
    let (others, mut computed) = (Vec::from_iter(sides..schema.fields().len()), Vec::new());
    let mut batches = in_own_task(join, context)?;
    while let Some(batch) = batches.try_next().await? {
        positions
            .iter_mut()
            .zip(&batch.columns()[..sides])
            .for_each(|(all, more)| all.extend(more.as_primitive(), rows_of_a));
        computed.push(batch.project(&others)?);
    }

    let mut order = None;
    if let Positions::Listed(_) = positions[0] {
        let lists = positions.map(Positions::into_list);
        // A row's horizons come in the order in which they were given, and stay so.
        let partners = match join.typed.horizons {
            Some(_) => &[][..],
            None => &lists[1],
        };
        order = permutation(&lists[0], partners, rows_of_a).map(Int64Array::from);
        positions = lists.map(|list| match order.as_ref().filter(|_| !list.is_empty()) {
            Some(order) => Positions::of(
                order
                    .values()
                    .iter()
                    .map(|row| list[*row as usize])
                    .collect(),
            ),
            None => Positions::of(list),
        });
    }
    let schema = Arc::new(schema.project(&others)?);
    Ok((
        positions,
        taken_in_chunks(&schema, &computed, order.as_ref())?,
    ))
}

/// So the join goes on while its result is copied.
fn in_own_task(
    join: &TimeJoinExec,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let mut batches = join.execute(0, context)?;
    let mut receiver = RecordBatchReceiverStream::builder(join.schema(), 8);
    let sender = receiver.tx();
    receiver.spawn(async move {
        while let Some(batch) = batches.next().await {
            if sender.send(batch).await.is_err() {
                break;
            }
        }
        Ok(())
    });
    Ok(receiver.build())
}

/// The order in which to take the result's rows, unless they are in it already.
/// `a` and `b` hold a position for each of them; `b` may be empty.
fn permutation(a: &[i64], b: &[i64], rows_of_a: usize) -> Option<Vec<i64>> {
    let group = |position: i64| usize::try_from(position).unwrap_or(rows_of_a);
    let partner = |row: usize| b.get(row).copied();
    if (0..a.len())
        .map(|row| (group(a[row]), partner(row)))
        .is_sorted()
    {
        return None;
    }

    // A counting sort, by the row of A.
    let mut next = vec![0; rows_of_a + 2];
    a.iter()
        .for_each(|position| next[group(*position) + 1] += 1);
    (1..next.len()).for_each(|at| next[at] += next[at - 1]);
    let mut order = vec![0; a.len()];
    for (row, position) in a.iter().enumerate() {
        order[next[group(*position)]] = row as i64;
        next[group(*position)] += 1;
    }

    let mut start = 0;
    for end in next.into_iter().take(rows_of_a + 1) {
        order[start..end].sort_unstable_by_key(|row| (partner(*row as usize), *row));
        start = end;
    }
    Some(order)
}
