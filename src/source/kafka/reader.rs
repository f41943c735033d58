//! Reads one partition into batches.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use arrow::array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringViewArray,
    TimestampMillisecondArray,
};
use datafusion::common::{DataFusionError, Result};
use datafusion::physical_plan::metrics::Count;
use rdkafka::Message;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;

use super::consumer::Assigned;
use super::messages::{place, record_of};
use super::topic::{Partition, Topic};
use crate::source::format::text::json::JsonCells;
use crate::source::schema::bad_rows::BadRow;
use crate::source::schema::convert::converter::Converter;

/// A replay has an end to reach, so it does not wait for a broker for ever.
const REPLAY_PATIENCE: Duration = Duration::from_secs(120);

struct Envelope {
    key: Option<String>,
    offset: i64,
    timestamp: Option<i64>,
    is_tombstone: bool,
}

pub(crate) struct Reader {
    topic: Arc<Topic>,
    partition: Partition,
    json: JsonCells,
    converter: Converter,
    envelopes: Vec<Envelope>,
    skipped: Count,
    /// In the topic's list of partitions.
    place: usize,
    rows: u64,
    next_offset: i64,
    has_ended: bool,
    /// The rows before it are passed on first.
    failure: Option<DataFusionError>,
}

impl Reader {
    pub fn new(topic: Arc<Topic>, place: usize, skipped: Count) -> Self {
        let partition = topic.partitions[place];
        let schema = Arc::clone(&topic.columns.schema);
        let all: Vec<usize> = (0..schema.fields().len()).collect();
        let converter = Converter::new(Arc::clone(&topic.columns), &all, schema, topic.new_fields);
        Self {
            place,
            rows: 0,
            next_offset: partition.start,
            has_ended: false,
            failure: None,
            topic,
            partition,
            json: JsonCells::default(),
            converter,
            envelopes: Vec::new(),
            skipped,
        }
    }

    /// Whatever has arrived, up to `batch_size` rows. It waits for at least one, unless a replay is over.
    pub async fn next(
        &mut self,
        assigned: &Assigned,
        batch_size: usize,
    ) -> Result<Option<RecordBatch>> {
        let mut last_heard = Instant::now();
        while self.failure.is_none() && !self.has_ended && !self.converter.is_full(batch_size) {
            match self.poll(assigned) {
                Ok(true) => last_heard = Instant::now(),
                Ok(false) if self.converter.rows > 0 => break,
                Ok(false)
                    if self.topic.options.stop_at_end && last_heard.elapsed() > REPLAY_PATIENCE =>
                {
                    let timeout =
                        KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut);
                    return Err(assigned
                        .troubles()
                        .with_last_reason(&self.cannot_read(), &timeout));
                }
                Ok(false) => assigned.waker.notified().await,
                Err(error) => self.failure = Some(error),
            }
        }
        self.rows += self.converter.rows as u64;
        if let Some(trail) = self.topic.trails.get(self.place) {
            trail.mark(
                self.rows,
                if self.has_ended {
                    self.partition.end
                } else {
                    self.next_offset
                },
            );
        }
        match self.converter.rows {
            0 => self.failure.take().map_or(Ok(None), Err),
            _ => self.finish().map(Some),
        }
    }

    /// Says whether anything has come.
    fn poll(&mut self, assigned: &Assigned) -> Result<bool> {
        let end = Some(self.partition.end).filter(|_| self.topic.options.stop_at_end);
        match assigned.queue.poll(Duration::ZERO) {
            Some(Ok(message)) => {
                if end.is_none_or(|end| message.offset() < end) {
                    self.take(&message)?;
                    self.next_offset = message.offset() + 1;
                }
                self.has_ended = end.is_some_and(|end| message.offset() + 1 >= end);
            }
            // The last offsets may hold no message, after compaction or a transaction.
            Some(Err(KafkaError::PartitionEOF(_))) => self.has_ended = end.is_some(),
            Some(Err(_)) => assigned.troubles().check(&self.cannot_read())?,
            None => {
                let what = format!("cannot read topic {}", self.topic.address.name);
                return assigned.troubles().check(&what).map(|()| false);
            }
        }
        Ok(true)
    }

    fn cannot_read(&self) -> String {
        format!(
            "cannot read topic {}, partition {}",
            self.topic.address.name, self.partition.id
        )
    }

    fn take(&mut self, message: &BorrowedMessage) -> Result<()> {
        let record = record_of(message, &mut self.json);
        let bad_rows = &self.topic.columns.type_options.bad_rows;
        match record.and_then(|record| self.converter.push(&record, || place(message))) {
            Ok(()) => self
                .envelopes
                .extend(self.topic.options.metadata.then(|| Envelope {
                    key: message.key().map(key_text),
                    offset: message.offset(),
                    timestamp: message.timestamp().to_millis(),
                    is_tombstone: message.payload().is_none(),
                })),
            Err(cause) if bad_rows.are_set_aside() => {
                self.skipped.add(1);
                bad_rows.take(BadRow {
                    input: &format!("topic {}", message.topic()),
                    place: &format!(
                        "partition {}, offset {}",
                        message.partition(),
                        message.offset()
                    ),
                    cause: &cause,
                    raw: &String::from_utf8_lossy(message.payload().unwrap_or_default()),
                })?;
            }
            Err(_) if self.topic.options.skip_bad => {
                self.skipped.add(1);
                self.topic.skipped.fetch_add(1, Ordering::Relaxed);
            }
            Err(problem) => {
                return Err(DataFusionError::Execution(format!(
                    "{problem}{}",
                    bad_rows.advice_for_messages()
                )));
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        let mut columns = self.converter.finish()?.columns().to_vec();
        if self.topic.options.metadata {
            let all = std::mem::take(&mut self.envelopes);
            columns.extend::<[ArrayRef; 5]>([
                Arc::new(StringViewArray::from_iter(
                    all.iter().map(|one| one.key.as_deref()),
                )),
                Arc::new(Int32Array::from_value(self.partition.id, all.len())),
                Arc::new(Int64Array::from_iter_values(
                    all.iter().map(|one| one.offset),
                )),
                Arc::new(
                    TimestampMillisecondArray::from_iter(all.iter().map(|one| one.timestamp))
                        .with_timezone("UTC"),
                ),
                Arc::new(BooleanArray::from_iter(
                    all.iter().map(|one| Some(one.is_tombstone)),
                )),
            ]);
        }
        Ok(RecordBatch::try_new(
            Arc::clone(&self.topic.schema),
            columns,
        )?)
    }
}

/// A key that is not UTF-8 is escaped, so that different keys stay different.
fn key_text(key: &[u8]) -> String {
    std::str::from_utf8(key).map_or_else(|_| key.escape_ascii().to_string(), str::to_owned)
}
