//! Builds the join's output from gathered rows.
//!
//! Most columns are copied from an input. The others are computed here: a key from whichever side has a row, an
//! interpolated value, the horizon, the gap, the overlap, the edges of a window, the aggregates and the status.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray, UInt32Array,
};
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;
use arrow::datatypes::Int64Type;
use datafusion::common::{Result, internal_err};

use super::gather::{Gather, Selection};
use super::interpolation::interpolated;
use super::lengths::{gaps, in_64_bits, overlaps};
use super::tally::ByStatus;
use crate::definition::{Origin, OutputColumn, TypedJoin};
use crate::engine::inputs::layout::ColumnRole;
use crate::error::reworded;
use crate::joiner::{Calendar, Outcome};
use crate::spec::{RuleSpec, Side, Status};

/// Rows of the output that are decided, but not yet copied. Any thread may do that, at any time.
pub(crate) struct DecidedRows {
    pub(crate) join: Arc<TypedJoin>,
    pub(crate) selection: Selection,
}

impl DecidedRows {
    /// About how much there is to copy.
    pub fn bytes(&self) -> usize {
        self.selection.bytes
    }

    pub fn reads_disk(&self) -> bool {
        self.selection.reads_disk()
    }

    pub fn gather(self) -> Result<Vec<RecordBatch>> {
        self.selection.gather(|rows| {
            let calls = self.calls(rows)?;
            let columns = self.join.columns.iter();
            let columns = columns.map(|column| self.column(rows, &calls, column));
            rows.batch(&self.join.schema, columns)
        })
    }

    fn column(
        &self,
        rows: &Gather,
        calls: &[RecordBatch],
        OutputColumn { name, origin }: &OutputColumn,
    ) -> Result<ArrayRef> {
        match *origin {
            Origin::A(index) => rows.input_column(Side::A, index),
            Origin::B(index) => rows.input_column(Side::B, index),
            Origin::Key { index, .. } if self.join.key_parts[index].is_cleaned() => {
                of_either_side(rows, |side| {
                    let typed =
                        rows.input_column(side, self.join.inputs[side].keys[index].column)?;
                    self.join.key_parts[index].in_common_type(&typed)
                })
            }
            Origin::Key { index, .. } => {
                let role = ColumnRole::Key(index);
                rows.layout(Side::A)
                    .packed(role, of_either_side(rows, |side| rows.values(side, role))?)
            }
            Origin::Interpolated(place) => interpolated(
                rows,
                &self.join,
                self.join.inputs.b.interpolated[place].column,
            ),
            Origin::Horizon => match &self.join.horizons {
                Some(all) => Ok(take(
                    &all.shown,
                    &UInt32Array::from(rows.horizons.to_vec()),
                    None,
                )?),
                None => internal_err!("the join has no horizons"),
            },
            Origin::Gap => gaps(rows, &self.join, name),
            Origin::Overlap => overlaps(rows, &self.join, name),
            Origin::WindowStart | Origin::WindowEnd => self.window_edges(rows, *origin, name),
            Origin::Candidates(side) => {
                let counts = rows.outcomes.iter().zip(rows.candidates);
                let counts = counts
                    .map(|(outcome, counts)| outcome.row(side).map(|_| i64::from(counts[side])));
                Ok(Arc::new(Int64Array::from_iter(counts)))
            }
            Origin::Aggregate { item, frame } => self.aggregate(&calls[frame], item, name),
            Origin::Status => {
                let words = ByStatus::from_fn(|status| status.to_string());
                let word = |outcome: &Outcome| {
                    &words[outcome
                        .single()
                        .map_or(Status::Matched, |single| single.status)]
                };
                Ok(Arc::new(StringArray::from_iter_values(
                    rows.outcomes.iter().map(word),
                )))
            }
        }
    }

    /// For each frame of an aggregating join, the batch that its items read.
    fn calls(&self, rows: &Gather) -> Result<Vec<RecordBatch>> {
        let Some(aggregation) = &self.join.aggregation else {
            return Ok(Vec::new());
        };
        let of_a = aggregation.columns_of_a().iter();
        let of_a = of_a
            .map(|own| rows.input_column(Side::A, own.index))
            .collect::<Result<Vec<_>>>()?;
        let of_frame = |frame| {
            let columns = of_a.iter().cloned().chain(rows.calls(frame));
            rows.batch(&aggregation.calls_schema, columns.map(Ok))
        };
        (0..self.join.frames.len()).map(of_frame).collect()
    }

    fn aggregate(&self, calls: &RecordBatch, item: usize, name: &str) -> Result<ArrayRef> {
        let Some(aggregation) = &self.join.aggregation else {
            return internal_err!("only the aggregate join has aggregates");
        };
        let values = aggregation.items[item].evaluate(calls).map_err(|error| {
            reworded(&error, |cause| format!("`aggregates`: '{name}' failed on a window: {cause}. Guard it with CASE or nullif"))
        })?;
        values.into_array(calls.num_rows())
    }

    fn window_edges(&self, rows: &Gather, edge: Origin, name: &str) -> Result<ArrayRef> {
        let RuleSpec::Tumbling { size, offset, .. } = self.join.rule else {
            return internal_err!("only the tumbling join has windows");
        };
        let window_around = |time: i128| match &self.join.local_days {
            Some(days) => days.window_around(time),
            None => {
                let start = time - (time - offset).rem_euclid(size);
                start..start + size
            }
        };
        let mut window = 0..0;
        let mut edge = |tick: i64| {
            if !window.contains(&tick.into()) {
                window = window_around(tick.into());
            }
            if edge == Origin::WindowEnd {
                window.end
            } else {
                window.start
            }
        };

        let ticks = of_either_side(rows, |side| rows.values(side, ColumnRole::Tick))?;
        let edges = ticks
            .as_primitive::<Int64Type>()
            .iter()
            .map(|tick| tick.map(&mut edge));
        self.join.scale.points(in_64_bits(edges, name)?)
    }
}

/// A's value, or B's where there is no row of A.
fn of_either_side(rows: &Gather, values: impl Fn(Side) -> Result<ArrayRef>) -> Result<ArrayRef> {
    let of_a = values(Side::A)?;
    let Some(has_a) = &rows.has_row.a else {
        return Ok(of_a);
    };
    Ok(zip(
        &BooleanArray::from(has_a.inner().clone()),
        &of_a,
        &values(Side::B)?,
    )?)
}
