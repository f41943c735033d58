//! Avro, as a container file and as the records of a topic's messages. `arrow-avro` encodes both.
//!
//! Columns are first brought to types that Avro has, since the encoder would cut the others short. Every field may be
//! null and has that as its default, so a schema that gains or loses a column stays compatible in a registry.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Decimal128Type, Field, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::schema::{AVRO_FIELD_DEFAULT_METADATA_KEY, AVRO_NAME_METADATA_KEY};
use arrow_avro::writer::format::AvroOcfFormat;
use arrow_avro::writer::{AvroWriter, WriterBuilder};
use datafusion::common::Result;

use super::style::Encode;
use crate::columnar::{FieldAndValues, strict_cast, with_children};
use crate::error::lock;

/// The schema that [`avro_rows`] gives to rows of this one.
pub(crate) fn avro_schema(schema: &SchemaRef) -> Result<Schema> {
    let fields = avro_rows(schema, &RecordBatch::new_empty(Arc::clone(schema)))?.schema();
    let name = HashMap::from([(AVRO_NAME_METADATA_KEY.to_owned(), "Row".to_owned())]);
    Ok(Schema::new_with_metadata(fields.fields().clone(), name))
}

/// The rows under the names of `schema`, as far as Avro allows those.
pub(crate) fn avro_rows(schema: &Schema, rows: &RecordBatch) -> Result<RecordBatch> {
    let named = schema.fields().iter().zip(rows.columns());
    let named = named.map(|(field, values)| {
        let field = Field::new(field.name(), values.data_type().clone(), true);
        (Arc::new(field), Arc::clone(values))
    });
    let record: ArrayRef = Arc::new(StructArray::from(Vec::from_iter(named)));
    Ok(writable(&record)?.as_struct().into())
}

fn writable(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    let wanted = match values.data_type() {
        Dictionary(_, plain) => plain.as_ref().clone(),
        RunEndEncoded(_, plain) => plain.data_type().clone(),
        LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            List(Arc::clone(item))
        }
        UInt64 => Decimal128(20, 0),
        Decimal32(digits, places) | Decimal64(digits, places) => Decimal128(*digits, *places),
        Decimal128(_, ..0) => Decimal256(76, 0),
        Time64(TimeUnit::Nanosecond) | Interval(_) => Utf8,
        // As in text, a length is decimal seconds.
        Duration(unit) => {
            let counts = strict_cast(&strict_cast(values, &Int64)?, &Decimal128(19, 0))?;
            let counts = counts.as_primitive::<Decimal128Type>().clone();
            return Ok(Arc::new(
                counts.with_precision_and_scale(19, 3 * *unit as i8)?,
            ));
        }
        _ => {
            let mut names = HashSet::new();
            return with_children(values, |field, values| member(field, values, &mut names));
        }
    };
    writable(&strict_cast(values, &wanted)?)
}

/// An Avro name has only ASCII letters, digits and `_`, and does not start with a digit. `taken` are those of its record.
fn member(
    field: &Field,
    values: &ArrayRef,
    taken: &mut HashSet<String>,
) -> Result<FieldAndValues, ArrowError> {
    let mut name = field
        .name()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    let values = writable(values)?;
    let default = HashMap::from([(
        AVRO_FIELD_DEFAULT_METADATA_KEY.to_owned(),
        "null".to_owned(),
    )]);
    Ok((
        Field::new(name, values.data_type().clone(), true).with_metadata(default),
        values,
    ))
}

/// The writer keeps its output to itself, so this is how the bytes are taken from it.
#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct AvroFile {
    schema: SchemaRef,
    writer: AvroWriter<Written>,
    written: Written,
}

impl AvroFile {
    pub fn new(schema: SchemaRef, header: &mut Vec<u8>) -> Result<Self> {
        let written = Written::default();
        // It is the one codec that every reader must have.
        let builder = WriterBuilder::new(avro_schema(&schema)?)
            .with_compression(Some(CompressionCodec::Deflate));
        let writer = builder
            .build::<_, AvroOcfFormat>(written.clone())
            .map_err(ArrowError::from)?;
        header.append(&mut lock(&written.0));
        Ok(Self {
            schema,
            writer,
            written,
        })
    }
}

impl Encode for AvroFile {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        if batch.num_rows() > 0 {
            self.writer
                .write(&avro_rows(&self.schema, batch)?)
                .map_err(ArrowError::from)?;
        }
        out.append(&mut lock(&self.written.0));
        Ok(())
    }
}
