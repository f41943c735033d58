//! Live text: types from the first rows, and then a batch of whatever has arrived.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, exec_err};

use super::live_types::LiveTypes;
use super::records::{Pace, Records};
use crate::columnar::footprint;
use crate::source::schema::bad_rows::BadRows;
use crate::source::schema::convert::converter::{BATCH_BYTES, Converter, NewFields};
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::SchemaInference;
use crate::source::schema::record::Next;
use crate::source::schema::type_options::TypeOptions;
use crate::source::store::bytes::Bytes;

pub(crate) struct TextStream {
    name: String,
    records: Records,
    converter: Converter,
    type_options: Arc<TypeOptions>,
    batch_size: usize,
    /// Rows before a bad one are passed on first.
    failure: Option<DataFusionError>,
    pub schema: SchemaRef,
}

impl TextStream {
    /// Waits for the first row, unless the options give the types.
    pub(crate) fn open(bytes: Bytes, types: &LiveTypes, batch_size: usize) -> Result<Self> {
        let (name, options, declared) = (
            types.name.as_str(),
            &types.options,
            types.type_options.declared_names(),
        );
        let mut records = Records::open(name, bytes, options, &declared, Pace::Live)?;
        types.header.get_or_init(|| records.names().to_vec());
        types.header_place.get_or_init(|| records.header_place());
        records.tell(&types.type_options.guesses);

        let mut inference = SchemaInference::new(Arc::clone(&types.type_options));
        let lists_fields =
            !declared.is_empty() && (records.is_json() || records.names().is_empty());
        let needs_a_row = !lists_fields
            && (records.is_json() || !records.names().iter().all(|name| types.declares(name)));
        inference.start_input(if lists_fields {
            &declared
        } else {
            records.names()
        });
        inference.delimiter = records.delimiter();
        if !lists_fields {
            let is_enough = |inference: &SchemaInference| {
                !needs_a_row || (inference.rows > 0 && !inference.lacks_a_good_time())
            };
            sample(
                name,
                &mut records,
                &mut inference,
                &types.type_options.bad_rows,
                is_enough,
            )?;
        }
        let seen = if inference.rows == 0 && records.buffer.ended {
            Seen::AllRows
        } else {
            Seen::FirstRows
        };
        let columns = types.decide(inference.decide(name, options, seen)?)?;
        let schema = Arc::clone(&columns.schema);
        if schema.fields().is_empty() {
            return exec_err!(
                "{name} is empty, without even a header; name its columns with `columns` or `schema`"
            );
        }
        let all: Vec<usize> = (0..schema.fields().len()).collect();
        let new_fields = if lists_fields {
            NewFields::Ignored
        } else {
            NewFields::Refused
        };
        let converter = Converter::new(columns, &all, Arc::clone(&schema), new_fields);
        Ok(Self {
            name: name.to_owned(),
            records,
            converter,
            type_options: Arc::clone(&types.type_options),
            batch_size,
            failure: None,
            schema,
        })
    }

    /// Converts the rows that have been read, and waits only if there is none. A little text can stand for very many
    /// cells, so it also stops at the size of a batch.
    fn convert(&mut self, batches: &mut Vec<RecordBatch>) -> Result<()> {
        let mut bytes = 0;
        while bytes < BATCH_BYTES / 2 {
            let bad_rows = &self.type_options.bad_rows;
            match self.records.next()? {
                Next::Row(record) => {
                    let place = || format!("{}, line {}", self.name, record.line);
                    if let Err(cause) = self.converter.push(&record, place) {
                        self.records.reject(&cause, bad_rows)?;
                    }
                }
                Next::Bad(cause) => _ = self.records.reject(&cause, bad_rows)?,
                Next::NeedsMore if self.converter.rows == 0 && batches.is_empty() => {
                    self.records.buffer.fill()?
                }
                Next::NeedsMore => return Ok(()),
                Next::End => return self.converter.end(),
            }
            if self.converter.is_full(self.batch_size) {
                let batch = self.converter.finish()?;
                bytes += footprint(batch.columns());
                batches.push(batch);
            }
        }
        Ok(())
    }
}

/// Infers types from the rows that have arrived, and leaves them to be read again. It waits until `is_enough`.
fn sample(
    name: &str,
    records: &mut Records,
    inference: &mut SchemaInference,
    bad_rows: &BadRows,
    is_enough: impl Fn(&SchemaInference) -> bool,
) -> Result<()> {
    let (first_line, mut line, mut seen_bytes) = (records.buffer.line, records.buffer.line, 0);
    loop {
        let start = records.buffer.start;
        (records.buffer.start, records.buffer.line) = (start + seen_bytes, line);
        // A bad row is met again when the rows are converted.
        let can_wait = loop {
            match records.next() {
                Ok(Next::Row(record)) => {
                    inference.see(&record, || format!("{name}, line {}", record.line))
                }
                Ok(Next::Bad(_)) if bad_rows.are_set_aside() => {}
                Ok(Next::Bad(cause)) if inference.rows == 0 && !is_enough(inference) => {
                    return records.reject(&cause, bad_rows).map(drop);
                }
                Ok(next) => break matches!(next, Next::NeedsMore),
                Err(error) if inference.rows == 0 && !is_enough(inference) => return Err(error),
                Err(_) => break false,
            }
        };
        (seen_bytes, line) = (records.buffer.start - start, records.buffer.line);
        (records.buffer.start, records.buffer.line) = (start, first_line);
        if !can_wait || is_enough(inference) {
            return Ok(());
        }
        records.buffer.fill()?;
    }
}

impl Iterator for TextStream {
    type Item = Result<Vec<RecordBatch>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batches = Vec::new();
        if self.failure.is_none() {
            self.failure = self.convert(&mut batches).err();
            self.records.tell(&self.type_options.guesses);
        }
        if self.converter.rows > 0 {
            match self.converter.finish() {
                Ok(batch) => batches.push(batch),
                Err(error) => self.failure = Some(error),
            }
        }
        if batches.is_empty() {
            self.failure.take().map(Err)
        } else {
            Some(Ok(batches))
        }
    }
}
