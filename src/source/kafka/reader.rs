//! Reads one partition into batches.
//!
//! A batch is whatever has arrived, so no row waits for a batch to fill. For a checkpoint, the reader notes after each
//! batch the offset of the first message that is not in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringViewArray,
    TimestampMillisecondArray,
};
use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion::physical_plan::metrics::Count;
use rdkafka::Message;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;

use super::client::error::TopicError;
use super::consumer::Assigned;
use super::messages::{place_of_message, split_message};
use super::partitions::Partition;
use super::topic::Topic;
use crate::exec::Replan;
use crate::source::format::text::json::JsonCells;
use crate::source::position::Trail;
use crate::source::schema::bad_rows::BadRows;
use crate::source::schema::convert::converter::{Converter, Stop};
use crate::source::schema::problem::{BadRow, RowProblem};
use crate::source::schema::record::{LOOKED_AHEAD, Record};
use crate::source::schema::record::{Next, Rows};

/// A replay has an end to reach, so it does not wait for a broker for ever.
const REPLAY_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Reader<'a> {
    messages: Messages<'a>,
    converter: Converter,
    trail: Option<&'a Trail<i64, i64>>,
    rows: u64,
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
        let partition = topic.partitions[place];
        let messages = Messages {
            topic,
            partition,
            assigned,
            json: JsonCells::default(),
            last: None,
            last_heard: Instant::now(),
            next_offset: partition.start,
            has_ended: false,
            envelopes: Vec::new(),
            bad_rows: topic.input.bad_rows.apart(),
            skipped,
        };
        Ok(Self {
            messages,
            converter: Converter::of_all(&topic.types, batch_size, &topic.input.report)?,
            trail: topic.trails.as_ref().map(|trails| &trails[place]),
            rows: 0,
            failure: None,
        })
    }

    /// It waits for at least one row, unless a replay is over.
    pub async fn next_batch(&mut self, replan: &Replan) -> Result<Option<RecordBatch>> {
        let messages = &mut self.messages;
        messages.last_heard = Instant::now();
        while self.failure.is_none() {
            if replan.is_asked() {
                self.failure = Some(Replan::error());
                break;
            }
            match self.converter.convert(messages) {
                Ok(Stop::Pending) if self.converter.rows == 0 => {
                    messages.wait()?;
                    tokio::select! {
                        () = messages.assigned.waker.notified() => {}
                        _ = replan.asked() => {}
                    }
                }
                Ok(Stop::Outgrown) => self.failure = Some(Replan::error()),
                Ok(_) => break,
                Err(error) => self.failure = Some(error),
            }
        }
        // A message keeps the whole buffer that it was fetched in.
        messages.last = None;
        self.rows += self.converter.rows as u64;
        if let Some(trail) = self.trail {
            let offset = if messages.has_ended {
                messages.partition.end
            } else {
                messages.next_offset
            };
            trail.mark(self.rows, offset, messages.bad_rows.take_waiting());
        }

        let Some(batch) = self.converter.finish()? else {
            return self.failure.take().map_or(Ok(None), Err);
        };
        let mut columns = batch.columns().to_vec();
        if messages.topic.options.metadata {
            columns.extend(messages.take_metadata());
        }
        Ok(Some(RecordBatch::try_new(
            Arc::clone(&messages.topic.schema),
            columns,
        )?))
    }
}

/// What `kafka_metadata` shows of a message.
struct Envelope {
    key: Option<String>,
    offset: i64,
    timestamp: Option<i64>,
    is_tombstone: bool,
}

/// The messages of one partition as rows.
struct Messages<'a> {
    topic: &'a Topic,
    partition: Partition,
    assigned: &'a Assigned,
    json: JsonCells,
    /// It is kept in case it is rejected.
    last: Option<BorrowedMessage<'a>>,
    last_heard: Instant,
    next_offset: i64,
    has_ended: bool,
    /// One for each row of the batch, if the options ask for them.
    envelopes: Vec<Envelope>,
    bad_rows: BadRows,
    skipped: Count,
}

impl Messages<'_> {
    fn cannot_read(&self) -> String {
        format!(
            "cannot read {}, partition {}",
            self.topic.input.name, self.partition.id
        )
    }

    fn take_metadata(&mut self) -> [ArrayRef; 5] {
        let all = std::mem::take(&mut self.envelopes);
        let times = TimestampMillisecondArray::from_iter(all.iter().map(|one| one.timestamp));
        [
            Arc::new(StringViewArray::from_iter(
                all.iter().map(|one| one.key.as_deref()),
            )),
            Arc::new(Int32Array::from_value(self.partition.id, all.len())),
            Arc::new(Int64Array::from_iter_values(
                all.iter().map(|one| one.offset),
            )),
            Arc::new(times.with_timezone("UTC")),
            Arc::new(BooleanArray::from_iter(
                all.iter().map(|one| Some(one.is_tombstone)),
            )),
        ]
    }
}

impl Rows for Messages<'_> {
    fn next(&mut self) -> Result<Next<'_>> {
        if self.has_ended {
            return Ok(Next::End);
        }
        let (options, troubles) = (&self.topic.options, self.assigned.troubles());
        let Some(polled) = self.assigned.queue.poll(Duration::ZERO) else {
            troubles.check(&format!("cannot read {}", self.topic.input.name))?;
            return Ok(Next::Pending);
        };
        self.last_heard = Instant::now();
        let end = if options.stop_at_end {
            self.partition.end
        } else {
            i64::MAX
        };
        let message = match polled {
            Ok(message) if message.offset() < end => self.last.insert(message),
            // The last offsets may hold no message, after compaction or a transaction.
            Ok(_) | Err(KafkaError::PartitionEOF(_)) => {
                self.has_ended = options.stop_at_end;
                return Ok(Next::Skipped);
            }
            Err(_) => return troubles.check(&self.cannot_read()).map(|()| Next::Skipped),
        };
        self.next_offset = message.offset() + 1;
        self.has_ended = self.next_offset >= end;
        self.envelopes.extend(options.metadata.then(|| Envelope {
            key: message.key().map(key_text),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis(),
            is_tombstone: message.payload().is_none(),
        }));
        Ok(split_message(message, &mut self.json))
    }

    /// The client fetches by itself, so this only checks that the wait has not been too long.
    fn wait(&mut self) -> Result<()> {
        if self.topic.options.stop_at_end && self.last_heard.elapsed() > REPLAY_PATIENCE {
            let timeout = KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut);
            return Err(self
                .assigned
                .troubles()
                .with_last_reason(&self.cannot_read(), &timeout));
        }
        Ok(())
    }

    fn reject(&mut self, problem: Box<RowProblem>) -> Result<()> {
        let Some(last) = self.last.take() else {
            return internal_err!("no message is there to be rejected");
        };
        self.envelopes.pop();
        let input = &self.topic.input;
        let message = BadRow {
            input: input.name.clone(),
            at: place_of_message(&last),
            problem,
        };
        if input.types.sets_bad_rows_aside {
            self.bad_rows.take(
                message,
                &String::from_utf8_lossy(last.payload().unwrap_or_default()),
            )?;
        } else if self.topic.options.skip_bad {
            input.report.counts().skipped_messages += 1;
        } else {
            // A checkpoint must not move past it.
            (self.next_offset, self.has_ended) = (last.offset(), false);
            return Err(TopicError::BadMessage(message).into());
        }
        self.skipped.add(1);
        Ok(())
    }

    /// The reading ends after this, and the next plan's begins at the offset that it leaves.
    fn look_ahead(&mut self, see: &mut dyn FnMut(&Record)) {
        let (offset, rows) = (self.next_offset - 1, self.envelopes.len().saturating_sub(1));
        for _ in 0..LOOKED_AHEAD {
            match self.next() {
                Ok(Next::Row(record)) => see(&record),
                Ok(Next::Bad(_) | Next::Skipped) => {}
                Ok(Next::Pending | Next::End) | Err(_) => break,
            }
        }
        (self.next_offset, self.has_ended) = (offset, false);
        self.envelopes.truncate(rows);
    }
}

/// A key that is not UTF-8 is escaped, so that different keys stay different.
fn key_text(key: &[u8]) -> String {
    str::from_utf8(key).map_or_else(|_| key.escape_ascii().to_string(), str::to_owned)
}
