//! Passes a format's bytes on to a destination.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::distinct_names::with_distinct_names;
use super::style::{Encode, Format, Style};
use super::{columnar, delimited, json, table};
use crate::columnar::without_notes;
use crate::sink::destination::{Destination, Finished};

pub(crate) struct Writer {
    encoder: Box<dyn Encode>,
    destination: Destination,
    bytes: Vec<u8>,
    live: bool,
    pub rows: usize,
}

impl Writer {
    pub fn new(destination: Destination, schema: &SchemaRef, style: Style) -> Result<Self> {
        if schema.fields().is_empty() {
            return plan_err!("the result has no columns: select some, or *");
        }
        let (mut bytes, named) = (Vec::new(), with_distinct_names(schema));
        let encoder: Box<dyn Encode> = match style.format {
            Format::Csv => Box::new(delimited::Delimited::new(b',', &style, schema, &mut bytes)),
            Format::Tsv => Box::new(delimited::Delimited::new(b'\t', &style, schema, &mut bytes)),
            Format::Jsonl => Box::new(json::JsonLines(Arc::new(named))),
            Format::Table => Box::new(table::Table::new(schema, &style)),
            Format::Parquet => Box::new(columnar::Parquet::new(&named, &style)?),
            Format::Arrow | Format::ArrowStream => {
                let as_stream =
                    style.format == Format::ArrowStream || style.live || destination.is_stream();
                Box::new(columnar::Ipc::new(&without_notes(&named), as_stream)?)
            }
        };
        if style.continues {
            bytes.clear();
        }
        let mut writer = Self {
            encoder,
            destination,
            bytes,
            live: style.live,
            rows: 0,
        };
        if style.live {
            writer.pass_on()?;
        }
        Ok(writer)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.batch(batch, &mut self.bytes)?;
        self.rows += batch.num_rows();
        if self.live || self.bytes.len() >= 1 << 16 {
            self.pass_on()
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self) -> Result<Finished> {
        self.encoder.end(&mut self.bytes)?;
        self.pass_on()?;
        self.destination.finish()
    }

    fn pass_on(&mut self) -> Result<()> {
        self.destination.write(&self.bytes, self.live)?;
        self.bytes.clear();
        Ok(())
    }
}
