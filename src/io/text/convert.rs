//! Turns rows of cells into batches.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryViewBuilder, BooleanBuilder, Decimal128Builder, Float64Builder, Int64Builder,
    RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;

use super::cell::{Cell, Form, Record, bad_cell};
use super::columns::{Columns, Recipe};
use super::kind::Kind;
use super::numbers;
use super::value::{Value, value_of};

/// A batch of long rows ends at this much text.
const BATCH_BYTES: usize = 8 << 20;

enum Builder {
    Nulls,
    Text(BinaryViewBuilder),
    Boolean(BooleanBuilder),
    Count(Int64Builder),
    Decimal(Decimal128Builder),
    Float(Float64Builder),
}

enum Source {
    Absent,
    Cell(usize),
    /// From the name of a folder.
    Constant(Vec<u8>),
}

struct Slot {
    column: usize,
    kind: Kind,
    holds_amounts: bool,
    source: Source,
    builder: Builder,
    /// A row is added only once all of its cells have been read.
    value: Value,
}

pub(crate) struct Converter {
    columns: Arc<Columns>,
    schema: SchemaRef,
    slots: Vec<Slot>,
    known_names: usize,
    /// The cells of fields that the table does not have, if a value in one is an error.
    unexpected: Option<Vec<usize>>,
    pub rows: usize,
    bytes: usize,
}

impl Converter {
    /// Builds the table's `wanted` columns, which `schema` describes.
    pub fn new(columns: Arc<Columns>, wanted: &[usize], schema: SchemaRef, refuses_new_fields: bool) -> Self {
        let slot = |field: &usize| {
            let Recipe { column, kind, .. } = columns.recipes[*field];
            let builder = match kind {
                Kind::Null => Builder::Nulls,
                Kind::Text | Kind::DeclaredText | Kind::AsTyped | Kind::Json => {
                    Builder::Text(BinaryViewBuilder::with_capacity(0))
                }
                Kind::Boolean => Builder::Boolean(BooleanBuilder::with_capacity(0)),
                Kind::Integer { .. } | Kind::Time { .. } => Builder::Count(Int64Builder::with_capacity(0)),
                Kind::Decimal { .. } => Builder::Decimal(Decimal128Builder::with_capacity(0)),
                Kind::Float { .. } => Builder::Float(Float64Builder::with_capacity(0)),
            };
            let is_declared = columns.rules.declared_kind(&columns.names.list[column]).is_some();
            Slot {
                column,
                kind,
                holds_amounts: is_declared && kind.mark().is_some(),
                source: Source::Absent,
                builder,
                value: Value::Null,
            }
        };
        let slots = wanted.iter().map(slot).collect();
        Self {
            columns,
            schema,
            slots,
            known_names: 0,
            unexpected: refuses_new_fields.then(Vec::new),
            rows: 0,
            bytes: 0,
        }
    }

    pub fn start_input(&mut self, partitions: &[(String, String)]) {
        self.known_names = 0;
        for slot in &mut self.slots {
            let partition =
                partitions.iter().find(|(name, _)| self.columns.names.find(name, &[]) == Some(slot.column));
            slot.source =
                partition.map_or(Source::Absent, |(_, value)| Source::Constant(value.clone().into_bytes()));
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
        let text_of = |cell: Cell| &record.text[cell.start..cell.end];
        if let Some(new) = self.unexpected.iter().flatten().find(|at| !record.cells[**at].is_null()) {
            let problem = "is in a field that the first rows did not have: list the fields with --schema";
            return Err(bad_cell(&place(), &record.names[*new], text_of(record.cells[*new]), problem));
        }
        for slot in &mut self.slots {
            let (text, form) = match &slot.source {
                Source::Cell(at) => (text_of(record.cells[*at]), record.cells[*at].form),
                Source::Constant(text) => (&text[..], Form::Plain),
                Source::Absent => (&[][..], Form::Plain),
            };
            let amount = slot.holds_amounts.then(|| numbers::amount(text)).flatten();
            slot.value = value_of(amount.as_deref().unwrap_or(text), form, slot.kind, &self.columns.rules)
                .map_err(|problem| {
                    bad_cell(&place(), self.columns.schema.field(slot.column).name(), text, problem)
                })?;
        }
        for slot in &mut self.slots {
            match (&mut slot.builder, slot.value, &slot.source) {
                (Builder::Text(builder), Value::Text, Source::Cell(at)) => {
                    self.bytes += text_of(record.cells[*at]).len();
                    builder.append_value(text_of(record.cells[*at]));
                }
                (Builder::Text(builder), Value::Text, Source::Constant(text)) => builder.append_value(text),
                (Builder::Count(builder), Value::Count(value), _) => builder.append_value(value),
                (Builder::Decimal(builder), Value::Decimal(value), _) => builder.append_value(value),
                (Builder::Float(builder), Value::Float(value), _) => builder.append_value(value),
                (Builder::Boolean(builder), Value::Boolean(value), _) => builder.append_value(value),
                (Builder::Text(builder), ..) => builder.append_null(),
                (Builder::Count(builder), ..) => builder.append_null(),
                (Builder::Decimal(builder), ..) => builder.append_null(),
                (Builder::Float(builder), ..) => builder.append_null(),
                (Builder::Boolean(builder), ..) => builder.append_null(),
                (Builder::Nulls, ..) => {}
            }
        }
        self.rows += 1;
        Ok(())
    }

    fn learn(&mut self, names: &[String]) {
        let mut slot_of = vec![None; self.columns.recipes.len()];
        self.slots.iter().enumerate().for_each(|(index, slot)| slot_of[slot.column] = Some(index));
        for at in self.known_names..names.len() {
            match self.columns.names.find(&names[at], names) {
                Some(column) => {
                    slot_of[column].into_iter().for_each(|slot| self.slots[slot].source = Source::Cell(at))
                }
                None => self.unexpected.iter_mut().for_each(|cells| cells.push(at)),
            }
        }
        self.known_names = names.len();
    }

    pub fn finish(&mut self) -> Result<RecordBatch> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let array = |(slot, field): (&mut Slot, &Arc<arrow::datatypes::Field>)| -> Result<ArrayRef> {
            Ok(match (&mut slot.builder, field.data_type()) {
                (Builder::Nulls, data_type) => new_null_array(data_type, rows),
                (Builder::Text(builder), _) => Arc::new(
                    std::mem::replace(builder, BinaryViewBuilder::with_capacity(rows))
                        .finish()
                        .to_string_view()?,
                ),
                (Builder::Boolean(builder), _) => Arc::new(builder.finish()),
                (Builder::Float(builder), _) => Arc::new(builder.finish()),
                (Builder::Decimal(builder), data_type) => {
                    Arc::new(builder.finish().with_data_type(data_type.clone()))
                }
                (Builder::Count(builder), narrow @ (DataType::Date32 | DataType::Time32(_))) => {
                    cast(&cast(&builder.finish(), &DataType::Int32)?, narrow)?
                }
                (Builder::Count(builder), wide) => {
                    let counts = std::mem::replace(builder, Int64Builder::with_capacity(rows)).finish();
                    arrow::array::make_array(
                        counts.into_data().into_builder().data_type(wide.clone()).build()?,
                    )
                }
            })
        };
        let columns = self.slots.iter_mut().zip(self.schema.fields()).map(array).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(&self.schema),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?)
    }
}
