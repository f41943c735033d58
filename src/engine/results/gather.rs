//! The gather: copies the columns of some outcomes out of the row stores.
//!
//! This is where a payload is copied into the output. A [`Selection`] shares what it needs with the stores, so it can
//! be gathered on another thread while the engine goes on.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use crate::columnar::{Moves, RowIndices, StoredRows, batch_of, has_too_many_values};
use crate::engine::inputs::layout::{ColumnRole, Layout};
use crate::joiner::Outcome;
use crate::spec::{PerSide, Side};

/// What is known of some outcomes besides their rows. Each list has an entry for every outcome, or is empty.
#[derive(Default)]
pub(crate) struct Details {
    /// Of its rows, if they were counted.
    pub candidates: Vec<PerSide<u32>>,
    /// Its place in `horizons`.
    pub horizons: Vec<u32>,
    /// For an interpolation: the same outcome with the version at the other end of the line.
    pub next_versions: Vec<Outcome>,
}

/// A batch's worth of outcomes, with all that it takes to gather them apart from the engine.
pub(crate) struct Selection {
    pub outcomes: Arc<Vec<Outcome>>,
    pub details: Arc<Details>,
    /// For each frame, the values of the aggregate functions, for just the outcomes in `range`.
    pub calls: Vec<Vec<ArrayRef>>,
    pub range: Range<usize>,
    pub bytes: usize,
    /// Set only where that is known without a look.
    pub only_pairs: bool,
    pub stored: PerSide<StoredRows>,
    pub layouts: PerSide<Arc<Layout>>,
}

impl Selection {
    pub fn reads_disk(&self) -> bool {
        self.stored.iter().any(StoredRows::reads_disk)
    }

    /// What `build` makes of the rows. It gets them in several parts if they have more values of a
    /// dictionary column than its codes can number.
    pub fn gather<T>(&self, build: impl Fn(&Gather) -> Result<T>) -> Result<Vec<T>> {
        let (mut rest, mut parts) = (self.range.clone(), Vec::new());
        let mut count = rest.len();
        while !rest.is_empty() {
            count = count.min(rest.len());
            match build(&Gather::new(
                self,
                &self.outcomes,
                rest.start..rest.start + count,
            )) {
                Err(error) if count > 1 && has_too_many_values(&error) => count /= 2,
                part => {
                    parts.push(part?);
                    rest.start += count;
                }
            }
        }
        Ok(parts)
    }
}

pub(crate) struct Gather<'a> {
    selection: &'a Selection,
    pub outcomes: &'a [Outcome],
    range: Range<usize>,
    pub candidates: &'a [PerSide<u32>],
    pub horizons: &'a [u32],
    /// Which outcomes have a row of the side, unless all do.
    pub has_row: PerSide<Option<NullBuffer>>,
    indices: PerSide<OnceCell<RowIndices<'a>>>,
}

impl<'a> Gather<'a> {
    fn new(selection: &'a Selection, all: &'a [Outcome], range: Range<usize>) -> Self {
        let (outcomes, details) = (&all[range.clone()], &selection.details);
        let has_row = |side| {
            let has_row = |at: usize| outcomes[at].row(side).is_some();
            let bits = (!selection.only_pairs)
                .then(|| BooleanBuffer::collect_bool(outcomes.len(), has_row));
            bits.map(NullBuffer::new)
                .filter(|bits| bits.null_count() > 0)
        };
        Self {
            selection,
            outcomes,
            candidates: details.candidates.get(range.clone()).unwrap_or_default(),
            horizons: details.horizons.get(range.clone()).unwrap_or_default(),
            range,
            has_row: PerSide::from_fn(has_row),
            indices: PerSide::default(),
        }
    }

    /// The values of the aggregate functions over one frame.
    pub fn calls(&self, frame: usize) -> impl Iterator<Item = ArrayRef> {
        let (start, rows) = (
            self.range.start - self.selection.range.start,
            self.range.len(),
        );
        self.selection.calls[frame]
            .iter()
            .map(move |own| own.slice(start, rows))
    }

    /// For an interpolation: the same rows of A, with the versions at the other end of the line.
    pub fn with_next_versions(&self) -> Self {
        let selection = self.selection;
        Self::new(
            selection,
            &selection.details.next_versions,
            self.range.clone(),
        )
    }

    /// The time of each row of A, moved by its horizon if there are any.
    pub fn moved_times(&self, horizons: Option<&Moves>) -> Result<Vec<Option<i128>>> {
        let ticks = self.ticks(Side::A, ColumnRole::Tick)?;
        Ok(match horizons {
            Some(all) => (ticks.iter().zip(self.horizons))
                .map(|(tick, own)| Some(all.moved(tick?, *own as usize)))
                .collect(),
            None => ticks.iter().map(|tick| tick.map(i128::from)).collect(),
        })
    }

    /// A column as it travels. It is NULL where an outcome has no row of the side.
    pub fn values(&self, side: Side, role: ColumnRole) -> Result<ArrayRef> {
        let (stored, place) = (&self.selection.stored[side], self.layout(side).place(role));
        let rows = self.outcomes.iter().map(|outcome| outcome.known_row(side));
        if let Some(values) = stored.gather_plain(place, rows, self.has_row[side].clone()) {
            return Ok(values);
        }

        match self.indices[side].get() {
            Some(indices) => indices.column(place),
            None => {
                let indices =
                    stored.locate(self.outcomes.iter().map(|outcome| outcome.row(side)))?;
                self.indices[side].get_or_init(|| indices).column(place)
            }
        }
    }

    pub fn ticks(&self, side: Side, role: ColumnRole) -> Result<Int64Array> {
        Ok(self.values(side, role)?.as_primitive().clone())
    }

    /// A column of the input, in the type that it had there.
    pub fn input_column(&self, side: Side, index: usize) -> Result<ArrayRef> {
        let role = ColumnRole::Input(index);
        self.layout(side).packed(role, self.values(side, role)?)
    }

    pub fn layout(&self, side: Side) -> &Layout {
        &self.selection.layouts[side]
    }

    pub fn batch(
        &self,
        schema: &SchemaRef,
        columns: impl Iterator<Item = Result<ArrayRef>>,
    ) -> Result<RecordBatch> {
        batch_of(schema, columns, self.outcomes.len())
    }
}
