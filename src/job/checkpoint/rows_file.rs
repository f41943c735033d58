//! Saved rows as an Arrow stream: the input's columns, and then what the rows have been through.
//!
//! Columns are found again by name, and brought to the types that they have widened to since. A column that the input has
//! gained is NULL.

use std::fs::File;
use std::io::Seek;
use std::io::{BufReader, Write};
use std::sync::Arc;

use arrow::array::new_null_array;
use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, UInt64Array};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type, UInt64Type};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::DataFusionError;
use datafusion::common::Result;

use super::error::CheckpointError;
use crate::columnar::{batch_of, same_values_as, strict_cast};
use crate::engine::{HeldRows, PendingRows, WaitingRows};
use crate::exec::{StreamSnapshot, WaitingBatches};
use crate::joiner::Marks;
use crate::plan::Reserve;
use crate::source::{ClockChange, Zone};
use crate::spec::Side;

/// Older files lack the last.
const WAITING_MARKS: [(&str, DataType); 4] = [
    ("__timejoin_matched", DataType::Boolean),
    ("__timejoin_candidates", DataType::UInt32),
    ("__timejoin_pair", DataType::UInt64),
    ("__timejoin_partners", DataType::UInt32),
];
const PENDING_MARKS: [(&str, DataType); 2] = [
    ("__timejoin_late", DataType::Boolean),
    ("__timejoin_partition", DataType::UInt32),
];

struct RowsWriter<'a> {
    schema: SchemaRef,
    stream: StreamWriter<&'a mut dyn Write>,
}

impl<'a> RowsWriter<'a> {
    fn new(file: &'a mut dyn Write, input: &Schema, marks: &[(&str, DataType)]) -> Result<Self> {
        let marks = marks
            .iter()
            .map(|(name, data_type)| Arc::new(Field::new(*name, data_type.clone(), true)));
        let schema = Arc::new(Schema::new(Vec::from_iter(
            input.fields().iter().cloned().chain(marks),
        )));
        Ok(Self {
            stream: StreamWriter::try_new(file, &schema)?,
            schema,
        })
    }

    fn write(&mut self, rows: &RecordBatch, marks: &[ArrayRef]) -> Result<()> {
        let columns = [rows.columns(), marks].concat();
        Ok(self
            .stream
            .write(&RecordBatch::try_new(Arc::clone(&self.schema), columns)?)?)
    }
}

pub(crate) fn write_waiting(
    file: &mut dyn Write,
    input: &Schema,
    held: &mut HeldRows,
    side: Side,
) -> Result<()> {
    let mut writer = RowsWriter::new(file, input, &WAITING_MARKS)?;
    held.for_each_batch(side, |WaitingRows { rows, marks }| {
        let marks: [ArrayRef; 4] = [
            Arc::new(BooleanArray::from(Vec::from_iter(
                marks.iter().map(|marks| marks.is_matched),
            ))),
            Arc::new(UInt32Array::from_iter_values(
                marks.iter().map(|marks| marks.candidates),
            )),
            Arc::new(UInt64Array::from_iter(marks.iter().map(|marks| marks.pair))),
            Arc::new(UInt32Array::from_iter_values(
                marks.iter().map(|marks| marks.partners),
            )),
        ];
        writer.write(&rows, &marks)
    })?;
    Ok(writer.stream.finish()?)
}

pub(crate) fn write_pending(
    file: &mut dyn Write,
    input: &Schema,
    streams: &[StreamSnapshot],
) -> Result<()> {
    let mut writer = RowsWriter::new(file, input, &PENDING_MARKS)?;
    for (partition, stream) in (0..).zip(streams) {
        for PendingRows { rows, are_late } in &stream.pending {
            let marks: [ArrayRef; 2] = [
                Arc::new(BooleanArray::from(are_late.clone())),
                Arc::new(UInt32Array::from_value(partition, rows.num_rows())),
            ];
            writer.write(rows, &marks)?;
        }
    }
    Ok(writer.stream.finish()?)
}

/// The saved column that gives a field its values. A key or a time may have been saved in more than one reading.
fn source_of(field: &Field, saved: &Schema) -> Option<usize> {
    let place = |name: &str| saved.column_with_name(name).map(|(place, _)| place);
    let own = place(field.name());
    let other = match own.map(|own| {
        (
            saved.field(own).data_type().is_string(),
            field.data_type().is_string(),
        )
    }) {
        Some((false, true)) => place(&Reserve::Spelling.of(field.name())),
        Some((true, false)) => place(&Reserve::Time.of(field.name())),
        Some(_) => None,
        None => Reserve::column_in(field.name()).and_then(place),
    };
    other.or(own)
}

fn converted(values: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    Ok(match (values.data_type(), field.data_type()) {
        // The user has since said which zone these are in.
        (
            DataType::Timestamp(_, None) | DataType::Date32,
            DataType::Timestamp(unit, Some(zone)),
        ) => {
            let local = same_values_as(values, &DataType::Timestamp(*unit, None))?;
            strict_cast(
                &Zone::named(zone, ClockChange::Earlier)?.place(&local, field.name(), None)?,
                field.data_type(),
            )?
        }
        (_, wanted) => same_values_as(values, wanted)?,
    })
}

/// Each batch as rows of `input`, and those of the `marks` that it ends with. `label` names the input.
fn batches(
    file: File,
    input: &SchemaRef,
    marks: &[(&str, DataType)],
    label: &str,
) -> Result<impl Iterator<Item = Result<(RecordBatch, Vec<ArrayRef>)>> + use<>> {
    let stream = StreamReader::try_new(BufReader::new(file), None)?;
    let (saved, input, label) = (stream.schema(), Arc::clone(input), label.to_owned());
    let places = Vec::from_iter(input.fields().iter().map(|field| source_of(field, &saved)));
    let is_last = |(name, _): &(&str, _)| {
        saved
            .fields()
            .last()
            .is_some_and(|last| last.name() == name)
    };
    let marks = marks.iter().position(is_last).map_or(0, |last| last + 1);
    Ok(stream.map(move |batch| {
        let batch = batch?;
        let column = |(field, place): (&Arc<Field>, &Option<usize>)| match place {
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            Some(place) => converted(batch.column(*place), field).map_err(|error| {
                DataFusionError::from(CheckpointError::CannotConvert {
                    input: label.clone(),
                    column: field.name().clone(),
                    data_type: field.data_type().clone(),
                    cause: error.find_root().message().into_owned(),
                })
            }),
        };
        let rows = batch_of(
            &input,
            input.fields().iter().zip(&places).map(column),
            batch.num_rows(),
        )?;
        Ok((
            rows,
            batch.columns()[batch.num_columns() - marks..].to_vec(),
        ))
    }))
}

/// Waiting rows are restored as the join runs. If their types have changed, this finds out beforehand that they can be.
pub(crate) fn check_waiting(mut file: File, input: &SchemaRef, label: &str) -> Result<()> {
    let saved = StreamReader::try_new(&file, None)?.schema();
    let has_changed = |field: &Arc<Field>| {
        source_of(field, &saved)
            .is_some_and(|place| saved.field(place).data_type() != field.data_type())
    };
    if !input.fields().iter().any(has_changed) {
        return Ok(());
    }
    file.rewind()?;
    batches(file, input, &[], label)?.try_for_each(|batch| batch.map(drop))
}

pub(crate) fn read_waiting(file: File, input: &SchemaRef, label: &str) -> Result<WaitingBatches> {
    let waiting = |(rows, marks): (RecordBatch, Vec<ArrayRef>)| {
        let count = |column: &ArrayRef, row| column.as_primitive::<UInt32Type>().value(row);
        let pairs = marks[2].as_primitive::<UInt64Type>().iter().enumerate();
        let marks = pairs.map(|(row, pair)| Marks {
            is_matched: marks[0].as_boolean().value(row),
            candidates: count(&marks[1], row),
            pair,
            partners: marks.get(3).map_or(0, |column| count(column, row)),
        });
        WaitingRows {
            rows,
            marks: marks.collect(),
        }
    };
    Ok(Box::new(
        batches(file, input, &WAITING_MARKS, label)?.map(move |batch| batch.map(waiting)),
    ))
}

pub(crate) fn read_pending(
    file: File,
    input: &SchemaRef,
    label: &str,
    streams: &mut [StreamSnapshot],
) -> Result<()> {
    for batch in batches(file, input, &PENDING_MARKS, label)? {
        let (rows, marks) = batch?;
        let are_late = marks[0].as_boolean().values().iter().collect();
        let partition = marks[1].as_primitive::<UInt32Type>().value(0);
        // A topic that was made anew may have fewer partitions.
        let stream = (partition as usize).min(streams.len() - 1);
        streams[stream].pending.push(PendingRows { rows, are_late });
    }
    Ok(())
}

pub(crate) fn write_summaries(file: &mut dyn Write, summaries: &RecordBatch) -> Result<()> {
    let mut writer = RowsWriter::new(file, summaries.schema_ref(), &[])?;
    writer.write(summaries, &[])?;
    Ok(writer.stream.finish()?)
}

pub(crate) fn read_summaries(file: File) -> Result<RecordBatch> {
    let stream = StreamReader::try_new(BufReader::new(file), None)?;
    Ok(concat_batches(
        &stream.schema(),
        &stream.collect::<Result<Vec<_>, _>>()?,
    )?)
}
