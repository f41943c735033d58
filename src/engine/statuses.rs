//! Gives the rule's outcomes their meaning: tests the pairs, counts statuses, hands over late rows,
//! and keeps the outcomes that the join returns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::Int64Type;
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;

use super::batching::in_batches;
use super::late_rows::LateRows;
use super::layout::ColumnRole;
use crate::columnar::RowStore;
use crate::definition::Condition;
use crate::exec::stream::Run;
use crate::joiner::{Outcome, Outcomes};
use crate::spec::{How, Side, Status};

pub(crate) fn settle<'a>(
    run: &Run,
    retained: &mut [RowStore; 2],
    outcomes: &'a Outcomes,
) -> Result<Cow<'a, [Outcome]>> {
    let (all, how) = (outcomes.as_slice(), run.typed.spec.how);
    let tests_pairs = run.config.condition.is_some() || run.ends_versions();
    if outcomes.only_pairs() && !tests_pairs && !how.returns_only_a() {
        for side in Side::BOTH {
            let first_pairs = retained[side as usize].mark_all(all, side);
            run.metrics.count(side, Status::Matched, first_pairs);
        }
        note_pairs(run, retained, all)?;
        return Ok(Cow::Borrowed(all));
    }

    let mut pairs: Vec<Outcome> = all.iter().copied().filter(|outcome| outcome.single().is_none()).collect();
    let verdicts = match tests_pairs {
        true => in_batches(run, retained, &pairs, |pairs| test(run, retained, pairs))
            .collect::<Result<Vec<_>>>()?
            .concat(),
        false => vec![true; pairs.len()],
    };
    let mut passed = verdicts.iter();
    let mut returned = Vec::with_capacity(all.len());
    let mut counts = [[0; 5]; 2];
    let mut set_aside: [[Vec<Outcome>; 2]; 2] = Default::default();
    for outcome in all {
        let (side, row, status) = match outcome.single() {
            Some(single) => (single.side, single.row, single.status),
            None if passed.next() == Some(&true) => {
                let first = Side::BOTH.map(|side| retained[side as usize].mark(outcome.known_row(side)));
                (0..2).for_each(|side| counts[side][Status::Matched as usize] += usize::from(first[side]));
                if how != How::Anti && (how != How::Semi || first[0]) {
                    returned.push(*outcome);
                }
                continue;
            }
            None if run.typed.rule.reuses(Side::A) => continue,
            // That was the row's one chance.
            None => (Side::A, outcome.known_row(Side::A), Status::Unmatched),
        };
        if let Status::Late | Status::Overflow = status {
            set_aside[side as usize][usize::from(status == Status::Overflow)].push(*outcome);
        }
        if !retained[side as usize].is_marked(row) {
            counts[side as usize][status as usize] += 1;
            if how.keeps_single(side) {
                returned.push(Outcome::alone(side, row, status));
            }
        }
    }
    let mut passed = verdicts.iter();
    pairs.retain(|_| passed.next() == Some(&true));
    note_pairs(run, retained, &pairs)?;
    for side in Side::BOTH {
        Status::EVERY
            .iter()
            .for_each(|status| run.metrics.count(side, *status, counts[side as usize][*status as usize]));
        for (reason, rows) in [Status::Late, Status::Overflow].into_iter().zip(&set_aside[side as usize]) {
            hand_over(run, retained, side, reason, rows)?;
        }
    }
    Ok(Cow::Owned(returned))
}

fn gather(
    run: &Run,
    retained: &[RowStore; 2],
    pairs: &[Outcome],
    side: Side,
    part: ColumnRole,
) -> Result<ArrayRef> {
    let indices = retained[side as usize].locate(pairs.iter().map(|pair| Some(pair.known_row(side))))?;
    let (layout, place) = (&run.layouts[side as usize], run.layouts[side as usize].place(part));
    layout.packed(place, indices.column(place)?)
}

/// Whether each pair's version has not ended, and it meets the join's further condition.
fn test(run: &Run, retained: &[RowStore; 2], pairs: &[Outcome]) -> Result<Vec<bool>> {
    let mut verdicts = vec![true; pairs.len()];
    if run.ends_versions() {
        let ticks = gather(run, retained, pairs, Side::A, ColumnRole::Tick)?;
        let ends = gather(run, retained, pairs, Side::B, ColumnRole::End)?;
        let holds = ticks.as_primitive::<Int64Type>().values().iter().zip(ends.as_primitive::<Int64Type>());
        verdicts = holds.map(|(tick, end)| end.is_none_or(|end| *tick < end)).collect();
    }
    if let Some(Condition { expr, columns }) = &run.config.condition {
        let columns = columns
            .iter()
            .map(|column| gather(run, retained, pairs, column.side, ColumnRole::Column(column.index)));
        let rows = RecordBatchOptions::new().with_row_count(Some(pairs.len()));
        let batch = RecordBatch::try_new_with_options(
            Arc::clone(&run.condition_schema),
            columns.collect::<Result<_>>()?,
            &rows,
        )?;
        let met = expr.evaluate(&batch)?.into_array(pairs.len())?;
        let met = if met.data_type().is_null() {
            &BooleanArray::new_null(pairs.len())
        } else {
            as_boolean_array(&met)?
        };
        verdicts.iter_mut().zip(met).for_each(|(verdict, met)| *verdict &= met == Some(true));
    }
    Ok(verdicts)
}

fn note_pairs(run: &Run, retained: &[RowStore; 2], pairs: &[Outcome]) -> Result<()> {
    run.metrics.pairs.add(pairs.len());
    if run.counts_gaps
        && let Some(histogram) = &mut run.watch.lock().gaps
    {
        let [a, b] = Side::BOTH.map(|side| gather(run, retained, pairs, side, ColumnRole::Tick));
        for (a, b) in
            a?.as_primitive::<Int64Type>().values().iter().zip(b?.as_primitive::<Int64Type>().values())
        {
            histogram.add(i128::from(*b) - i128::from(*a));
        }
    }
    Ok(())
}

fn hand_over(
    run: &Run,
    retained: &[RowStore; 2],
    side: Side,
    reason: Status,
    rows: &[Outcome],
) -> Result<()> {
    let layout = &run.layouts[side as usize];
    let (Some(handler), Some((schema, places))) = (&run.config.late_handler, &layout.whole_rows) else {
        return Ok(());
    };
    let whole = |rows: &[Outcome]| {
        let indices = retained[side as usize].locate(rows.iter().map(|outcome| outcome.row(side)))?;
        let columns = places.iter().map(|place| layout.packed(*place, indices.column(*place)?));
        Ok(RecordBatch::try_new(Arc::clone(schema), columns.collect::<Result<_>>()?)?)
    };
    in_batches(run, retained, rows, whole)
        .try_for_each(|rows| handler.handle(LateRows { side, reason, rows: rows? }))
}
