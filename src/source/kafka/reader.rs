//! Reads one partition into batches.
//!
//! A batch is whatever has arrived, so no row waits for a batch to fill. For a checkpoint, the reader notes after each
//! batch the offset of the first message that is not in it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use datafusion::physical_plan::metrics::Count;
use rdkafka::Message;

use super::avro_rows::AvroRows;
use super::client::error::TopicError;
use super::consumer::Assigned;
use super::cursor::Cursor;
use super::partitions::place_of_message;
use super::payloads::Payloads;
use super::sample::TopicTypes;
use super::topic::Topic;
use super::watch::TopicChange;
use crate::exec::Replan;
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::problem::RowProblem;
use crate::source::schema::record::{LOOKED_AHEAD, Next, Record, Rows};

/// The batch that is being filled.
enum Filling<'a> {
    Cells(Box<Converter>),
    Avro(AvroRows<'a>),
}

pub(crate) struct Reader<'a> {
    topic: &'a Topic,
    place: usize,
    assigned: &'a Assigned,
    messages: Messages<'a>,
    filling: Filling<'a>,
    /// The rows that it has given, and the position that was last noted.
    rows: u64,
    noted: i64,
    /// The rows before it are passed on first.
    failure: Option<DataFusionError>,
}

impl<'a> Reader<'a> {
    /// `place` is the partition's place in the topic's list.
    pub fn new(
        topic: &'a Topic,
        place: usize,
        assigned: &'a Assigned,
        batch_size: usize,
        skipped: Count,
    ) -> Result<Self> {
        let (input, cursor) = (&*topic.input, Cursor::new(topic, place, assigned, skipped));
        Ok(Self {
            filling: match &topic.types {
                TopicTypes::Cells(types) => {
                    Filling::Cells(Converter::of_all(types, batch_size, &input.report)?.into())
                }
                TopicTypes::Avro(table) => Filling::Avro(AvroRows::new(table, input, batch_size)),
            },
            noted: cursor.position(),
            messages: Messages {
                cursor,
                payloads: Payloads::new(topic.registry.clone(), input.options.cdc.is_some()),
                has_given_first: false,
            },
            topic,
            place,
            assigned,
            rows: 0,
            failure: None,
        })
    }

    /// It waits for at least one row, unless a replay is over.
    pub async fn next_batch(&mut self, replan: &Replan) -> Result<Option<RecordBatch>> {
        if self.failure.is_none() {
            self.failure = self.fill(replan).await.err();
        }
        let batch = match &mut self.filling {
            Filling::Cells(converter) => converter.finish()?,
            Filling::Avro(rows) => rows.finish()?,
        };
        self.rows += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
        self.note_position();
        let Some(batch) = batch else {
            return self.failure.take().map_or(Ok(None), Err);
        };
        let mut columns = batch.columns().to_vec();
        if self.topic.options.metadata {
            columns.extend(self.messages.cursor.take_metadata());
        }
        Ok(Some(RecordBatch::try_new(
            Arc::clone(&self.topic.schema),
            columns,
        )?))
    }

    async fn fill(&mut self, replan: &Replan) -> Result<()> {
        loop {
            self.check_goes_on(replan)?;
            match self.convert() {
                // The client's own error does not say what has happened.
                Err(error) => return self.check_is_same_topic().and(Err(error)),
                Ok((Stop::Outgrown, _)) => return Err(Replan::error()),
                Ok((Stop::Pending, 0)) => self.note_position(),
                Ok(_) => return Ok(()),
            }
            tokio::select! {
                waited = self.messages.wait_for_more(self.assigned) => waited?,
                _ = replan.asked() => {}
            }
        }
    }

    fn check_goes_on(&self, replan: &Replan) -> Result<()> {
        self.check_is_same_topic()?;
        match self.assigned.watch.change.get() {
            Some(&TopicChange::MorePartitions(now)) if self.topic.trails.is_none() => {
                Err(TopicError::MorePartitions(self.topic.address.name.clone(), now).into())
            }
            change if change.is_some() || replan.is_asked() => Err(Replan::error()),
            _ => Ok(()),
        }
    }

    fn check_is_same_topic(&self) -> Result<()> {
        match self.assigned.watch.change.get() {
            Some(TopicChange::MadeAnew) => Err(self.topic.made_anew().into()),
            _ => Ok(()),
        }
    }

    /// Adds what has come to the batch, and says how many rows that now has.
    fn convert(&mut self) -> Result<(Stop, usize)> {
        let messages = &mut self.messages;
        messages.cursor.refresh();
        match &mut self.filling {
            Filling::Avro(rows) => Ok((
                rows.convert(&mut messages.cursor, &mut messages.payloads)?,
                rows.rows,
            )),
            Filling::Cells(converter) => {
                let stop = converter.convert(messages);
                messages.take_given();
                Ok((stop?, converter.rows))
            }
        }
    }

    fn note_position(&mut self) {
        let cursor = &self.messages.cursor;
        if std::mem::replace(&mut self.noted, cursor.position()) == self.noted {
            return;
        }
        self.topic.lags[self.place]
            .read
            .store(self.noted, Ordering::Relaxed);
        if let Some(trails) = &self.topic.trails {
            trails[self.place].mark(self.rows, self.noted, cursor.bad_rows.take_waiting());
        }
    }
}

/// The messages of one partition as rows of cells.
struct Messages<'a> {
    cursor: Cursor<'a>,
    payloads: Payloads,
    /// The cursor's first message is the last row, and stays there in case it is rejected.
    has_given_first: bool,
}

impl Messages<'_> {
    #[inline]
    fn take_given(&mut self) {
        self.cursor
            .take(std::mem::take(&mut self.has_given_first).into());
    }

    /// For the next message, or for its schema.
    async fn wait_for_more(&mut self, assigned: &Assigned) -> Result<()> {
        if let Some(message) = self.cursor.peek(0)? {
            return self.payloads.learn_for(message.payload()).await;
        }
        if !self.cursor.has_ended() {
            assigned.waker.notified().await;
        }
        self.wait()
    }
}

impl Rows for Messages<'_> {
    fn next(&mut self) -> Result<Next<'_>> {
        self.take_given();
        let Some(message) = self.cursor.peek(0)? else {
            return Ok(if self.cursor.has_ended() {
                Next::End
            } else {
                Next::Pending
            });
        };
        let next = self
            .payloads
            .split(message.payload(), place_of_message(message));
        match next {
            Next::Row(_) | Next::Bad(_) => self.has_given_first = true,
            Next::Skipped => self.cursor.pass_over(),
            Next::Pending | Next::End => {}
        }
        Ok(next)
    }

    fn wait(&mut self) -> Result<()> {
        self.cursor.check_patience()
    }

    fn reject(&mut self, problem: Box<RowProblem>) -> Result<()> {
        self.has_given_first = false;
        self.cursor.reject(problem)
    }

    fn look_ahead(&mut self, see: &mut dyn FnMut(&Record)) {
        self.has_given_first = false;
        for places in 1..=LOOKED_AHEAD {
            let Ok(Some(message)) = self.cursor.peek(places) else {
                break;
            };
            if let Next::Row(record) = self
                .payloads
                .split(message.payload(), place_of_message(message))
            {
                see(&record);
            }
        }
    }
}
