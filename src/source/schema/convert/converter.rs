//! The one loop that turns rows of cells into batches.
//!
//! A row is added whole or not at all: after a bad cell, those before it are taken back. So every builder then has the
//! same length again, and the reading can go on. Where the rows come as a block, it goes column by column up to the first
//! bad row, which is then met again alone.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use super::slot::{Cells, Slot, bad_cell};
use crate::columnar::batch_of;
use crate::source::error::ReadError;
use crate::source::options::values::TypeChange;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::Inference;
use crate::source::schema::parse::clock_order::ClockOrder;
use crate::source::schema::problem::{CellProblem, RowProblem};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::record::{Block, CELL_BYTES, CellAt, Header, Next, Record, Rows};
use crate::source::schema::report::Report;
use crate::source::schema::saved_types::SavedTypes;

/// A batch of long or wide rows ends at this size.
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// Why [`Converter::convert`] has stopped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// It holds a whole batch, which must be taken before it can go on.
    Full,
    /// The next row has not come yet.
    Pending,
    /// The next row needs wider types, which have been proposed to the report.
    Outgrown,
    End,
}

pub(crate) struct Converter {
    read_schema: Arc<ReadSchema>,
    /// Of the wanted columns, for each of which there is a slot.
    schema: SchemaRef,
    slots: Vec<Slot>,
    report: Report,
    batch_size: usize,
    /// That of the input being read, and how many of its names are known.
    header: Header,
    known_names: usize,
    /// The places of the fields that the table does not have. A value in one would be lost, so it is an error.
    unexpected: Vec<usize>,
    /// A column that only the input's folders give, and that the table does not have.
    unexpected_folder: Option<(String, String)>,
    /// Whoever lists the fields of a stream in `schema` wants no others.
    pub ignores_other_fields: bool,
    /// In the batch so far.
    pub rows: usize,
    bytes: usize,
}

impl Converter {
    /// It makes just the `wanted` columns. A cell of any other is not looked at.
    pub fn new(
        read_schema: &Arc<ReadSchema>,
        wanted: &[usize],
        batch_size: usize,
        report: &Report,
    ) -> Result<Self> {
        let types = &read_schema.types;
        let slot =
            |place: &usize| Slot::new(&read_schema.columns[*place], &read_schema.types, report);
        Ok(Self {
            read_schema: Arc::clone(read_schema),
            schema: Arc::new(read_schema.schema.project(wanted)?),
            slots: wanted.iter().map(slot).collect(),
            report: report.clone(),
            batch_size,
            header: read_schema.header.clone(),
            unexpected_folder: None,
            ignores_other_fields: !types.declared.is_empty()
                && (!read_schema.can_widen
                    || read_schema
                        .names
                        .list
                        .iter()
                        .all(|name| types.declared_kind(name).is_some())),
            known_names: 0,
            unexpected: Vec::new(),
            rows: 0,
            bytes: 0,
        })
    }

    /// For a live input, whose columns are all made whichever a query reads.
    pub fn of_all(
        read_schema: &Arc<ReadSchema>,
        batch_size: usize,
        report: &Report,
    ) -> Result<Self> {
        Self::new(
            read_schema,
            &Vec::from_iter(0..read_schema.columns.len()),
            batch_size,
            report,
        )
    }

    /// For a live input: one that goes on with the same rows, in other types.
    pub fn retyped(&self, read_schema: &Arc<ReadSchema>) -> Result<Self> {
        let mut converter = Self::of_all(read_schema, self.batch_size, &self.report)?;
        converter.start_input(&self.header);
        converter.set_clocks(&self.clocks());
        Ok(converter)
    }

    /// The next rows are those of another file.
    pub fn start_input(&mut self, header: &Header) {
        self.known_names = 0;
        self.header = header.clone();
        let folders = &header.folders;
        let is_new = |(name, value): &&(String, String)| {
            self.read_schema.can_widen
                && !value.is_empty()
                && self.read_schema.names.find(name, &[]).is_none()
                && !self.ignores(name)
        };
        self.unexpected_folder = folders.iter().find(is_new).cloned();
        self.unexpected.clear();
        let names = &self.read_schema.names;
        for slot in &mut self.slots {
            match &mut slot.cells {
                Cells::Named(column, at) => {
                    let folder = folders
                        .iter()
                        .find(|(name, _)| names.find(name, &[]) == Some(*column));
                    *at = folder.map_or(CellAt::Absent, |(_, value)| CellAt::Folder(value.clone()));
                }
                Cells::Derived(derived) => derived.locate(&[], folders),
            }
        }
    }

    /// Adds the rows that have come to the batch. It never waits.
    ///
    /// # Errors
    ///
    /// If `rows` does not set a bad row aside. The batch then still holds the rows before it.
    pub fn convert(&mut self, rows: &mut impl Rows) -> Result<Stop> {
        while self.rows < self.batch_size && self.bytes < BATCH_BYTES {
            if self.reads_blocks()
                && let Some(block) = rows.peek_block(self.batch_size - self.rows)
            {
                let (all, good) = (block.rows(), self.push_block(block));
                rows.pass(good);
                if good == all {
                    continue;
                }
            }
            let (problem, wider) = match rows.next()? {
                Next::Row(record) => match self.push(&record) {
                    Ok(()) => continue,
                    Err(problem) => (problem, self.inference_with(&record)),
                },
                Next::Bad(problem) => (problem, None),
                Next::Skipped => continue,
                Next::Pending => return Ok(Stop::Pending),
                Next::End => return Ok(Stop::End),
            };
            if wider.is_some_and(|inference| self.propose(inference, rows)) {
                return Ok(Stop::Outgrown);
            }
            rows.reject(problem)?;
        }
        Ok(Stop::Full)
    }

    /// What the rows so far show together with one that does not fit them. `None` if the types are fixed.
    #[cold]
    fn inference_with(&self, record: &Record) -> Option<Inference> {
        let ReadSchema {
            table,
            types,
            saved,
            ..
        } = &*self.read_schema;
        self.read_schema.can_widen.then(|| {
            let mut inference = Inference::after(table, Arc::clone(types), saved);
            inference.start_input(&self.header);
            inference.see(record, &self.header);
            inference.see_folders(&self.header);
            inference
        })
    }

    /// If wider types can take the last row, it proposes them, goes back to before that row, and says so.
    #[cold]
    fn propose(&self, mut inference: Inference, rows: &mut impl Rows) -> bool {
        let Some(for_one) = self.wider_types(&inference) else {
            return false;
        };
        rows.look_ahead(&mut |record| inference.see(record, &self.header));
        // It tells what is guessed in the new types.
        _ = inference.decide(Seen::FirstRows, &self.report);
        self.report
            .propose(self.wider_types(&inference).unwrap_or(for_one));
        true
    }

    /// `None` if they are no wider, or if the job could not take them.
    fn wider_types(&self, inference: &Inference) -> Option<SavedTypes> {
        let (earlier, refused) = (&self.read_schema.saved, &self.read_schema.types.refused);
        let mut wider = inference
            .decide(Seen::FirstRows, &Report::default())
            .ok()?
            .saved
            .clone();
        let new = wider.columns.split_off(earlier.columns.len());
        wider
            .columns
            .extend(new.into_iter().filter(|column| !self.ignores(&column.name)));
        let changes = wider.changes_from(earlier);
        let can_be_taken = !inference.loses_a_time(&wider)
            && !changes.iter().any(|change| refused.contains(change));
        (can_be_taken && !changes.is_empty()).then_some(SavedTypes::Text(wider))
    }

    /// Whether a column that the table does not have is passed over.
    fn ignores(&self, name: &str) -> bool {
        let as_new = TypeChange {
            column: name.to_owned(),
            to: None,
        };
        self.ignores_other_fields || self.read_schema.types.refused.contains(&as_new)
    }

    /// Takes the batch. `None` if it has no rows.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let slots = self.slots.iter_mut().zip(self.schema.fields());
        let columns = slots.map(|(slot, field)| slot.builder.finish(field.data_type(), rows));
        (rows > 0)
            .then(|| batch_of(&self.schema, columns, rows))
            .transpose()
    }

    /// No more rows will ever come.
    ///
    /// # Errors
    ///
    /// If they end within the first pass through a repeated hour.
    pub fn end(&mut self) -> Result<()> {
        for slot in &mut self.slots {
            if let Some(Err(problem)) = slot.clock.as_mut().map(ClockOrder::end) {
                let place = format!("{}, column '{}'", self.read_schema.table, slot.column.name);
                return Err(ReadError::Clock(place, problem).into());
            }
        }
        Ok(())
    }

    /// Where each column stands in a repeated hour, if that goes by the order of the rows.
    pub fn clocks(&self) -> Vec<(String, ClockOrder)> {
        let slots = self.slots.iter().zip(self.schema.fields());
        Vec::from_iter(
            slots.filter_map(|(slot, field)| Some((field.name().clone(), slot.clock.clone()?))),
        )
    }

    pub fn set_clocks(&mut self, clocks: &[(String, ClockOrder)]) {
        for (name, clock) in clocks {
            if let Ok(place) = self.schema.index_of(name) {
                self.slots[place].clock = Some(clock.clone());
            }
        }
    }

    #[inline]
    fn push(&mut self, record: &Record) -> Result<(), Box<RowProblem>> {
        debug_assert_eq!(record.cells.len(), record.names.len());
        if record.names.len() > self.known_names {
            self.learn(record.names);
        }
        if let Some(&new) = self
            .unexpected
            .iter()
            .find(|at| !record.cells[**at].is_null())
        {
            let at = CellAt::Place(new);
            return Err(bad_cell(
                &record.names[new],
                at.of(record).0,
                CellProblem::NewField,
                None,
            ));
        }
        if let Some((name, value)) = &self.unexpected_folder {
            return Err(bad_cell(
                name,
                value.as_bytes(),
                CellProblem::NewField,
                None,
            ));
        }
        let mut slots = self.slots.iter_mut();
        let read = slots.try_for_each(|slot| slot.read(record, &self.read_schema, &self.report));
        self.keep(usize::from(read.is_ok()));
        read
    }

    /// Of the rows that the slots have just added, the first so many are whole. Any others are taken back.
    #[inline]
    fn keep(&mut self, rows: usize) {
        self.rows += rows;
        self.bytes = CELL_BYTES * self.slots.len() * self.rows;
        for slot in &mut self.slots {
            slot.builder.truncate(self.rows);
            self.bytes += slot.builder.text_bytes();
        }
    }

    /// Once it knows the input's columns, and none of them needs a look at the whole row.
    fn reads_blocks(&self) -> bool {
        let has_no_surprise = self.unexpected.is_empty() && self.unexpected_folder.is_none();
        self.known_names > 0 && has_no_surprise && self.slots.iter().all(Slot::reads_blocks)
    }

    /// Adds the rows before the first bad one, and returns how many those are.
    fn push_block(&mut self, block: Block) -> usize {
        debug_assert_eq!(block.names.len(), self.known_names);
        let table = &*self.read_schema;
        let good = (self.slots.iter_mut()).fold(block.rows(), |rows, slot| {
            slot.read_block(block, rows, &table.types)
        });
        for slot in &mut self.slots {
            slot.check_block(block, good, table, &self.report);
        }
        self.keep(good);
        good
    }

    /// Finds the columns for the names that the input has gained.
    fn learn(&mut self, names: &[String]) {
        let table = &self.read_schema;
        let mut place_of = vec![None; table.names.list.len()];
        for at in self.known_names..names.len() {
            match table.names.find(&names[at], names) {
                Some(column) => place_of[column] = Some(at),
                None if self.ignores(&names[at]) => {}
                None => self.unexpected.push(at),
            }
        }
        for slot in &mut self.slots {
            match &mut slot.cells {
                Cells::Named(column, at) if let Some(place) = place_of[*column] => {
                    *at = CellAt::Place(place)
                }
                Cells::Named(..) => {}
                Cells::Derived(derived) => derived.locate(names, &self.header.folders),
            }
        }
        self.known_names = names.len();
    }
}
