//! Starts the partitions of the operator.
//!
//! Those that one process runs share a shuffle, whose readers wait for the slowest of them. So they are all built
//! when the first is executed, and all begin to sort when the first is polled. After that no partition depends on
//! another, and their outputs may be read in any order, or not at all.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;

use crate::exec::input::{InputMode, InputStream, InputTask};
use crate::spec::Side;

pub(crate) type Tasks = Vec<(Side, InputTask)>;
pub(crate) type RunningTasks = Vec<(Side, InputMode, InputStream)>;

/// For each partition, a function that gives its running input tasks. The first call of any starts them all.
pub(crate) fn starting_together(
    partitions: Vec<Tasks>,
) -> impl Iterator<Item = impl FnOnce() -> RunningTasks + Send + 'static> {
    let count = partitions.len();
    let spawn = |tasks: Tasks| -> RunningTasks {
        let running = tasks.into_iter();
        Vec::from_iter(running.map(|(side, task)| (side, task.mode, task.spawn())))
    };
    let running = Arc::new(LazyLock::new(move || {
        Mutex::new(Vec::from_iter(partitions.into_iter().map(spawn)))
    }));
    (0..count).map(move |place| {
        let running = Arc::clone(&running);
        move || std::mem::take(&mut running.lock().unwrap_or_else(PoisonError::into_inner)[place])
    })
}

/// The streams of the partitions that have been built, and not yet executed.
#[derive(Default)]
pub(crate) struct Unclaimed(Mutex<Vec<Option<SendableRecordBatchStream>>>);

impl Unclaimed {
    /// A partition that is executed a second time begins a new run of all of them.
    pub fn claim(
        &self,
        partition: usize,
        build_all: impl FnOnce() -> Result<Vec<SendableRecordBatchStream>>,
    ) -> Result<SendableRecordBatchStream> {
        let mut streams = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stream) = streams.get_mut(partition).and_then(Option::take) {
            return Ok(stream);
        }
        let mut built = build_all()?;
        let own = built.remove(partition);
        *streams = built.into_iter().map(Some).collect();
        streams.insert(partition, None);
        Ok(own)
    }
}

impl fmt::Debug for Unclaimed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Unclaimed")
    }
}
