//! The result of a join of whole frames: which rows and columns the package is to take from them.

use std::sync::Arc;

use datafusion_timejoin::Side;
use datafusion_timejoin::binding::{JoinedFrames, Positions, Source};
use datafusion_timejoin::datafusion::arrow::array::{
    ArrayRef, Int64Array, LargeStringArray, NullArray, RecordBatch,
};
use datafusion_timejoin::datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion_timejoin::datafusion::common::Result;
use pyo3::prelude::*;
use pyo3::types::PyRange;

use crate::arrow_stream::Batches;
use crate::options::place_of;

/// The result's columns are those of its runs.
#[pyclass(frozen, get_all)]
#[derive(Default)]
pub struct Joined {
    /// One column of text, which pandas takes much sooner than a list.
    names: Option<Batches>,
    /// Neighbouring columns from one source, with their places there: "A", "B", or "computed" for `table`. A "key" is one
    /// column for which A's values will not do, with its places in A, in B and in `table`.
    runs: Vec<(&'static str, Places)>,
    /// It starts with the positions in A and in B, which have -1 under a NULL.
    /// They are of the type null if they are just all of that side's rows, in order.
    table: Option<Batches>,
    /// The rows of each side that was a path.
    read: [Option<Batches>; 2],
    /// The side, the reason and the positions.
    late: Vec<(usize, String, Vec<i64>)>,
    cause_of_no_match: Option<String>,
}

/// Neighbours become a `range`, since a wide frame has thousands.
#[derive(Clone)]
struct Places(Vec<usize>);

impl<'py> IntoPyObject<'py> for Places {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let (start, end) = (self.0[0], self.0[0] + self.0.len());
        match self.0.iter().copied().eq(start..end) {
            true => Ok(PyRange::new(py, start as isize, end as isize)?.into_any()),
            false => self.0.into_pyobject(py),
        }
    }
}

impl Joined {
    pub fn of(JoinedFrames { joined, read }: JoinedFrames) -> Result<Self> {
        let [a, b] = read.map(|batches| batches.map(Batches::of).transpose());
        let late = joined
            .late
            .into_iter()
            .map(|late| (place_of(late.side), late.reason.to_string(), late.positions));
        let mut result = Self {
            read: [a?, b?],
            late: late.collect(),
            cause_of_no_match: joined.cause_of_no_match,
            ..Self::default()
        };

        let length = joined.positions[0].count();
        let column = |(positions, rows): (Positions, usize)| match positions {
            Positions::First(count) if count == rows && count == length => None,
            other => Some(with_nulls(other.into_list())).filter(|list| list.len() == length),
        };
        let columns = joined.positions.into_iter().zip(joined.rows).map(column);
        let positions =
            columns.map(|list| list.unwrap_or_else(|| Arc::new(NullArray::new(length))));
        let positions: Vec<_> = positions.collect();
        let in_table = |computed: usize| positions.len() + computed;
        let names = LargeStringArray::from_iter_values(joined.columns.iter().map(|(name, _)| name));
        result.names = Some(Batches::of(vec![RecordBatch::try_from_iter([(
            "",
            Arc::new(names) as _,
        )])?])?);
        for (_, source) in joined.columns {
            match source {
                Source::Key {
                    in_a,
                    in_b,
                    values: Some(values),
                } => result
                    .runs
                    .push(("key", Places(vec![in_a, in_b, in_table(values)]))),
                Source::Key { in_a: place, .. }
                | Source::Frame {
                    side: Side::A,
                    place,
                } => result.add("A", place),
                Source::Frame {
                    side: Side::B,
                    place,
                } => result.add("B", place),
                Source::Computed(place) => result.add("computed", in_table(place)),
            }
        }

        let mut start = 0;
        let with_positions = |computed: RecordBatch| {
            let rows = computed.num_rows();
            let positions = Vec::from_iter(positions.iter().map(|all| all.slice(start, rows)));
            start += rows;
            let columns = positions
                .into_iter()
                .chain(computed.into_parts().1)
                .enumerate();
            RecordBatch::try_from_iter_with_nullable(
                columns.map(|(place, array)| (place.to_string(), array, true)),
            )
        };
        let batches = joined.computed.into_iter().map(with_positions);
        let batches = batches.collect::<Result<Vec<_>, _>>()?;
        let schema = batches[0].schema();
        Ok(Self {
            table: Some(Batches { schema, batches }),
            ..result
        })
    }

    fn add(&mut self, source: &'static str, place: usize) {
        match self.runs.last_mut() {
            Some((own, places)) if *own == source => places.0.push(place),
            _ => self.runs.push((source, Places(vec![place]))),
        }
    }
}

fn with_nulls(positions: Vec<i64>) -> ArrayRef {
    let present = || {
        NullBuffer::new(BooleanBuffer::collect_bool(positions.len(), |row| {
            positions[row] >= 0
        }))
    };
    let nulls = positions.iter().any(|position| *position < 0).then(present);
    Arc::new(Int64Array::new(positions.into(), nulls))
}
