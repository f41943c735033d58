//! The text of a live pipe, which outlasts each plan of its job.
//!
//! A pipe cannot be opened again. So when its types must widen, the thread that reads it ends, and leaves the text here
//! at the row that did not fit. The next plan's thread goes on from there.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::Result;

use crate::error::lock;
use crate::source::format::text::live::LiveText;
use crate::source::schema::read_schema::ReadSchema;

/// Waits for the pipe's first rows.
type Awaited = Box<dyn FnOnce() -> Result<LiveText> + Send>;

#[derive(Default)]
struct State {
    awaited: Option<Awaited>,
    text: Option<LiveText>,
    /// The types for the rows from here on, until they are taken up.
    retyped: Option<Arc<ReadSchema>>,
}

/// Each item is all that one read of the pipe has brought.
#[derive(Clone)]
pub(super) struct PipedText(Arc<Mutex<State>>);

impl PipedText {
    pub fn new(open: impl FnOnce() -> Result<LiveText> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(State {
            awaited: Some(Box::new(open)),
            ..State::default()
        })))
    }

    /// No thread may be reading.
    pub fn retype(&self, read_schema: Arc<ReadSchema>) {
        lock(&self.0).retyped = Some(read_schema);
    }

    fn arrival(&self) -> Result<Option<Vec<RecordBatch>>> {
        let State {
            awaited,
            text,
            retyped,
        } = &mut *lock(&self.0);
        if let Some(open) = awaited.take() {
            *text = Some(open()?);
        }
        let Some(text) = text else {
            return Ok(None);
        };
        retyped
            .take()
            .map(|types| text.retype(&types))
            .transpose()?;
        text.next().transpose()
    }
}

impl Iterator for PipedText {
    type Item = Result<Vec<RecordBatch>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.arrival().transpose()
    }
}
