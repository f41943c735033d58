//! The lengths of time that the join computes: the gap between a pair's rows, their overlap, and a window's span.
//!
//! All are found in ticks, in 128 bits so that nothing wraps. The first two then take the type of a gap, and are NULL
//! for an outcome that is no pair.

use arrow::array::{Array, ArrayRef, Int64Array};
use datafusion::common::{Result, exec_datafusion_err};

use super::gather::Gather;
use crate::columnar::stretches;
use crate::definition::TypedJoin;
use crate::engine::inputs::layout::ColumnRole;
use crate::joiner::Stretch;
use crate::spec::{PerSide, Side};

/// `tB - tA` in ticks, from the time to which any horizon has moved A.
pub(crate) fn gap_ticks(rows: &Gather, join: &TypedJoin) -> Result<Vec<Option<i128>>> {
    let a = rows.moved_times(join.horizons.as_deref())?;
    let b = rows.ticks(Side::B, ColumnRole::Tick)?;
    let gaps = a.into_iter().zip(&b);
    Ok(gaps.map(|(a, b)| Some(i128::from(b?) - a?)).collect())
}

/// The same as a column, which an error calls by `name`.
pub(super) fn gaps(rows: &Gather, join: &TypedJoin, name: &str) -> Result<ArrayRef> {
    join.scale
        .gaps(in_64_bits(gap_ticks(rows, join)?.into_iter(), name)?)
}

/// The length that both rows share. It is NULL if neither ends.
pub(crate) fn overlaps(rows: &Gather, join: &TypedJoin, name: &str) -> Result<ArrayRef> {
    let starts = PerSide::try_from_fn(|side| rows.ticks(side, ColumnRole::Tick))?;
    let stops = PerSide::try_from_fn(|side| -> Result<Vec<_>> {
        Ok(match &join.ends[side] {
            Some(range_ends) => {
                let ends = rows.ticks(side, ColumnRole::End)?;
                ends.iter().map(|end| range_ends.stop(end)).collect()
            }
            None => starts[side].iter().map(|own| own.map(i128::from)).collect(),
        })
    })?;
    let overlap = |row: usize| {
        let is_pair = starts.iter().all(|own| own.is_valid(row));
        let stop = stops.iter().filter_map(|own| own[row]).min();
        let start = starts.a.value(row).max(starts.b.value(row));
        Some((stop.filter(|_| is_pair)? - i128::from(start)).max(0))
    };
    let overlaps = (0..rows.outcomes.len()).map(overlap);
    join.scale.gaps(in_64_bits(overlaps, name)?)
}

/// Where the window of each row of A starts and ends in one frame. That of a range ends where its length stops, which
/// may be a tick after its last instant.
pub(crate) fn window_spans(rows: &Gather, join: &TypedJoin, frame: usize) -> Result<Vec<Stretch>> {
    let range_ends = join.ends.a.as_ref();
    let ends = range_ends
        .map(|_| rows.ticks(Side::A, ColumnRole::End))
        .transpose()?;
    let ends = range_ends.zip(ends.as_ref());
    let instants = stretches(&rows.ticks(Side::A, ColumnRole::Tick)?, ends);
    let span = |(row, own): (usize, Stretch)| {
        let stop = ends.and_then(|(how, all)| how.stop(all.is_valid(row).then(|| all.value(row))));
        let mut span = join.frames[frame].around(own);
        span.last += stop.map_or(0, |stop| stop - own.last);
        span
    };
    Ok(instants.into_iter().enumerate().map(span).collect())
}

pub(super) fn in_64_bits(
    values: impl Iterator<Item = Option<i128>>,
    name: &str,
) -> Result<Int64Array> {
    let fitted = values
        .map(|value| value.map(i64::try_from).transpose())
        .collect::<Result<_, _>>();
    fitted.map_err(|_| {
        exec_datafusion_err!(
            "a value of '{name}' does not fit 64 bits at the join's unit of time: leave that column out"
        )
    })
}
