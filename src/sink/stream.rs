//! An output that is one stream of bytes, from its header to its end.
//!
//! By itself it is a terminal, a pipe or the file of a live run, whose readers see the bytes as they come. A file that
//! takes another's place and an upload are the same stream into a temporary file, with a commit that moves it.

use std::io;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_err};

use super::destination::Destination;
use super::format::style::Format;
use super::format::writer::Writer;
use super::two_phase::{Prepared, Sink};
use crate::exec::SnapshotKind;

pub(crate) struct OneStream {
    /// `None` once the stream has ended.
    writer: Option<Writer>,
    commit: Option<Box<dyn Prepared>>,
}

impl OneStream {
    pub fn standard_output(mut to: Destination) -> Result<Self> {
        // A checkpoint counts rows as written, so none may wait in a buffer.
        to.style.live |= to.saves.is_some();
        Self::visible("standard output", Box::new(io::stdout()), to)
    }

    pub fn visible(
        name: &str,
        bytes: Box<dyn io::Write + Send>,
        mut to: Destination,
    ) -> Result<Self> {
        // Its reader cannot start from the end, where an Arrow file has its index.
        if to.style.format == Format::Arrow {
            to.style.format = Format::ArrowStream;
        }
        let writer = Some(Writer::new(name, bytes, &to.schema, &to.style)?);
        Ok(Self {
            writer,
            commit: None,
        })
    }

    /// Nobody sees the bytes before `commit`.
    pub fn hidden(
        name: &str,
        bytes: impl io::Write + Send + 'static,
        to: &Destination,
        commit: impl Prepared + 'static,
    ) -> Result<Self> {
        let writer = Some(Writer::new(name, Box::new(bytes), &to.schema, &to.style)?);
        Ok(Self {
            writer,
            commit: Some(Box::new(commit)),
        })
    }
}

impl Sink for OneStream {
    fn begin(&mut self) -> Result<()> {
        self.writer.iter_mut().try_for_each(Writer::pass_on_if_live)
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.writer {
            Some(writer) => writer.write(batch),
            None => internal_err!("rows came after the end of their output"),
        }
    }

    fn change_columns(&mut self, schema: &SchemaRef, _: &[usize]) {
        self.writer
            .iter_mut()
            .for_each(|writer| writer.change_columns(schema));
    }

    fn prepare(&mut self, kind: SnapshotKind) -> Result<Box<dyn Prepared>> {
        if matches!(kind, SnapshotKind::Periodic | SnapshotKind::Replan) {
            debug_assert!(self.shows_rows_at_once());
            return Ok(Box::new(()));
        }
        self.writer.take().map(Writer::finish).transpose()?;
        Ok(self.commit.take().unwrap_or(Box::new(())))
    }

    fn shows_rows_at_once(&self) -> bool {
        self.commit.is_none()
    }
}
