//! Asks a broker for a topic's id, which tells a topic from an earlier one of the same name.
//!
//! `rdkafka` does not wrap librdkafka's DescribeTopics, so this is the library's only unsafe code. It follows the
//! ownership rules in `rdkafka.h`, and no pointer leaves it.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::ptr::null_mut;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::RDKafkaErrorCode;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Description {
    /// Brokers older than Kafka 2.8 have none.
    pub id: Option<String>,
    pub partitions: usize,
}

impl Description {
    /// Whether it is known to be another topic than the one with that id.
    pub fn is_other_than(&self, id: Option<&str>) -> bool {
        self.id
            .as_deref()
            .zip(id)
            .is_some_and(|(own, id)| own != id)
    }
}

/// An object of librdkafka's that we must free, with the function that does so.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: each is made with the destructor that its constructor names, and is not used after this.
            unsafe { self.1(self.0) }
        }
    }
}

pub(super) fn describe<C: ClientContext>(
    client: &Client<C>,
    broker: i32,
    topic: &str,
    timeout: Duration,
) -> Result<Description, RDKafkaErrorCode> {
    let name = CString::new(topic).or(Err(RDKafkaErrorCode::InvalidTopic))?;
    let (mut names, millis) = ([name.as_ptr()], timeout.as_millis() as i32);
    let any_request = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;

    // SAFETY: `client` is borrowed, so its handle outlives everything that is made here. The request copies the names
    // and the options, and holds its own reference to the queue. All that is read from the answer belongs to `event`,
    // which is alive until the end of the block. A pointer that may be null is checked before it is followed.
    unsafe {
        let handle = client.native_ptr();
        let queue = Owned(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy);
        let topics = Owned(
            c::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len()),
            c::rd_kafka_TopicCollection_destroy,
        );
        let options = Owned(
            c::rd_kafka_AdminOptions_new(handle, any_request),
            c::rd_kafka_AdminOptions_destroy,
        );
        c::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, null_mut(), 0);
        c::rd_kafka_AdminOptions_set_broker(options.0, broker, null_mut(), 0);
        c::rd_kafka_DescribeTopics(handle, topics.0, options.0, queue.0);

        // A request that has timed out is answered too.
        let event = Owned(
            c::rd_kafka_queue_poll(queue.0, 2 * millis),
            c::rd_kafka_event_destroy,
        );
        if event.0.is_null() {
            return Err(RDKafkaErrorCode::OperationTimedOut);
        }
        match c::rd_kafka_event_error(event.0).into() {
            RDKafkaErrorCode::NoError => {}
            code => return Err(code),
        }
        let (answer, mut count) = (c::rd_kafka_event_DescribeTopics_result(event.0), 0);
        if answer.is_null() {
            return Err(RDKafkaErrorCode::BadMessage);
        }
        let descriptions = c::rd_kafka_DescribeTopics_result_topics(answer, &raw mut count);
        if count != 1 {
            return Err(RDKafkaErrorCode::BadMessage);
        }
        let error = c::rd_kafka_TopicDescription_error(*descriptions);
        if !error.is_null() {
            return Err(c::rd_kafka_error_code(error).into());
        }

        c::rd_kafka_TopicDescription_partitions(*descriptions, &raw mut count);
        let id = c::rd_kafka_TopicDescription_topic_id(*descriptions);
        let high = c::rd_kafka_Uuid_most_significant_bits(id);
        let low = c::rd_kafka_Uuid_least_significant_bits(id);
        Ok(Description {
            id: ((high, low) != (0, 0)).then(|| format!("{high:016x}{low:016x}")),
            partitions: count,
        })
    }
}
