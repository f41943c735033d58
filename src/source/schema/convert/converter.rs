//! Turns rows of cells into batches.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::{Result, exec_err};

use super::builder::Builder;
use super::spellings::Spellings;
use super::value::{Value, in_order, in_spite_of, value_of};
use crate::source::schema::cell_at::Source;
use crate::source::schema::derived::Derived;
use crate::source::schema::guess::Guess;
use crate::source::schema::kind::is_key_null_mark;
use crate::source::schema::parse::clock_order::ClockOrder;
use crate::source::schema::parse::numbers;
use crate::source::schema::read_schema::{Columns, Manner, Origin, Recipe};
use crate::source::schema::record::{Form, Record, bad_cell, excerpt};
use crate::spec::Edition;

/// A batch of long or wide rows ends at this size.
pub(crate) const BATCH_BYTES: usize = 8 << 20;
/// What a cell takes besides its text, even if it is NULL.
const CELL_BYTES: usize = 16;

enum Cells {
    Named { column: usize, source: Source },
    Derived(Box<Derived>),
}

impl Cells {
    #[inline]
    fn of<'a>(&'a self, record: &Record<'a>) -> (&'a [u8], Form) {
        match self {
            Self::Named { source, .. } => source.cell(record),
            Self::Derived(derived) => derived.cell(),
        }
    }
}

/// One column on its way into a batch.
struct Slot {
    recipe: Recipe,
    cells: Cells,
    holds_amounts: bool,
    spellings: Option<Spellings>,
    /// Until the first is told.
    watches_for_null_marks: bool,
    clock_order: Option<ClockOrder>,
    builder: Builder,
    /// A row is added only once all of its cells have been read.
    value: Value,
}

impl Slot {
    fn new(recipe: &Recipe, columns: &Columns) -> Self {
        let is_declared = columns.type_options.declared_kind(&recipe.name).is_some();
        let type_options = &columns.type_options;
        if let Some(odd_cell) = &recipe.odd_cell {
            let cause = odd_cell
                .strip_prefix(&columns.table)
                .unwrap_or(odd_cell)
                .trim_start_matches([',', ' ']);
            let guess = Guess::warning_with_options(
                format!("odd cell in {}", recipe.name),
                cause.to_owned(),
                "as a key it is compared as it was typed, so 7.00 does not meet 7",
            );
            type_options.guesses.tell(&columns.table, guess);
        }
        Self {
            watches_for_null_marks: recipe.manner == Manner::TextKey
                && type_options.null_marks.is_none()
                && type_options.edition > Edition::First,
            recipe: recipe.clone(),
            cells: match &recipe.origin {
                Origin::Named(column) => Cells::Named {
                    column: *column,
                    source: Source::Absent,
                },
                Origin::Derived(derivation) => {
                    Cells::Derived(Box::new(Derived::new(derivation.clone())))
                }
            },
            holds_amounts: is_declared && recipe.kind.mark().is_some(),
            spellings: (recipe.manner == Manner::Watched).then(Spellings::default),
            clock_order: columns
                .type_options
                .zone
                .as_ref()
                .filter(|zone| zone.goes_by_order())
                .map(|_| ClockOrder::default()),
            builder: Builder::new(recipe.kind),
            value: Value::Null,
        }
    }

    #[inline]
    fn read(
        &mut self,
        record: &Record,
        columns: &Columns,
        place: impl Fn() -> String,
    ) -> Result<(), String> {
        if let Cells::Derived(derived) = &mut self.cells {
            derived.fill(record);
        }
        let (
            (cell, form),
            Recipe {
                name, kind, manner, ..
            },
        ) = (self.cells.of(record), &self.recipe);
        if columns.type_options.is_null(cell) {
            self.value = Value::Null;
            return Ok(());
        }
        if self.watches_for_null_marks && is_key_null_mark(cell) {
            self.watches_for_null_marks = false;
            let finding = format!(
                "'{}' in the key '{}' is NULL",
                excerpt(cell),
                excerpt(name.as_bytes())
            );
            let advice = "list the marks of NULL in `null`, which may be empty";
            let guess = Guess::warning(format!("marks in {name}"), finding, advice);
            columns.type_options.guesses.tell(&columns.table, guess);
        }
        let amount = self.holds_amounts.then(|| numbers::amount(cell)).flatten();
        self.value = value_of(
            amount.as_deref().unwrap_or(cell),
            form,
            *kind,
            &columns.type_options,
        )
        .or_else(|problem| {
            in_spite_of(cell, *kind, *manner, &columns.type_options)
                .map_err(|advice| bad_cell(&place(), name, cell, problem) + advice)
        })?;
        if let Some(order) = &mut self.clock_order {
            self.value = in_order(self.value, cell, *kind, &columns.type_options, order).map_err(
                |problem| bad_cell(&place(), name, cell, &format!("shows that {problem}")),
            )?;
        }
        if let Some(guess) = self
            .spellings
            .as_mut()
            .and_then(|spellings| spellings.see(self.value, cell, name))
        {
            columns.type_options.guesses.tell(&columns.table, guess);
        }
        Ok(())
    }
}

pub(crate) struct Converter {
    columns: Arc<Columns>,
    schema: SchemaRef,
    slots: Vec<Slot>,
    partitions: Vec<(String, String)>,
    known_names: usize,
    /// The cells of fields that the table does not have, if a value in one is an error.
    unexpected: Option<Vec<usize>>,
    pub rows: usize,
    bytes: usize,
}

impl Converter {
    /// Builds the table's `wanted` columns, which `schema` describes.
    pub fn new(
        columns: Arc<Columns>,
        wanted: &[usize],
        schema: SchemaRef,
        new_fields: NewFields,
    ) -> Self {
        let refuses_new_fields = new_fields == NewFields::Refused;
        let slots = wanted
            .iter()
            .map(|field| Slot::new(&columns.recipes[*field], &columns))
            .collect();
        let unexpected = refuses_new_fields.then(Vec::new);
        Self {
            columns,
            schema,
            slots,
            partitions: Vec::new(),
            known_names: 0,
            unexpected,
            rows: 0,
            bytes: 0,
        }
    }

    pub fn start_input(&mut self, partitions: &[(String, String)]) {
        (self.known_names, self.partitions) = (0, partitions.to_vec());
        for slot in &mut self.slots {
            match &mut slot.cells {
                Cells::Named { column, source } => {
                    let partition = partitions
                        .iter()
                        .find(|(name, _)| self.columns.names.find(name, &[]) == Some(*column));
                    *source = partition
                        .map_or(Source::Absent, |(_, value)| Source::Constant(value.clone()));
                }
                Cells::Derived(derived) => derived.locate(&[], partitions),
            }
        }
    }

    /// Where each column stands in a repeated hour, if that goes by the order of the rows.
    pub fn clocks(&self) -> Vec<(String, ClockOrder)> {
        let clock = |(slot, field): (&Slot, &FieldRef)| {
            Some((field.name().clone(), slot.clock_order.clone()?))
        };
        self.slots
            .iter()
            .zip(self.schema.fields())
            .filter_map(clock)
            .collect()
    }

    pub fn set_clocks(&mut self, clocks: &[(String, ClockOrder)]) {
        for (name, clock) in clocks {
            if let Ok(place) = self.schema.index_of(name) {
                self.slots[place].clock_order = Some(clock.clone());
            }
        }
    }

    pub fn is_full(&self, batch_size: usize) -> bool {
        self.rows >= batch_size || self.bytes >= BATCH_BYTES
    }

    /// Adds the whole row, or none of it. `place` names the row in the error.
    #[inline]
    pub fn push(&mut self, record: &Record, place: impl Fn() -> String) -> Result<(), String> {
        if record.names.len() > self.known_names {
            self.learn(record.names);
        }
        if let Some(new) = self
            .unexpected
            .iter()
            .flatten()
            .find(|at| !record.cells[**at].is_null())
        {
            let problem =
                "is in a field that the first rows did not have: list the fields with `schema`";
            return Err(bad_cell(
                &place(),
                &record.names[*new],
                Source::Cell(*new).cell(record).0,
                problem,
            ));
        }
        for slot in &mut self.slots {
            slot.read(record, &self.columns, &place)?;
        }
        for Slot {
            builder,
            value,
            cells,
            ..
        } in &mut self.slots
        {
            self.bytes += builder.append(*value, || cells.of(record).0);
        }
        self.bytes += CELL_BYTES * self.slots.len();
        self.rows += 1;
        Ok(())
    }

    fn learn(&mut self, names: &[String]) {
        let mut cell_of = vec![None; self.columns.names.list.len()];
        for at in self.known_names..names.len() {
            match self.columns.names.find(&names[at], names) {
                Some(column) => cell_of[column] = Some(at),
                None => self.unexpected.iter_mut().for_each(|cells| cells.push(at)),
            }
        }
        for slot in &mut self.slots {
            match &mut slot.cells {
                Cells::Named { column, source } => cell_of[*column]
                    .into_iter()
                    .for_each(|at| *source = Source::Cell(at)),
                Cells::Derived(derived) => derived.locate(names, &self.partitions),
            }
        }
        self.known_names = names.len();
    }

    /// Fails if the rows should not end here.
    pub fn end(&mut self) -> Result<()> {
        for Slot {
            clock_order,
            recipe,
            ..
        } in &mut self.slots
        {
            if let Some(Err(problem)) = clock_order.as_mut().map(ClockOrder::end) {
                return exec_err!(
                    "{}, column '{}': {problem}",
                    self.columns.table,
                    recipe.name
                );
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<RecordBatch> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let slots = self.slots.iter_mut().zip(self.schema.fields());
        let columns = slots
            .map(|(slot, field)| slot.builder.finish(field.data_type(), rows))
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(&self.schema),
            columns,
            &options,
        )?)
    }
}

/// What becomes of a JSON field that has no column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum NewFields {
    Ignored,
    Refused,
}
