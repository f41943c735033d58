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

use super::messages::{assign, passes, place};
use super::topic::{Partition, Topic};
use crate::io::read::text::{Converter, JsonCells};

const POLL: Duration = Duration::from_millis(100);
/// A replay has an end to reach, so it does not wait for a broker for ever.
const REPLAY_PATIENCE: Duration = Duration::from_secs(120);

struct Envelope {
    key: Option<String>,
    offset: i64,
    timestamp: Option<i64>,
    is_tombstone: bool,
}

pub(super) struct Reader {
    topic: Arc<Topic>,
    partition: Partition,
    json: JsonCells,
    converter: Converter,
    envelopes: Vec<Envelope>,
    skipped: Count,
}

impl Reader {
    pub fn new(topic: Arc<Topic>, partition: Partition, skipped: Count) -> Self {
        let schema = Arc::clone(&topic.columns.schema);
        let all: Vec<usize> = (0..schema.fields().len()).collect();
        let converter = Converter::new(Arc::clone(&topic.columns), &all, schema, topic.new_fields);
        Self {
            topic,
            partition,
            json: JsonCells::default(),
            converter,
            envelopes: Vec::new(),
            skipped,
        }
    }

    /// Passes batches on until the end of a replay, or until nobody listens.
    pub fn run(
        mut self,
        batch_size: usize,
        batches: &tokio::sync::mpsc::Sender<Result<RecordBatch>>,
    ) -> Result<()> {
        let (topic, Partition { id, start, end }) = (Arc::clone(&self.topic), self.partition);
        let failed = |error| {
            topic.options.failure(
                &format!("cannot read topic {}, partition {id}", topic.name),
                error,
            )
        };
        let replays = topic.options.stop_at_end;
        if replays && start >= end {
            return Ok(());
        }
        let consumer = topic.options.consumer(&topic.brokers)?;
        assign(&consumer, &topic.name, [(id, start)].into_iter()).map_err(failed)?;
        let (mut done, mut last_heard) = (false, Instant::now());
        while !done && !batches.is_closed() {
            let polled = consumer.poll(if self.converter.rows == 0 {
                POLL
            } else {
                Duration::ZERO
            });
            let caught_up = !matches!(polled, Some(Ok(_)));
            match polled {
                Some(Ok(message)) if replays && message.offset() >= end => done = true,
                Some(Ok(message)) => {
                    self.take(&message)?;
                    done = replays && message.offset() + 1 >= end;
                }
                // The last offsets may hold no message, after compaction or a transaction.
                Some(Err(KafkaError::PartitionEOF(_))) => done = replays,
                Some(Err(error)) if !passes(&error) => return Err(failed(error)),
                _ if replays && last_heard.elapsed() > REPLAY_PATIENCE => {
                    return Err(failed(KafkaError::MessageConsumption(
                        RDKafkaErrorCode::OperationTimedOut,
                    )));
                }
                _ => {}
            }
            if self.converter.rows > 0 && (done || caught_up || self.converter.is_full(batch_size))
            {
                done |= batches.blocking_send(self.finish()).is_err();
                last_heard = Instant::now();
            }
        }
        Ok(())
    }

    fn take(&mut self, message: &BorrowedMessage) -> Result<()> {
        // A tombstone is a row whose fields are all NULL.
        let record = self
            .json
            .split(message.payload().unwrap_or(b"{}"), 0)
            .map_err(|problem| format!("{}: {problem}", place(message)));
        match record.and_then(|record| self.converter.push(&record, || place(message))) {
            Ok(()) => self
                .envelopes
                .extend(self.topic.options.metadata.then(|| Envelope {
                    key: message.key().map(key_text),
                    offset: message.offset(),
                    timestamp: message.timestamp().to_millis(),
                    is_tombstone: message.payload().is_none(),
                })),
            Err(_) if self.topic.options.skip_bad => {
                self.skipped.add(1);
                self.topic.skipped.fetch_add(1, Ordering::Relaxed);
            }
            Err(problem) => {
                return Err(DataFusionError::Execution(format!(
                    "{problem}; `kafka_skip_bad` sets such messages aside"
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
