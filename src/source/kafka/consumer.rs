//! The one consumer of a topic's scan.
//!
//! Each partition has a queue of its own, and librdkafka pauses the fetching of one that is full.
//! So a partition that is ahead in time holds up no other. A thread attends to the rest of the client.

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::Result;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::Notify;

use super::client::troubles::Troubles;
use super::partitions::Partition;
use super::topic::Topic;
use crate::source::schema::guess::Guess;

const TICK: Duration = Duration::from_millis(200);
const PARTITIONS_CHECKED_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub(crate) struct TopicConsumer {
    topic: Arc<Topic>,
    client: Arc<BaseConsumer<Troubles>>,
    /// For each partition.
    wakers: Arc<[Arc<Notify>]>,
}

impl TopicConsumer {
    pub fn start(topic: &Arc<Topic>) -> Result<Self> {
        let client = topic
            .options
            .consumer(&topic.address.brokers, topic.partitions.len())?;
        let own = Self {
            topic: Arc::clone(topic),
            client: Arc::new(client),
            wakers: topic.partitions.iter().map(|_| Arc::default()).collect(),
        };
        let attending = own.clone();
        std::thread::spawn(move || attending.attend());
        Ok(own)
    }

    /// Starts to fetch the partition at this place in the topic's list.
    pub fn assign(&self, place: usize) -> Result<Assigned> {
        let (Partition { id, start, .. }, name) =
            (self.topic.partitions[place], &self.topic.address.name);
        let what = format!("cannot read topic {name}, partition {id}");
        // Split off first, so that no message reaches the client's own queue.
        let queue = self.client.split_partition_queue(name, id);
        let settings = &self.topic.options.settings;
        let mut queue = queue.ok_or_else(|| settings.failure(&what, "it has no queue"))?;
        let waker = Arc::clone(&self.wakers[place]);
        queue.set_nonempty_callback(move || waker.notify_one());

        let mut assignment = TopicPartitionList::new();
        assignment
            .add_partition_offset(name, id, Offset::Offset(start))
            .and_then(|()| self.client.incremental_assign(&assignment))
            .map_err(|error| settings.failure(&what, error))?;
        Ok(Assigned {
            queue,
            waker: Arc::clone(&self.wakers[place]),
            client: Arc::clone(&self.client),
            assignment,
        })
    }

    /// It ends as the client's last owner, since closing that takes a while.
    fn attend(self) {
        let mut checked = Instant::now();
        while Arc::strong_count(&self.client) > 1 {
            if let Some(Ok(_)) = self.client.poll(TICK) {
                self.client
                    .context()
                    .fail("a message has missed its partition's queue".into());
            }
            // So the readers see a failure, or that their patience is at an end.
            self.wakers.iter().for_each(|waker| waker.notify_one());
            if !self.topic.options.stop_at_end && checked.elapsed() > PARTITIONS_CHECKED_EVERY {
                self.tell_of_new_partitions();
                checked = Instant::now();
            }
        }
    }

    fn tell_of_new_partitions(&self) {
        let Topic {
            address,
            partitions,
            input,
            ..
        } = &*self.topic;
        let known = partitions.len();
        if let Ok(now) = address
            .describe_once(self.client.client(), &mut None)
            .map(|own| own.partitions)
            && now > known
        {
            let finding =
                format!("it now has {now} partitions, but only the first {known} are read");
            let warning = Guess::warning(
                format!("{now} partitions"),
                finding,
                "start again to read them all",
            );
            input.report.tell(&input.name, warning);
        }
    }
}

/// A partition that is being fetched, until this is dropped.
pub(crate) struct Assigned {
    pub queue: PartitionQueue<Troubles>,
    /// It is notified when a message has come, and a few times a second.
    pub waker: Arc<Notify>,
    client: Arc<BaseConsumer<Troubles>>,
    assignment: TopicPartitionList,
}

impl Assigned {
    pub fn troubles(&self) -> &Troubles {
        self.client.context()
    }
}

impl Drop for Assigned {
    fn drop(&mut self) {
        _ = self.client.incremental_unassign(&self.assignment);
    }
}
