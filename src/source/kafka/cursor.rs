//! A place in one partition, with the messages after it that have been fetched.
//!
//! A reader looks at messages, and then takes them as rows, passes over them or rejects them. The position is always the
//! first message that is none of these yet, so a checkpoint can never move past one that was not accounted for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, StringViewArray, TimestampMillisecondArray,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::common::{Result, internal_err};
use datafusion::physical_plan::metrics::Count;
use rdkafka::Message;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};

use super::client::error::TopicError;
use super::consumer::Assigned;
use super::partitions::{Partition, place_of_message};
use super::payloads::schema_id;
use super::topic::Topic;
use crate::source::schema::bad_rows::BadRows;
use crate::source::schema::problem::{Advice, BadRow, FramingProblem, RowProblem};

/// A replay has an end to reach, so it does not wait for a broker for ever.
const REPLAY_PATIENCE: Duration = Duration::from_secs(120);
/// Confluent's newer serializers can put the schema's id here.
const ID_HEADER: &str = "__value_schema_id";

/// What `kafka_metadata` shows of a message.
struct Envelope {
    key: Option<String>,
    offset: i64,
    timestamp: Option<i64>,
    is_tombstone: bool,
}

pub(super) struct Cursor<'a> {
    topic: &'a Topic,
    place: usize,
    partition: Partition,
    assigned: &'a Assigned,
    /// Each keeps the whole buffer that it was fetched in, so they are not held for long.
    ahead: VecDeque<BorrowedMessage<'a>>,
    /// The offset after those.
    fetched: i64,
    /// A replay has fetched its last message.
    has_fetched_all: bool,
    vouched: i64,
    /// Since when it has had no message to give.
    waiting_since: Option<Instant>,
    /// One for each row of the batch, if the options ask for them.
    envelopes: Vec<Envelope>,
    pub bad_rows: BadRows,
    skipped: Count,
}

impl<'a> Cursor<'a> {
    /// `place` is the partition's place in the topic's list.
    pub fn new(topic: &'a Topic, place: usize, assigned: &'a Assigned, skipped: Count) -> Self {
        let partition = topic.partitions[place];
        Self {
            topic,
            place,
            partition,
            assigned,
            ahead: VecDeque::new(),
            fetched: partition.start,
            has_fetched_all: false,
            vouched: i64::MIN,
            waiting_since: None,
            envelopes: Vec::new(),
            bad_rows: topic.input.bad_rows.apart(),
            skipped,
        }
    }

    /// Catches up with what the watch has found since.
    pub fn refresh(&mut self) {
        self.vouched = self.assigned.watch.vouched(self.place);
        // The markers of transactions have offsets too. Retention may remove them, and no row is gone with them.
        let given_out = self.assigned.watch.position(self.place);
        if given_out <= self.vouched {
            self.fetched = self.fetched.max(given_out);
        }
    }

    pub fn position(&self) -> i64 {
        self.ahead.front().map_or(self.fetched, Message::offset)
    }

    pub fn has_ended(&self) -> bool {
        self.has_fetched_all && self.ahead.is_empty()
    }

    /// The message so many places on, if it has come and is vouched for. It never waits.
    #[inline]
    pub fn peek(&mut self, places: usize) -> Result<Option<&BorrowedMessage<'a>>> {
        while self.ahead.len() <= places {
            if !self.fetch()? {
                return Ok(None);
            }
        }
        if self.ahead[places].offset() >= self.vouched {
            self.assigned.watch.ask();
            return Ok(None);
        }
        self.waiting_since = None;
        Ok(Some(&self.ahead[places]))
    }

    /// The values of the first so many messages, which have been looked at.
    pub fn values(&self, count: usize) -> impl Iterator<Item = &[u8]> {
        self.ahead.iter().take(count).filter_map(Message::payload)
    }

    /// Whether the client had anything to give.
    fn fetch(&mut self) -> Result<bool> {
        if self.has_fetched_all {
            return Ok(false);
        }
        let Some(polled) = self.assigned.queue.poll(Duration::ZERO) else {
            return self
                .assigned
                .troubles()
                .check(&self.cannot_read())
                .map(|()| false);
        };
        let end = Some(self.partition.end).filter(|_| self.topic.options.stop_at_end);
        match polled {
            Ok(message) if end.is_none_or(|end| message.offset() < end) => {
                self.fetched = message.offset() + 1;
                self.ahead.push_back(message);
            }
            // The last offsets may hold no message, after compaction or a transaction.
            Ok(_) | Err(KafkaError::PartitionEOF(_)) => self.fetched = end.unwrap_or(self.fetched),
            Err(_) => self.assigned.troubles().check(&self.cannot_read())?,
        }
        self.has_fetched_all = Some(self.fetched) == end;
        Ok(true)
    }

    /// So many messages have become rows.
    #[inline]
    pub fn take(&mut self, count: usize) {
        for message in std::iter::from_fn(|| self.ahead.pop_front()).take(count) {
            self.envelopes
                .extend(self.topic.options.metadata.then(|| Envelope {
                    key: message.key().map(key_text),
                    offset: message.offset(),
                    timestamp: message.timestamp().to_millis(),
                    is_tombstone: message.payload().is_none(),
                }));
        }
    }

    pub fn pass_over(&mut self) {
        self.ahead.pop_front();
    }

    /// Sets the first message aside, or fails with its problem if the options do not allow that.
    pub fn reject(&mut self, mut problem: Box<RowProblem>) -> Result<()> {
        let (input, Some(message)) = (&self.topic.input, self.ahead.front()) else {
            return internal_err!("no message is there to be rejected");
        };
        let mut headers = message.headers().into_iter().flat_map(Headers::iter);
        if matches!(*problem, RowProblem::NoJson { .. })
            && headers.any(|header| header.key == ID_HEADER)
        {
            *problem = FramingProblem::IdInHeader.into();
        }
        let may_be_valid = self.may_be_valid(&problem);
        let row = BadRow {
            input: input.name.clone(),
            at: place_of_message(message),
            problem,
        };
        match input.options.bad_rows {
            None if may_be_valid => return Err(TopicError::UnreadMessage(row).into()),
            None if !self.topic.options.skip_bad => return Err(TopicError::BadMessage(row).into()),
            _ => self
                .bad_rows
                .take(row, &raw_text(message.payload().unwrap_or_default()))?,
        }
        self.skipped.add(1);
        self.pass_over();
        Ok(())
    }

    /// Whether the fault may be with a guess or an option, and not with the message. Such a one is never dropped.
    fn may_be_valid(&self, problem: &RowProblem) -> bool {
        match problem {
            RowProblem::Cell(cell) => {
                cell.advice != Some(Advice::BadTimes)
                    && self.topic.input.types.declared_kind(&cell.column).is_none()
            }
            RowProblem::Framing(FramingProblem::UnknownId { knows_topic, .. }) => !knows_topic,
            RowProblem::NoJson { .. } | RowProblem::NoAvro(_) => false,
            _ => true,
        }
    }

    /// The client fetches by itself, so this only checks that the wait has not been too long.
    pub fn check_patience(&mut self) -> Result<()> {
        let waited = self
            .waiting_since
            .get_or_insert_with(Instant::now)
            .elapsed();
        if self.topic.options.stop_at_end && waited > REPLAY_PATIENCE {
            let timeout = KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut);
            return Err(self
                .assigned
                .troubles()
                .with_last_reason(&self.cannot_read(), &timeout));
        }
        Ok(())
    }

    fn cannot_read(&self) -> String {
        format!(
            "cannot read {}, partition {}",
            self.topic.input.name, self.place
        )
    }

    /// The columns of `kafka_metadata` for the rows that were taken since the last call.
    pub fn take_metadata(&mut self) -> [ArrayRef; 5] {
        let all = std::mem::take(&mut self.envelopes);
        let times = TimestampMillisecondArray::from_iter(all.iter().map(|one| one.timestamp));
        [
            Arc::new(StringViewArray::from_iter(
                all.iter().map(|one| one.key.as_deref()),
            )),
            Arc::new(Int32Array::from_value(self.place as i32, all.len())),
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

/// A key that is not UTF-8 is escaped, so that different keys stay different.
fn key_text(key: &[u8]) -> String {
    str::from_utf8(key).map_or_else(|_| key.escape_ascii().to_string(), str::to_owned)
}

/// A message that is no text keeps all of its bytes.
fn raw_text(value: &[u8]) -> String {
    match str::from_utf8(value) {
        Ok(text) if schema_id(value).is_none() => text.to_owned(),
        _ => format!("base64:{}", BASE64_STANDARD.encode(value)),
    }
}
