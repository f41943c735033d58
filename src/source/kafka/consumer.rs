//! The one consumer of a topic's scan.
//!
//! Each partition has a queue of its own, and librdkafka pauses the fetching of one that is full.
//! So a partition that is ahead in time holds up no other. A thread attends to the rest of the client, and keeps
//! the watch on the topic.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::Notify;

use super::client::troubles::Troubles;
use super::partitions::list;
use super::topic::Topic;
use super::watch::TopicWatch;

const TICK: Duration = Duration::from_millis(200);

#[derive(Debug, Clone)]
pub(crate) struct TopicConsumer {
    topic: Arc<Topic>,
    client: Arc<BaseConsumer<Troubles>>,
    watch: Arc<TopicWatch>,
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
            watch: Arc::new(TopicWatch::new(topic)),
            wakers: topic.partitions.iter().map(|_| Arc::default()).collect(),
        };
        let attending = own.clone();
        std::thread::spawn(move || attending.attend());
        Ok(own)
    }

    /// Starts to fetch the partition at this place in the topic's list.
    pub fn assign(&self, place: usize) -> Result<Assigned> {
        let (id, start) = (place as i32, self.topic.partitions[place].start);
        let name = &self.topic.address.name;
        let what = format!("cannot read topic {name}, partition {id}");
        // Split off first, so that no message reaches the client's own queue.
        let queue = self.client.split_partition_queue(name, id);
        let settings = &self.topic.options.settings;
        let mut queue = queue.ok_or_else(|| settings.failure(&what, "it has no queue"))?;
        let waker = Arc::clone(&self.wakers[place]);
        queue.set_nonempty_callback(move || waker.notify_one());

        let assignment = list(&self.topic.address, [(id, Offset::Offset(start))])
            .and_then(|own| self.client.incremental_assign(&own).map(|()| own))
            .map_err(|error| settings.failure(&what, error))?;
        Ok(Assigned {
            queue,
            waker: Arc::clone(&self.wakers[place]),
            client: Arc::clone(&self.client),
            watch: Arc::clone(&self.watch),
            assignment,
        })
    }

    /// It ends as the client's last owner, since closing that takes a while.
    fn attend(self) {
        let mut broker = None;
        while Arc::strong_count(&self.client) > 1 {
            while let Some(polled) = self.client.poll(Duration::ZERO) {
                if polled.is_ok() {
                    let cause = "a message has missed its partition's queue";
                    self.client.context().fail(cause.into());
                }
            }
            self.watch
                .attend(&self.topic, &self.client, &mut broker, TICK);
            // So the readers see what is vouched for, a failure, or that their patience is at an end.
            self.wakers.iter().for_each(|waker| waker.notify_one());
        }
    }
}

/// A partition that is being fetched, until this is dropped.
pub(crate) struct Assigned {
    pub queue: PartitionQueue<Troubles>,
    /// It is notified when a message has come, and a few times a second.
    pub waker: Arc<Notify>,
    pub(super) watch: Arc<TopicWatch>,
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
