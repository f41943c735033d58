//! A channel whose capacity is counted in bytes, since one batch may be a thousand times another.
//!
//! It has one sender and one receiver. The sender waits while the channel is full, which is how a slow join slows its
//! inputs down. An item of any size gets through in the end.

use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::common::{Result, exec_datafusion_err};
use futures::ready;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

struct Sent<T> {
    item: T,
    room: Option<OwnedSemaphorePermit>,
}

pub(super) fn byte_channel<T>(bytes: usize) -> (Sender<T>, Receiver<T>) {
    let (items, received) = mpsc::unbounded_channel();
    let sender = Sender {
        items,
        room: Arc::new(Semaphore::new(bytes)),
        most_bytes: bytes / 2,
    };
    let receiver = Receiver {
        items: received,
        freed: Vec::new(),
        most_freed: bytes / 4,
    };
    (sender, receiver)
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

pub(super) struct Receiver<T> {
    items: mpsc::UnboundedReceiver<Sent<T>>,
    /// The room of the items last taken. It is given back in bulk, which wakes the sender less often.
    freed: Vec<OwnedSemaphorePermit>,
    most_freed: usize,
}

impl<T> Receiver<T> {
    /// `None` once the sender is gone.
    pub fn poll_next(&mut self, cx: &mut Context) -> Poll<Option<T>> {
        let Some(sent) = ready!(self.items.poll_recv(cx)) else {
            return Poll::Ready(None);
        };
        self.freed.extend(sent.room);
        let freed = self.freed.iter().map(OwnedSemaphorePermit::num_permits);
        if self.items.is_empty() || freed.sum::<usize>() >= self.most_freed {
            self.freed.clear();
        }
        Poll::Ready(Some(sent.item))
    }
}
