//! The join of whole frames, by position.

use std::sync::Arc;

use datafusion_timejoin::datafusion::arrow::array::{ArrayRef, Int64Array, NullArray, RecordBatch};
use datafusion_timejoin::datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion_timejoin::datafusion::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion_timejoin::datafusion::common::Result;
use datafusion_timejoin::datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::frames::{self, Frame, Positions, Source};
use datafusion_timejoin::{JoinKind, JoinOptions, Side};
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::input::{Extent, Input, wait_on};
use crate::notes::{tell, warn_of_doubt};
use crate::options::{Counts, Options, join_options, kind_named, listed, place_of, side_at};
use crate::waiting::{wait, wait_here};

/// So few rows are joined sooner than another thread is woken.
const FEW_ROWS: usize = 4096;

#[pyclass]
pub struct FrameJoin {
    kind: JoinKind,
    options: JoinOptions,
    timezone: Option<String>,
    /// Of all columns of each side.
    names: [Vec<String>; 2],
    /// Of the sides as they were read, with the reader's notes on their columns. The caller never sees those.
    noted: [Option<SchemaRef>; 2],
}

#[pymethods]
impl FrameJoin {
    #[new]
    fn new(kind: &str, options: Options, timezone: Option<String>) -> PyResult<Self> {
        Ok(Self {
            kind: kind_named(kind)?,
            options: join_options(options),
            timezone,
            names: Default::default(),
            noted: Default::default(),
        })
    }

    /// Takes the names of a side's columns, and gives the places of those that are compared.
    fn compared(
        &mut self,
        py: Python<'_>,
        side: usize,
        names: Vec<String>,
    ) -> PyResult<Vec<usize>> {
        let all: Vec<&str> = names.iter().map(String::as_str).collect();
        let others: Vec<&str> = self.names[1 - side].iter().map(String::as_str).collect();
        let places =
            frames::compared_columns(self.kind, &self.options, side_at(side), &all, &others);
        self.names[side] = names;
        places.map_err(|error| raise(py, &error))
    }

    /// Reads the inputs that are paths. Any other is given by its compared columns, and comes back so.
    fn read(&mut self, a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> PyResult<(Batches, Batches)> {
        let (py, kind, options) = (a.py(), self.kind, self.options.clone());
        let a = Input::new(a, Extent::Bounded)?.for_join(&options, Side::A);
        let b = Input::new(b, Extent::Bounded)?.for_join(&options, Side::B);
        let (tables, noted, options) = wait_on(py, vec![a.clone(), b.clone()], async move {
            // One partition keeps a file's rows in their order.
            let config = SessionConfig::new()
                .with_target_partitions(1)
                .with_batch_size(1 << 15);
            let ctx = SessionContext::new_with_config(config);
            let (a, b) = futures::try_join!(a.table(&ctx), b.table(&ctx))?;
            let ([a, b], options) =
                frames::with_readings([ctx.read_table(a)?, ctx.read_table(b)?], kind, options)?;
            let (a, b) = futures::try_join!(Batches::collect(a), Batches::collect(b))?;
            let noted = [&a, &b].map(|side| Some(Arc::clone(&side.schema)));
            Ok(((a.without_notes()?, b.without_notes()?), noted, options))
        })?;
        (self.options, self.noted) = (options, noted);
        Ok(tables)
    }

    /// `a` and `b` hold the compared columns.
    fn run(
        &mut self,
        a: &Bound<'_, PyAny>,
        b: &Bound<'_, PyAny>,
        keeps_late: bool,
    ) -> PyResult<Joined> {
        let frame = |names, noted: &Option<SchemaRef>, Batches { schema, batches }| Frame {
            names,
            schema: noted
                .as_ref()
                .map_or(Arc::clone(&schema), |noted| with_notes(&schema, noted)),
            batches,
        };
        let [a_names, b_names] = std::mem::take(&mut self.names);
        let inputs = [
            frame(a_names, &self.noted[0], Batches::read(a)?),
            frame(b_names, &self.noted[1], Batches::read(b)?),
        ];
        let rows = inputs
            .each_ref()
            .map(|input| input.batches.iter().map(RecordBatch::num_rows).sum());

        let (kind, options, timezone) = (self.kind, self.options.clone(), self.timezone.clone());
        let work = async move {
            let joined = frames::join(kind, options, timezone, inputs, keeps_late).await?;
            Ok((joined.note, joined.counts, Joined::of(joined, rows)?))
        };
        let (note, counts, joined) = if rows[0] + rows[1] <= FEW_ROWS {
            wait_here(a.py(), work)?
        } else {
            wait(a.py(), work)?
        };
        tell(a.py(), note)?;
        warn_of_doubt(a.py(), counts)?;
        Ok(joined)
    }
}

/// The schema with the notes that its columns have in another.
fn with_notes(schema: &Schema, noted: &Schema) -> SchemaRef {
    let field = |field: &FieldRef| {
        let notes = noted
            .field_with_name(field.name())
            .map_or(field.metadata(), Field::metadata);
        field.as_ref().clone().with_metadata(notes.clone())
    };
    Arc::new(Schema::new(Vec::from_iter(
        schema.fields().iter().map(field),
    )))
}

/// The result's columns are its keys, and then its runs.
#[pyclass(frozen, get_all)]
#[derive(Default)]
pub struct Joined {
    names: Vec<String>,
    /// For each key its place in A, its place in B, and, unless A's values will do, its place in `table`.
    keys: Vec<(usize, usize, Option<usize>)>,
    /// Neighbouring columns from one source: their side, or none for `table`, and their places there.
    runs: Vec<(Option<usize>, Vec<usize>)>,
    /// It starts with the positions in A and in B, which have -1 under a NULL.
    /// They are of the type null if they are just all of that side's rows, in order.
    table: Option<Batches>,
    counts: [Counts; 2],
    /// The side, the reason and the positions.
    late: Vec<(usize, String, Vec<i64>)>,
    cause_of_no_match: Option<String>,
}

impl Joined {
    fn of(joined: frames::Joined, rows: [usize; 2]) -> Result<Self> {
        let late = joined
            .late
            .into_iter()
            .map(|late| (place_of(late.side), late.reason.to_string(), late.positions));
        let mut result = Self {
            counts: [joined.counts.a, joined.counts.b].map(listed),
            late: late.collect(),
            cause_of_no_match: joined.cause_of_no_match,
            ..Self::default()
        };

        let length = match &joined.positions[0] {
            Positions::First(count) => *count,
            Positions::Listed(list) => list.len(),
        };
        let column = |(positions, rows): (Positions, usize)| match positions {
            Positions::First(count) if count == rows && count == length => None,
            other => Some(with_nulls(other.into_list())).filter(|list| list.len() == length),
        };
        let columns = joined.positions.into_iter().zip(rows).map(column);
        let positions =
            columns.map(|list| list.unwrap_or_else(|| Arc::new(NullArray::new(length))));
        let positions: Vec<_> = positions.collect();
        let in_table = |computed: usize| positions.len() + computed;
        for (name, source) in joined.columns {
            result.names.push(name);
            match source {
                Source::Key { in_a, in_b, values } => {
                    result.keys.push((in_a, in_b, values.map(in_table)))
                }
                Source::Frame { side, place } => result.add(Some(place_of(side)), place),
                Source::Computed(place) => result.add(None, in_table(place)),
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

    fn add(&mut self, side: Option<usize>, place: usize) {
        match self.runs.last_mut() {
            Some((own, places)) if *own == side => places.push(place),
            _ => self.runs.push((side, vec![place])),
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
