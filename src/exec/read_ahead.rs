//! A task that works ahead of the one that takes its results, by a limited number of bytes.
//!
//! The inputs of a join and the decoders of row groups run in these. An error or a panic of the task reaches the
//! receiver after the items that were sent before it.

use std::future::poll_fn;
use std::task::{Context, Poll};

use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use futures::{FutureExt, ready};

use super::byte_channel::{Receiver, Sender, byte_channel};
use super::off_runtime::result_of;

/// Dropping it stops the task.
pub(crate) struct ReadAhead<T> {
    items: Receiver<T>,
    task: SpawnedTask<Result<()>>,
}

impl<T: Send + 'static> ReadAhead<T> {
    pub fn spawn<F>(bytes: usize, produce: impl FnOnce(Sender<T>) -> F) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (sender, items) = byte_channel(bytes);
        Self {
            items,
            task: SpawnedTask::spawn(produce(sender)),
        }
    }

    /// Not to be called again once it has given `None` or an error.
    pub fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Option<T>>> {
        if let Some(item) = ready!(self.items.poll_next(cx)) {
            return Poll::Ready(Ok(Some(item)));
        }
        // The channel also closes when the task fails, which must not pass for the end of its items.
        Poll::Ready(result_of(ready!(self.task.poll_unpin(cx))).map(|()| None))
    }

    pub async fn next(&mut self) -> Result<Option<T>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }
}
