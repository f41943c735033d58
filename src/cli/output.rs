//! Where a query's rows go: as bytes to a file or a stream, or as messages to a topic.

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, pending};

use crate::sink::destination::Finished;
use crate::sink::format::writer::Writer;
#[cfg(feature = "kafka")]
use crate::sink::kafka::topic::TopicWriter;

pub(super) const KAFKA_SCHEME: &str = "kafka://";

pub(super) enum Output {
    Bytes(Box<Writer>),
    #[cfg(feature = "kafka")]
    Topic(TopicWriter),
}

impl Output {
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Bytes(writer) => writer.write(batch),
            #[cfg(feature = "kafka")]
            Self::Topic(writer) => writer.write(batch),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Bytes(writer) => writer.rows,
            #[cfg(feature = "kafka")]
            Self::Topic(writer) => writer.rows,
        }
    }

    /// Waits for a failure that comes between two writes.
    pub fn failure(&self) -> BoxFuture<'static, DataFusionError> {
        match self {
            Self::Bytes(_) => pending().boxed(),
            #[cfg(feature = "kafka")]
            Self::Topic(writer) => writer.failure().boxed(),
        }
    }

    /// Returns a file that is still to be put in place.
    pub fn finish(self) -> Result<Option<Finished>> {
        match self {
            Self::Bytes(writer) => writer.finish().map(Some),
            #[cfg(feature = "kafka")]
            Self::Topic(writer) => writer.finish().map(|()| None),
        }
    }
}
