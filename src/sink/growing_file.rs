//! One text file as the output of a job with a checkpoint.
//!
//! It only grows, and the checkpoint says how much of it counts. The next run cuts off whatever lies beyond that, and
//! writes those rows again. With compression, the rows of each save are a frame of their own, so any cut is clean.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::destination::Destination;
use super::error::{WriteError, cannot_write};
use super::file::{folder_of, sync_folder};
use super::format::writer::Writer;
use super::two_phase::{Prepared, Sink, Written};
use crate::exec::SnapshotKind;
use crate::source::{Change, KnownFile};

pub(crate) struct GrowingOutput {
    name: String,
    to: Destination,
    /// The file as of the last save.
    known: KnownFile,
    /// For the rows since then.
    writer: Option<Writer>,
}

impl GrowingOutput {
    pub fn open(name: String, to: Destination) -> Result<Self> {
        let existing = fs::metadata(&name).ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return plan_err!(
                "{name} is no plain file, so `checkpoint` could not cut it back: write to standard output"
            );
        }
        let is_empty = existing.as_ref().is_none_or(|found| found.len() == 0);
        let known = match to.earlier().filter(|_| !(is_empty && to.accepts_gap())) {
            Some(Written::File(known)) if known.bytes > 0 => {
                let difference = match existing {
                    None => Ok(Some(Change::Missing)),
                    Some(_) => known.difference_from(Path::new(&name)),
                };
                if let Some(how) = difference.map_err(|error| cannot_write(&name, error))? {
                    return Err(WriteError::NotAsWritten(name, how).into());
                }
                known.clone()
            }
            // What it holds is from a run that never came to save.
            Some(Written::File(known)) if known.name == name => known.clone(),
            _ if !to.force && !is_empty => {
                return plan_err!(
                    "{name} exists, and the checkpoint has not written it: give `force` to overwrite it"
                );
            }
            _ => KnownFile {
                name: name.clone(),
                bytes: 0,
                checksum: 0,
            },
        };
        Ok(Self {
            name,
            to,
            known,
            writer: None,
        })
    }

    fn file(&self) -> Result<File> {
        let file = File::options().create(true).append(true).open(&self.name);
        file.map_err(|error| cannot_write(&self.name, error))
    }

    fn writer(&mut self) -> Result<&mut Writer> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                self.to.style.continues = self.known.bytes > 0;
                Writer::new(
                    &self.name,
                    Box::new(self.file()?),
                    &self.to.schema,
                    &self.to.style,
                )?
            }
        };
        Ok(self.writer.insert(writer))
    }
}

impl Sink for GrowingOutput {
    fn begin(&mut self) -> Result<()> {
        let file = self.file()?;
        if file.metadata()?.len() > self.known.bytes {
            file.set_len(self.known.bytes)
                .map_err(|error| cannot_write(&self.name, error))?;
        }
        sync_folder(folder_of(Path::new(&self.name)));
        // A new file gets its header even if no row comes.
        if self.known.bytes == 0 {
            self.writer()?.pass_on_if_live()?;
        }
        Ok(())
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer()?.write(batch)
    }

    fn change_columns(&mut self, schema: &SchemaRef, _: &[usize]) {
        self.to.schema = Arc::clone(schema);
        self.writer
            .iter_mut()
            .for_each(|writer| writer.change_columns(schema));
    }

    fn prepare(&mut self, _: SnapshotKind) -> Result<Box<dyn Prepared>> {
        let Some(writer) = self.writer.take() else {
            return Ok(Box::new(()));
        };
        writer.finish()?;
        let (name, file) = (self.name.clone(), self.file()?);
        let known = KnownFile::by_its_ends(&name, Path::new(&name), file.metadata()?.len());
        self.known = known.map_err(|error| cannot_write(&name, error))?;
        Ok(Box::new(Appended { name, file }))
    }

    fn written(&self) -> Written {
        Written::File(self.known.clone())
    }
}

/// The rows are in place already. They count once the checkpoint has the file's new length.
struct Appended {
    name: String,
    file: File,
}

impl Prepared for Appended {
    fn sync(&self) -> Result<()> {
        self.file
            .sync_all()
            .map_err(|error| cannot_write(&self.name, error))
    }
}
