//! Rows as messages: each becomes a JSON object, under the join's key.
//!
//! A key of one column is its plain text, and one of several is a JSON object. Both sinks for topics encode with this,
//! and differ only in when they send.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use crate::sink::destination::Destination;
use crate::sink::format::cells::Cells;
use crate::sink::format::distinct_names::with_distinct_names;
use crate::sink::format::json::JsonLines;
use crate::sink::format::style::Encode;

pub(super) struct MessageEncoder {
    schema: SchemaRef,
    /// The places of the columns that make a message's key.
    keys: Vec<usize>,
}

impl MessageEncoder {
    pub fn new(to: &Destination) -> Self {
        Self {
            schema: Arc::new(with_distinct_names(&to.schema)),
            keys: to.keys.clone(),
        }
    }

    pub fn change_columns(&mut self, schema: &SchemaRef, keys: &[usize]) {
        (self.schema, self.keys) = (Arc::new(with_distinct_names(schema)), keys.to_vec());
    }

    /// Calls `take` with the key and the value of each row.
    pub fn encode(
        &mut self,
        batch: &RecordBatch,
        mut take: impl FnMut(Option<&[u8]>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (values, keys) = (
            json_lines(Arc::clone(&self.schema), batch)?,
            self.keys_of(batch)?,
        );
        lines(&values)
            .zip(keys)
            .try_for_each(|(value, key)| take(key.as_deref(), value))
    }

    fn keys_of(&self, batch: &RecordBatch) -> Result<Vec<Option<Vec<u8>>>> {
        match self.keys[..] {
            [] => Ok(vec![None; batch.num_rows()]),
            [only] => {
                let cells = Cells::new(self.schema.field(only), batch.column(only))?;
                let key = |row| {
                    let mut text = Vec::new();
                    Ok(cells.write(row, &mut text)?.then_some(text))
                };
                (0..batch.num_rows()).map(key).collect()
            }
            _ => {
                let schema = Arc::new(self.schema.project(&self.keys)?);
                let objects = json_lines(schema, &batch.project(&self.keys)?)?;
                Ok(lines(&objects)
                    .map(|object| Some(object.to_vec()))
                    .collect())
            }
        }
    }
}

fn json_lines(schema: SchemaRef, batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    JsonLines(schema).batch(batch, &mut text)?;
    Ok(text)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}
