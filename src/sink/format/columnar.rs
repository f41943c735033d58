//! Parquet and Arrow IPC.
//!
//! Both keep the columns' types, and write a footer at the end, except for an Arrow stream. So under a checkpoint they
//! cannot be appended to, and each save becomes a file of its own.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use datafusion::common::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowLeafColumn, ArrowRowGroupWriterFactory, compute_leaves,
};
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::file::writer::SerializedFileWriter;

use super::style::{Encode, Style};
use crate::columnar::{
    CATEGORIES, Waste, compacted, footprint, retyped, strict_cast, with_dictionaries,
    with_wide_codes, without_notes,
};

const GROUP_ROWS: usize = 1 << 20;
/// A row group is in memory twice while it is closed, so under a memory limit it gets an eighth of that.
const GROUP_BYTES: RangeInclusive<usize> = 4 << 20..=64 << 20;
/// Each column's dictionary takes memory from the start. With more columns, a row group has few rows anyway.
const MOST_DICTIONARIES: usize = 1000;
/// Columns are encoded side by side, once there is this much to encode.
const ENCODE_BYTES: usize = 8 << 20;

fn converted(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    Ok(strict_cast(array, field.data_type())?)
}

/// Parquet has no seconds and no dates in milliseconds, so other readers would see plain integers.
pub(crate) fn parquet_time_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            Some(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))
        }
        DataType::Time32(TimeUnit::Second) => Some(DataType::Time32(TimeUnit::Millisecond)),
        DataType::Date64 => Some(DataType::Date32),
        _ => None,
    }
}

/// Drives `parquet`'s column writers side by side. Its `ArrowWriter` uses one thread, and makes a wide
/// job two fifths slower; DataFusion's sink writes to no pipe, and caps a row group only in rows.
pub(crate) struct Parquet {
    schema: SchemaRef,
    file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    threads: usize,
    group_bytes: usize,
    /// For each leaf column, its writer in the open row group and what waits to be encoded.
    leaves: Vec<(ArrowColumnWriter, Vec<ArrowLeafColumn>)>,
    waiting_bytes: usize,
    group_rows: usize,
}

impl Parquet {
    pub fn new(schema: &Schema, style: &Style) -> Result<Self> {
        // The writer numbers categories as they come. So none is said to be ordered, and a note keeps the order.
        let unordered = |(field, noted): (&Arc<Field>, &Arc<Field>)| {
            let mut field = field.as_ref().clone().with_dict_is_ordered(false);
            let order = noted.metadata().get_key_value(CATEGORIES);
            field
                .metadata_mut()
                .extend(order.map(|(note, order)| (note.clone(), order.clone())));
            field
        };
        let schema = &Schema::new(Vec::from_iter(
            without_notes(schema)
                .fields()
                .iter()
                .zip(schema.fields())
                .map(unordered),
        ));
        // Older readers know no views, and a row group has one dictionary for many batches.
        let schema = Arc::new(retyped(schema, |data_type| match data_type {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => parquet_time_type(other).unwrap_or_else(|| with_wide_codes(other)),
        }));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(schema.fields().len() <= MOST_DICTIONARIES)
            .build();
        let (file, factory) =
            ArrowWriter::try_new(Vec::new(), Arc::clone(&schema), Some(properties))?
                .into_serialized_writer()?;
        let group_bytes = style
            .memory_limit
            .map_or(usize::MAX, |limit| limit / 8)
            .clamp(*GROUP_BYTES.start(), *GROUP_BYTES.end());
        Ok(Self {
            schema,
            file,
            factory,
            threads: style.threads,
            group_bytes,
            leaves: Vec::new(),
            waiting_bytes: 0,
            group_rows: 0,
        })
    }

    fn encode_waiting(&mut self) -> Result<()> {
        let queue = Mutex::new(self.leaves.iter_mut());
        let work = || -> Result<()> {
            while let Some((writer, waiting)) =
                { queue.lock().unwrap_or_else(PoisonError::into_inner).next() }
            {
                waiting.drain(..).try_for_each(|leaf| writer.write(&leaf))?;
            }
            Ok(())
        };
        self.waiting_bytes = 0;
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..self.threads.min(self.schema.fields().len()))
                .map(|_| scope.spawn(work))
                .collect();
            work()?;
            helpers.into_iter().try_for_each(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    fn close_group(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.encode_waiting()?;
        if std::mem::take(&mut self.group_rows) > 0 {
            let mut group = self.file.next_row_group()?;
            self.leaves
                .drain(..)
                .try_for_each(|(writer, _)| writer.close()?.append_to_row_group(&mut group))?;
            group.close()?;
        }
        // Taking the buffer saves a third copy of the row group.
        match out.is_empty() {
            true => std::mem::swap(out, self.file.inner_mut()),
            false => out.append(self.file.inner_mut()),
        }
        Ok(())
    }
}

impl Encode for Parquet {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        if self.leaves.is_empty() {
            let writers = self
                .factory
                .create_column_writers(self.file.flushed_row_groups().len())?;
            self.leaves = writers
                .into_iter()
                .map(|writer| (writer, Vec::new()))
                .collect();
        }
        let mut leaves = self.leaves.iter_mut();
        for (field, array) in self.schema.fields().iter().zip(batch.columns()) {
            // The writer takes views where the schema says plain text.
            let array = if array.data_type().is_string() {
                Arc::clone(array)
            } else {
                converted(array, field)?
            };
            compute_leaves(field, &array)?
                .into_iter()
                .zip(&mut leaves)
                .for_each(|(leaf, (_, waiting))| waiting.push(leaf));
        }
        self.waiting_bytes += footprint(batch.columns());
        self.group_rows += batch.num_rows();
        if self.waiting_bytes >= ENCODE_BYTES {
            self.encode_waiting()?;
        }
        let encoded: usize = self
            .leaves
            .iter()
            .map(|(writer, _)| writer.get_estimated_total_bytes())
            .sum();
        if self.group_rows >= GROUP_ROWS || encoded >= self.group_bytes {
            self.close_group(out)
        } else {
            Ok(())
        }
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.close_group(out)?;
        self.file.finish()?;
        out.append(self.file.inner_mut());
        Ok(())
    }
}

enum Framing {
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
}

pub(crate) struct Ipc {
    schema: SchemaRef,
    framing: Framing,
}

impl Ipc {
    pub fn new(schema: &Schema, as_stream: bool) -> Result<Self> {
        // A file has one dictionary for each column, and batches come with many.
        let schema = Arc::new(retyped(schema, |data_type| match as_stream {
            true => data_type.clone(),
            false => with_dictionaries(data_type, &|_, values| values.clone()),
        }));
        let framing = match as_stream {
            true => Framing::Stream(StreamWriter::try_new(Vec::new(), &schema)?),
            false => Framing::File(FileWriter::try_new(Vec::new(), &schema)?),
        };
        Ok(Self { schema, framing })
    }
}

impl Encode for Ipc {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch
            .columns()
            .iter()
            .zip(self.schema.fields())
            .map(|(array, field)| compacted(&converted(array, field)?, Waste::None));
        let batch =
            RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?;
        out.append(match &mut self.framing {
            Framing::File(writer) => writer.write(&batch).map(|()| writer.get_mut())?,
            Framing::Stream(writer) => writer.write(&batch).map(|()| writer.get_mut())?,
        });
        Ok(())
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.append(match &mut self.framing {
            Framing::File(writer) => writer.finish().map(|()| writer.get_mut())?,
            Framing::Stream(writer) => writer.finish().map(|()| writer.get_mut())?,
        });
        Ok(())
    }
}
