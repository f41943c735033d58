//! A task that works ahead of the one that takes its results, by a limited number of bytes.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, exec_datafusion_err};
use futures::{FutureExt, ready};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::off_runtime::result_of;

struct Sent<T> {
    item: T,
    room: Option<OwnedSemaphorePermit>,
}

/// Dropping it stops the task.
pub(crate) struct ReadAhead<T> {
    items: mpsc::UnboundedReceiver<Sent<T>>,
    task: SpawnedTask<Result<()>>,
    /// The room of the items last taken. It is given back in bulk, which wakes the task less often.
    freed: Vec<OwnedSemaphorePermit>,
    most_freed: usize,
}

impl<T: Send + 'static> ReadAhead<T> {
    pub fn spawn<F>(bytes: usize, produce: impl FnOnce(Sender<T>) -> F) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (items, receiver) = mpsc::unbounded_channel();
        let sender = Sender {
            items,
            room: Arc::new(Semaphore::new(bytes)),
            most_bytes: bytes / 2,
        };
        Self {
            items: receiver,
            task: SpawnedTask::spawn(produce(sender)),
            freed: Vec::new(),
            most_freed: bytes / 4,
        }
    }

    /// Not to be called again once it has given `None` or an error.
    pub fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Option<T>>> {
        if let Some(sent) = ready!(self.items.poll_recv(cx)) {
            self.freed.extend(sent.room);
            if self.items.is_empty()
                || self
                    .freed
                    .iter()
                    .map(OwnedSemaphorePermit::num_permits)
                    .sum::<usize>()
                    >= self.most_freed
            {
                self.freed.clear();
            }
            return Poll::Ready(Ok(Some(sent.item)));
        }
        // The channel also closes when the task fails, which must not pass for the end of its items.
        Poll::Ready(result_of(ready!(self.task.poll_unpin(cx))).map(|()| None))
    }

    pub async fn next(&mut self) -> Result<Option<T>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }
}

pub(crate) struct Sender<T> {
    items: mpsc::UnboundedSender<Sent<T>>,
    room: Arc<Semaphore>,
    /// No item counts for more, so that any two fit.
    most_bytes: usize,
}

impl<T> Sender<T> {
    /// Waits while the earlier items have not been taken. That is all the backpressure there is.
    pub async fn send(&self, item: T, bytes: usize) -> Result<()> {
        let room = Arc::clone(&self.room)
            .acquire_many_owned(bytes.min(self.most_bytes) as u32)
            .await
            .ok();
        self.items
            .send(Sent { item, room })
            .map_err(|_| exec_datafusion_err!("the join has stopped"))
    }
}
