//! Encodes batches in a format, compresses the bytes if the name asks for that, and passes them on.
//!
//! Every sink that makes bytes has one of these for each stretch of rows that must stand alone: a whole file, or the
//! rows between two saves.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::distinct_names::with_distinct_names;
use super::style::{Encode, Format, Style};
use super::{avro, columnar, delimited, json, table, workbook};
use crate::columnar::without_notes;
use crate::sink::error::cannot_write;

/// Unless the run is live, bytes are passed on once there are so many.
const BUFFERED_BYTES: usize = 1 << 16;

type Bytes = Box<dyn Write + Send>;

enum Compression {
    None(Bytes),
    Gzip(flate2::write::GzEncoder<Bytes>),
    Zstd(zstd::Encoder<'static, Bytes>),
}

pub(crate) struct Writer {
    name: String,
    encoder: Box<dyn Encode>,
    encoded: Vec<u8>,
    out: Compression,
    live: bool,
}

impl Writer {
    /// It writes nothing yet. A `name` that ends in `.gz` or `.zst` gets that compression.
    pub fn new(name: &str, out: Bytes, schema: &SchemaRef, style: &Style) -> Result<Self> {
        if schema.fields().is_empty() {
            return plan_err!("the result has no columns: select some, or *");
        }
        let (mut header, named) = (Vec::new(), with_distinct_names(schema));
        let encoder: Box<dyn Encode> = match style.format {
            Format::Csv => Box::new(delimited::Delimited::new(b',', style, schema, &mut header)),
            Format::Tsv => Box::new(delimited::Delimited::new(b'\t', style, schema, &mut header)),
            Format::Jsonl => Box::new(json::JsonLines(Arc::new(named))),
            Format::Table => Box::new(table::Table::new(schema, style)),
            Format::Parquet => Box::new(columnar::Parquet::new(&named, style)?),
            Format::Arrow => Box::new(columnar::Ipc::new(&without_notes(&named), false)?),
            Format::ArrowStream => Box::new(columnar::Ipc::new(&without_notes(&named), true)?),
            Format::Avro => Box::new(avro::AvroFile::new(Arc::new(named), &mut header)?),
            Format::Xlsx => Box::new(workbook::Workbook::new(schema)?),
        };
        let out = match Path::new(name)
            .extension()
            .and_then(|ending| ending.to_str())
        {
            Some("gz") => Compression::Gzip(flate2::write::GzEncoder::new(out, Default::default())),
            Some("zst") => Compression::Zstd(
                zstd::Encoder::new(out, 0).map_err(|error| cannot_write(name, error))?,
            ),
            _ => Compression::None(out),
        };
        let encoded = if style.continues { Vec::new() } else { header };
        Ok(Self {
            name: name.to_owned(),
            encoder,
            encoded,
            out,
            live: style.live,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.batch(batch, &mut self.encoded)?;
        match self.encoded.len() {
            BUFFERED_BYTES.. => self.pass_on(),
            _ => self.pass_on_if_live(),
        }
    }

    pub fn change_columns(&mut self, schema: &SchemaRef) {
        self.encoder
            .change_columns(&Arc::new(with_distinct_names(schema)));
    }

    pub fn pass_on_if_live(&mut self) -> Result<()> {
        if self.live { self.pass_on() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.encoder.end(&mut self.encoded)?;
        self.pass_on()?;
        let finished = match self.out {
            Compression::None(mut out) => out.flush(),
            Compression::Gzip(out) => out.finish().map(drop),
            Compression::Zstd(out) => out.finish().map(drop),
        };
        finished.map_err(|error| cannot_write(&self.name, error))
    }

    fn pass_on(&mut self) -> Result<()> {
        let out: &mut dyn Write = match &mut self.out {
            Compression::None(out) => out,
            Compression::Gzip(out) => out,
            Compression::Zstd(out) => out,
        };
        let written = out.write_all(&self.encoded);
        self.encoded.clear();
        let flushed = written.and_then(|()| if self.live { out.flush() } else { Ok(()) });
        flushed.map_err(|error| cannot_write(&self.name, error))
    }
}
