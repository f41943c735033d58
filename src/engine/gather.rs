//! Builds an output batch from outcomes.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::Int64Type;
use datafusion::common::{Result, exec_datafusion_err};

use super::layout::ColumnRole;
use crate::columnar::{RowIndices, RowStore};
use crate::definition::Origin;
use crate::exec::stream::Run;
use crate::joiner::Outcome;
use crate::spec::{RuleSpec, Side, Status};

pub(crate) fn build(run: &Run, retained: &[RowStore; 2], outcomes: &[Outcome]) -> Result<RecordBatch> {
    let is_whole = |side: Side| {
        !run.typed.spec.how.keeps_single(side.other())
            || outcomes.iter().all(|outcome| outcome.row(side).is_some())
    };
    let rows = Rows { run, outcomes, retained, whole: Side::BOTH.map(is_whole), indices: Default::default() };
    let columns = run.config.definition.columns.iter().map(|column| rows.column(column.origin, &column.name));
    let options = RecordBatchOptions::new().with_row_count(Some(outcomes.len()));
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(&run.typed.schema),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

struct Rows<'a> {
    run: &'a Run,
    outcomes: &'a [Outcome],
    retained: &'a [RowStore; 2],
    /// Whether every outcome has a row of the side.
    whole: [bool; 2],
    indices: [OnceCell<RowIndices<'a>>; 2],
}

impl Rows<'_> {
    fn column(&self, origin: Origin, name: &str) -> Result<ArrayRef> {
        let scale = &self.run.typed.scale;
        let fit = |value: Option<i128>| {
            value.map(i64::try_from).transpose().map_err(|_| {
                exec_datafusion_err!("a value of '{name}' does not fit 64 bits at the join's unit of time: leave that column out")
            })
        };
        let packed = |side: Side, part, values| {
            let layout = &self.run.layouts[side as usize];
            layout.packed(layout.place(part), values)
        };
        match origin {
            Origin::A(index) => {
                packed(Side::A, ColumnRole::Column(index), self.of(Side::A, ColumnRole::Column(index))?)
            }
            Origin::B(index) => {
                packed(Side::B, ColumnRole::Column(index), self.of(Side::B, ColumnRole::Column(index))?)
            }
            Origin::Key { index, .. } => {
                packed(Side::A, ColumnRole::Key(index), self.of_either(ColumnRole::Key(index))?)
            }
            Origin::Gap => {
                let (a, b) = (self.of(Side::A, ColumnRole::Tick)?, self.of(Side::B, ColumnRole::Tick)?);
                let both = a.as_primitive::<Int64Type>().iter().zip(b.as_primitive::<Int64Type>());
                let gaps = both.map(|(a, b)| fit(a.zip(b).map(|(a, b)| i128::from(b) - i128::from(a))));
                scale.gaps(gaps.collect::<Result<Int64Array>>()?)
            }
            Origin::WindowStart | Origin::WindowEnd => {
                let RuleSpec::Tumbling { size, offset } = self.run.typed.rule else {
                    unreachable!("only the tumbling join has windows")
                };
                let past_start = if origin == Origin::WindowEnd { size } else { 0 };
                let mut start = offset;
                let mut edge = |tick: i64| {
                    if !(start..start + size).contains(&tick.into()) {
                        start = i128::from(tick) - (i128::from(tick) - offset).rem_euclid(size);
                    }
                    start + past_start
                };
                let ticks = self.of_either(ColumnRole::Tick)?;
                let edges = ticks.as_primitive::<Int64Type>().iter().map(|tick| fit(tick.map(&mut edge)));
                scale.points(edges.collect::<Result<Int64Array>>()?)
            }
            Origin::Status => {
                let words: Vec<String> = Status::EVERY.iter().map(Status::to_string).collect();
                let status =
                    |outcome: &Outcome| outcome.single().map_or(Status::Matched, |single| single.status);
                Ok(Arc::new(StringArray::from_iter_values(
                    self.outcomes.iter().map(|o| &words[status(o) as usize]),
                )))
            }
        }
    }

    fn of(&self, side: Side, part: ColumnRole) -> Result<ArrayRef> {
        let (retained, place) = (&self.retained[side as usize], self.run.layouts[side as usize].place(part));
        if let Some(values) =
            self.whole[side as usize].then(|| retained.gather_plain(place, self.outcomes, side)).flatten()
        {
            return Ok(values);
        }
        match self.indices[side as usize].get() {
            Some(indices) => indices.column(place),
            None => {
                let indices = retained.locate(self.outcomes.iter().map(|outcome| outcome.row(side)))?;
                self.indices[side as usize].get_or_init(|| indices).column(place)
            }
        }
    }

    /// A's value, or B's where there is no row of A.
    fn of_either(&self, part: ColumnRole) -> Result<ArrayRef> {
        let of_a = self.of(Side::A, part)?;
        let has_a = |outcome: &Outcome| outcome.row(Side::A).is_some();
        if self.whole[Side::A as usize] {
            return Ok(of_a);
        }
        let has_a: BooleanArray = self.outcomes.iter().map(has_a).collect::<Vec<_>>().into();
        Ok(zip(&has_a, &of_a, &self.of(Side::B, part)?)?)
    }
}
