//! The messages of a topic of Avro, as batches in the table's schema.
//!
//! Messages with the same schema id are decoded together. If that fails, they are tried one at a time, to find the bad
//! one. A writer's schema that the table has no room for asks the job for wider types, as a cell of text does.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use rdkafka::Message;

use super::cursor::Cursor;
use super::partitions::place_of_message;
use super::payloads::{Payload, Payloads, schema_id};
use crate::columnar::batch_of;
use crate::source::format::avro::evolution::{evolved, in_table, other_type};
use crate::source::input::TextInput;
use crate::source::schema::convert::converter::{BATCH_BYTES, Stop};
use crate::source::schema::guess::Guess;
use crate::source::schema::problem::{FramingProblem, RowProblem};
use crate::source::schema::record::Next;
use crate::source::schema::saved_types::SavedTypes;

pub(super) struct AvroRows<'a> {
    table: SchemaRef,
    input: &'a TextInput,
    batch_size: usize,
    /// The batch so far, and the bytes of its messages.
    pieces: Vec<RecordBatch>,
    pub rows: usize,
    bytes: usize,
    /// The schemas that the table is known to have room for.
    fitting: Vec<SchemaRef>,
    /// So many messages are still to be tried one at a time.
    in_doubt: usize,
}

impl<'a> AvroRows<'a> {
    pub fn new(table: &SchemaRef, input: &'a TextInput, batch_size: usize) -> Self {
        Self {
            table: Arc::clone(table),
            input,
            batch_size,
            pieces: Vec::new(),
            rows: 0,
            bytes: 0,
            fitting: Vec::new(),
            in_doubt: 0,
        }
    }

    /// Adds the messages that have come to the batch. It never waits.
    pub fn convert(&mut self, cursor: &mut Cursor, payloads: &mut Payloads) -> Result<Stop> {
        while self.rows < self.batch_size && self.bytes < BATCH_BYTES {
            let Some(first) = cursor.peek(0)? else {
                return Ok(if cursor.has_ended() {
                    Stop::End
                } else {
                    Stop::Pending
                });
            };
            let (count, decoded) = match payloads.of(first.payload()) {
                Payload::Avro(id) => {
                    let count = self.count_with(id, cursor)?;
                    (count, payloads.decode(id, cursor.values(count)))
                }
                Payload::Tombstone => (
                    1,
                    Ok(batch_of(&Schema::empty().into(), std::iter::empty(), 1)?),
                ),
                Payload::Unlearned(_) => return Ok(Stop::Pending),
                Payload::Unreadable(problem) => (1, Err(problem.into())),
                Payload::Json(_) | Payload::NoRow => {
                    match payloads.split(first.payload(), place_of_message(first)) {
                        Next::Bad(problem) => (1, Err(*problem)),
                        Next::Row(_) => (1, Err(FramingProblem::JsonAmongAvro.into())),
                        _ => {
                            cursor.pass_over();
                            continue;
                        }
                    }
                }
            };
            self.in_doubt = self.in_doubt.saturating_sub(1);
            match decoded.and_then(|rows| self.fitted(&rows)) {
                Ok(Some(rows)) => {
                    self.bytes += cursor.values(count).map(<[u8]>::len).sum::<usize>();
                    self.rows += count;
                    self.pieces.push(rows);
                    cursor.take(count);
                }
                Ok(None) => return Ok(Stop::Outgrown),
                Err(_) if count > 1 => self.in_doubt = count,
                Err(problem) => cursor.reject(problem.into())?,
            }
        }
        Ok(Stop::Full)
    }

    /// How many of the next messages have this id, and fit the batch.
    fn count_with(&self, id: u32, cursor: &mut Cursor) -> Result<usize> {
        let most = if self.in_doubt > 0 {
            1
        } else {
            self.batch_size - self.rows
        };
        let (mut count, mut bytes) = (0, self.bytes);
        while count < most
            && bytes < BATCH_BYTES
            && let Some(value) = cursor.peek(count)?.and_then(Message::payload)
            && schema_id(value) == Some(id)
        {
            (count, bytes) = (count + 1, bytes + value.len());
        }
        Ok(count)
    }

    /// The rows in the table's schema. `None` if they need wider types, which have then been proposed.
    fn fitted(&mut self, rows: &RecordBatch) -> Result<Option<RecordBatch>, RowProblem> {
        if !self.fitting.contains(rows.schema_ref()) {
            let (options, earlier) = (
                &self.input.options,
                SavedTypes::Arrow(Arc::clone(&self.table)),
            );
            let needed = evolved(&self.table, rows.schema_ref())?;
            let wider = SavedTypes::Arrow(Arc::clone(&needed));
            let allowed = wider.without(&options.refused, &earlier);
            if options.widens && !allowed.changes_from(&earlier).is_empty() {
                self.input.report.propose(allowed);
                return Ok(None);
            }
            for change in wider.changes_from(&earlier) {
                match self
                    .table
                    .fields()
                    .find(&change.column)
                    .zip(needed.fields().find(&change.column))
                {
                    Some(((_, known), (_, own))) => return Err(other_type(known, own.data_type())),
                    None => self.tell_of_left_out(&change.column),
                }
            }
            self.fitting.push(rows.schema());
        }
        in_table(rows, &self.table).map(Some)
    }

    fn tell_of_left_out(&self, column: &str) {
        let finding =
            format!("the new field '{column}' is left out, as the query's columns are fixed");
        let advice = "a job that writes JSON Lines, a folder or a topic can take new columns";
        let guess = Guess::warning(format!("new field {column}"), finding, advice);
        self.input.report.tell(&self.input.name, guess);
    }

    /// Takes the batch. `None` if it has no rows.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        (self.rows, self.bytes) = (0, 0);
        match std::mem::take(&mut self.pieces) {
            mut pieces if pieces.len() <= 1 => Ok(pieces.pop()),
            pieces => Ok(Some(concat_batches(&self.table, &pieces)?)),
        }
    }
}
