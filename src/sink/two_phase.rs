//! The trait that every output implements.
//!
//! Rows that are written do not count yet. [`Sink::prepare`] ends them, and gives a [`Prepared`] that can make them
//! durable and then show them. To abort is to drop it: a temporary file deletes itself, and whatever else is left
//! over is taken back by [`Sink::begin`] in the next run.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::exec::{Interrupt, SnapshotKind};
use crate::source::KnownFile;

pub(crate) trait Sink: Send {
    /// Takes the output back to the state that it was opened at, and writes any header that a live reader waits for.
    /// Under a checkpoint, nothing changes before this, so a job can check all of its outputs first.
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The rows from here on have these columns, of which those at `keys` make a message's key. It is called only where
    /// the format can take that, and under a header only the types change.
    fn change_columns(&mut self, schema: &SchemaRef, keys: &[usize]);

    /// Waits until whoever must know the columns has heard of them, as a schema registry must. It is called when the sink
    /// has been opened, and after each change.
    fn announce_columns(&mut self) -> BoxFuture<'_, Result<()>> {
        std::future::ready(Ok(())).boxed()
    }

    /// Ends the rows so far. More can be written unless the run ends here.
    fn prepare(&mut self, kind: SnapshotKind) -> Result<Box<dyn Prepared>>;

    /// What the output holds once the last [`Prepared`] is committed, for a checkpoint to store.
    fn written(&self) -> Written {
        Written::Stream
    }

    /// Whether a reader may already have seen what was written, so that it cannot be begun anew.
    fn shows_rows_at_once(&self) -> bool {
        false
    }

    /// Waits for a failure that comes between two writes.
    fn failure(&self) -> BoxFuture<'static, DataFusionError> {
        futures::future::pending().boxed()
    }
}

/// Rows that have been written whole, but do not count yet. Its methods block, and may be called on any thread.
pub(crate) trait Prepared: Send {
    /// Makes the rows outlast a crash.
    fn sync(&self) -> Result<()> {
        Ok(())
    }

    /// Shows the rows. `save` is the number of the checkpoint that counts them, and 0 for a plain run.
    fn commit(self: Box<Self>, _save: u64) -> Result<()> {
        Ok(())
    }

    /// Whether another system takes the commit. That can fail and cannot be repeated, so it goes before any local
    /// step.
    fn is_remote(&self) -> bool {
        false
    }
}

/// Whom an output tells that it is stuck, and what ends its attempts.
#[derive(Clone)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub(crate) struct Supervisor {
    pub warn: Arc<dyn Fn(&str) + Send + Sync>,
    pub interrupt: Interrupt,
}

/// For rows that need nothing more.
impl Prepared for () {}

/// Commits the outputs of a plain run, so that a failure of one leaves as few of the others changed as can be.
pub(crate) fn commit_all(mut outputs: Vec<Box<dyn Prepared>>) -> Result<()> {
    outputs.iter().try_for_each(|output| output.sync())?;
    outputs.sort_by_key(|output| !output.is_remote());
    outputs.into_iter().try_for_each(|output| output.commit(0))
}

/// An output as a checkpoint stores it. This and [`Written`] are part of the checkpoint's format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SinkState {
    pub format: String,
    pub written: Written,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Written {
    /// Nothing that a later run could check or take back.
    #[serde(rename = "standard_output")]
    Stream,
    File(KnownFile),
    Folder {
        files: u64,
        /// Of the files after the `forgotten` ones.
        bytes: u64,
        /// So many of the first may be gone, since the user has accepted that.
        #[serde(default)]
        forgotten: u64,
    },
    Topic(WrittenTopic),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WrittenTopic {
    pub name: String,
    /// Kafka's own, which a topic of the same name does not inherit.
    #[serde(default)]
    pub topic_id: Option<String>,
    pub transactional_id: String,
    /// The job and the run that have made the save, as its marker at the broker names them.
    #[serde(default)]
    pub writer: String,
}

/// What a job's topics know of the last save whose rows they have.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub(crate) enum LastCommit {
    /// It has none. Any other commit comes after the checkpoint's own, so there is nothing to ask.
    Local,
    Save {
        number: u64,
        /// It is by the same run as the save that a crash has cut off, and not by a copy of the job.
        is_by_writer_of_next: bool,
    },
    Forgotten,
    /// Another job with the same transactional id has overwritten it.
    OfAnotherJob,
}
