//! Keeps asking the brokers whether a topic is still the one that was opened.
//!
//! A consumer goes on reading a topic that was made anew, from its old offsets. And while it does not know of an added
//! partition, the others move the join's clock past that one's rows. Both would lose rows in silence. So a message is
//! passed on only once it has been *vouched* for:
//!
//! ```text
//! ask for the end offsets ─ then for the topic's id and partitions ─ as before? ─ all below those ends is vouched for
//! ```

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;

use super::client::troubles::Troubles;
use super::partitions::offsets_of;
use super::topic::Topic;
use crate::error::lock;

/// While no reader asks.
const CHECKED_EVERY: Duration = Duration::from_secs(1);
/// However many readers ask.
const LEAST_PAUSE: Duration = Duration::from_millis(40);
/// A process that has been held for longer trusts no earlier answer.
const VALID_FOR: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum TopicChange {
    MadeAnew,
    /// With their number.
    MorePartitions(usize),
}

#[derive(Debug)]
pub(super) struct TopicWatch {
    /// For each partition, the offset below which it is vouched for.
    ends: Box<[AtomicI64]>,
    /// For each partition, the offset after the last message or transaction marker that the client has given out.
    positions: Box<[AtomicI64]>,
    vouched_at: Mutex<Instant>,
    is_asked: (Mutex<bool>, Condvar),
    pub change: OnceLock<TopicChange>,
}

impl TopicWatch {
    pub fn new(topic: &Topic) -> Self {
        Self {
            ends: topic.partitions.iter().map(|own| own.end.into()).collect(),
            positions: topic
                .partitions
                .iter()
                .map(|own| own.start.into())
                .collect(),
            vouched_at: topic.opened_at.into(),
            is_asked: Default::default(),
            change: OnceLock::new(),
        }
    }

    /// The offset below which the partition at this place may be passed on now.
    pub fn vouched(&self, place: usize) -> i64 {
        match lock(&self.vouched_at).elapsed() < VALID_FOR && self.change.get().is_none() {
            true => self.ends[place].load(Ordering::Acquire),
            false => i64::MIN,
        }
    }

    pub fn position(&self, place: usize) -> i64 {
        self.positions[place].load(Ordering::Acquire)
    }

    /// A reader has a message that is not vouched for yet.
    pub fn ask(&self) {
        *lock(&self.is_asked.0) = true;
        self.is_asked.1.notify_one();
    }

    /// One turn of the consumer's own thread, which lasts about `tick` if there is nothing to do.
    pub fn attend(
        &self,
        topic: &Topic,
        client: &BaseConsumer<Troubles>,
        broker: &mut Option<i32>,
        tick: Duration,
    ) {
        let (is_asked, asking) = &self.is_asked;
        let waited = asking.wait_timeout_while(lock(is_asked), tick, |is_asked| !*is_asked);
        let is_asked = waited.is_ok_and(|(mut is_asked, _)| std::mem::take(&mut *is_asked));
        let since = lock(&self.vouched_at).elapsed();
        if is_asked || since > CHECKED_EVERY {
            std::thread::sleep(LEAST_PAUSE.saturating_sub(since));
            if self.check(topic, client, broker).is_none() {
                std::thread::sleep(tick);
            }
        }
        for entry in client.position().iter().flat_map(|all| all.elements()) {
            if let (Some(own), Offset::Offset(offset)) = (
                self.positions.get(entry.partition() as usize),
                entry.offset(),
            ) {
                own.store(offset, Ordering::Release);
            }
        }
    }

    /// `None` unless it has vouched for anything.
    fn check(
        &self,
        topic: &Topic,
        client: &BaseConsumer<Troubles>,
        broker: &mut Option<i32>,
    ) -> Option<()> {
        let follows = !topic.options.stop_at_end;
        let ends = follows
            .then(|| offsets_of(client, &topic.address, topic.partitions.len(), Offset::End));
        let change = match topic.address.describe_once(client.client(), broker) {
            Ok(now) if now.is_other_than(topic.id.as_deref()) => Some(TopicChange::MadeAnew),
            Ok(now) if follows && now.partitions > topic.partitions.len() => {
                Some(TopicChange::MorePartitions(now.partitions))
            }
            Ok(_) => None,
            Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Some(TopicChange::MadeAnew),
            Err(_) => return None,
        };
        if let Some(change) = change {
            self.change.get_or_init(|| change);
            return None;
        }
        for (place, end) in ends.transpose().ok()?.into_iter().flatten().enumerate() {
            self.ends[place].store(end, Ordering::Release);
            topic.lags[place].end.store(end, Ordering::Relaxed);
        }
        *lock(&self.vouched_at) = Instant::now();
        Some(())
    }
}
