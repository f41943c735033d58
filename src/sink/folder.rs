//! A folder as the output of a job with a checkpoint. Each save with new rows adds one whole, numbered file.
//!
//! A file is written under a hidden name, and gets its own only once the checkpoint counts it. After a crash between
//! the two, the next run shows it. Any other hidden file is from a save that never happened, and is removed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::destination::Destination;
use super::error::{WriteError, cannot_write};
use super::file::{names_in, sync_folder};
use super::format::writer::Writer;
use super::two_phase::{Prepared, Sink, SinkState, Written};
use crate::exec::SnapshotKind;
use crate::source::Change;

const PREFIX: &str = "part-";

/// Whether a location can only mean a folder.
pub(crate) fn is_folder(path: &str) -> bool {
    path.ends_with(std::path::is_separator) || Path::new(path).is_dir()
}

pub(crate) fn part_name(number: u64, format: &str) -> String {
    format!("{PREFIX}{number:08}.{format}")
}

/// Shows the last file of a finished job, if a crash has kept it hidden.
pub(crate) fn complete_commit(location: &str, state: &SinkState) -> Result<()> {
    match state.written {
        Written::Folder { files, .. } => Part::new(location, files, &state.format).show(),
        _ => Ok(()),
    }
}

pub(crate) struct NumberedFiles {
    folder: String,
    to: Destination,
    /// As of the last save. They are numbered from 1.
    files: u64,
    bytes: u64,
    forgotten: u64,
    /// For the rows since then.
    writer: Option<Writer>,
}

impl NumberedFiles {
    pub fn open(folder: String, mut to: Destination) -> Result<Self> {
        // Nobody reads a file before it is whole.
        to.style.live = false;
        let names = names_in(folder.as_ref()).unwrap_or_default();
        let number_of = |name: &String| {
            name.strip_prefix(PREFIX).map(|rest| {
                rest.split('.')
                    .next()
                    .and_then(|number| number.parse().ok())
                    .unwrap_or(u64::MAX)
            })
        };
        let last = names.iter().filter_map(number_of).max().unwrap_or(0);
        let (files, bytes, forgotten) = match to.earlier() {
            Some(&Written::Folder {
                files,
                bytes,
                forgotten,
            }) => (files, bytes, forgotten),
            _ => (0, 0, 0),
        };
        let sink = Self {
            folder,
            to,
            files,
            bytes,
            forgotten,
            writer: None,
        };
        if last > files && sink.to.earlier().is_none() {
            return plan_err!(
                "{} holds numbered files already, and the checkpoint is new: give an empty folder",
                sink.folder
            );
        }
        match sink.difference() {
            _ if last > files => {
                Err(WriteError::NotAsWritten(sink.folder, Change::MoreParts).into())
            }
            Some(_) if sink.to.accepts_gap() => Ok(Self {
                bytes: 0,
                forgotten: files,
                ..sink
            }),
            Some(how) => Err(WriteError::NotAsWritten(sink.folder, how).into()),
            None => Ok(sink),
        }
    }

    /// How the files that the checkpoint counts are not as they were written.
    fn difference(&self) -> Option<Change> {
        let mut now = 0;
        for number in self.forgotten + 1..=self.files {
            let part = self.part(number);
            let hidden = || {
                fs::metadata(part.hidden())
                    .ok()
                    .filter(|_| number == self.files)
            };
            match fs::metadata(part.shown()).ok().or_else(hidden) {
                Some(found) => now += found.len(),
                None => return Some(Change::PartMissing(part.name)),
            }
        }
        (now != self.bytes).then_some(Change::PartBytes {
            now,
            before: self.bytes,
        })
    }

    fn part(&self, number: u64) -> Part {
        Part::new(&self.folder, number, self.to.style.format.name())
    }

    fn writer(&mut self) -> Result<&mut Writer> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                let part = self.part(self.files + 1);
                let name = part.shown().display().to_string();
                let file =
                    File::create(part.hidden()).map_err(|error| cannot_write(&name, error))?;
                Writer::new(&name, Box::new(file), &self.to.schema, &self.to.style)?
            }
        };
        Ok(self.writer.insert(writer))
    }
}

impl Sink for NumberedFiles {
    fn begin(&mut self) -> Result<()> {
        let (folder, failed) = (Path::new(&self.folder), |error| {
            cannot_write(&self.folder, error)
        });
        fs::create_dir_all(folder).map_err(failed)?;
        self.part(self.files).show()?;
        for name in names_in(folder).map_err(failed)? {
            if name.starts_with(&format!(".{PREFIX}")) {
                fs::remove_file(folder.join(name)).map_err(failed)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer()?.write(batch)
    }

    fn change_columns(&mut self, schema: &SchemaRef, _: &[usize]) {
        debug_assert!(self.writer.is_none(), "a save has ended the last file");
        self.to.schema = Arc::clone(schema);
    }

    fn prepare(&mut self, kind: SnapshotKind) -> Result<Box<dyn Prepared>> {
        // A result without rows still has columns.
        if kind == SnapshotKind::Final && self.files == 0 {
            self.writer()?;
        }
        let Some(writer) = self.writer.take() else {
            return Ok(Box::new(()));
        };
        writer.finish()?;
        let part = self.part(self.files + 1);
        self.bytes += fs::metadata(part.hidden())?.len();
        self.files += 1;
        Ok(Box::new(part))
    }

    fn written(&self) -> Written {
        Written::Folder {
            files: self.files,
            bytes: self.bytes,
            forgotten: self.forgotten,
        }
    }
}

/// One file of the folder.
struct Part {
    folder: String,
    name: String,
}

impl Part {
    fn new(folder: &str, number: u64, format: &str) -> Self {
        Self {
            folder: folder.to_owned(),
            name: part_name(number, format),
        }
    }

    fn shown(&self) -> PathBuf {
        Path::new(&self.folder).join(&self.name)
    }

    fn hidden(&self) -> PathBuf {
        Path::new(&self.folder).join(format!(".{}.tmp", self.name))
    }

    /// It does nothing if the file is shown already.
    fn show(&self) -> Result<()> {
        if self.hidden().exists() {
            fs::rename(self.hidden(), self.shown())
                .map_err(|error| cannot_write(&self.folder, error))?;
            sync_folder(self.folder.as_ref());
        }
        Ok(())
    }
}

impl Prepared for Part {
    fn sync(&self) -> Result<()> {
        let file = File::options().append(true).open(self.hidden());
        file.and_then(|file| file.sync_all())
            .map_err(|error| cannot_write(&self.folder, error))?;
        sync_folder(self.folder.as_ref());
        Ok(())
    }

    fn commit(self: Box<Self>, _: u64) -> Result<()> {
        self.show()
    }
}
