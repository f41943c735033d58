//! An output that is one text file. It grows, and is cut back to the length that the checkpoint counts.

use std::fs::{self, File};
use std::path::Path;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_err, plan_err};

use super::folder::sync_folder;
use crate::sink::destination::{Destination, cannot_write, folder_of};
use crate::sink::format::style::Style;
use crate::sink::format::writer::Writer;
use crate::source::{Change, KnownFile};

pub(crate) struct TextFile {
    name: String,
    /// As the checkpoint has it.
    pub known: KnownFile,
}

impl TextFile {
    /// It changes nothing.
    pub fn check(name: &str, earlier: Option<&KnownFile>, force: bool) -> Result<Self> {
        let existing = fs::metadata(name).ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return plan_err!(
                "{name} is no plain file, so `checkpoint` could not cut it back: write to standard output"
            );
        }
        let known = match earlier {
            Some(known) if known.bytes > 0 => {
                let difference = match existing {
                    None => Some(Change::Missing),
                    Some(_) => known
                        .difference_from(Path::new(name))
                        .map_err(|error| cannot_write(name, error))?,
                };
                if let Some(how) = difference {
                    return exec_err!(
                        "the output {name} is not what the checkpoint has written: {how}; put it back, or start a new checkpoint"
                    );
                }
                known.clone()
            }
            // What it holds is from a run that never came to save.
            Some(known) if known.name == name => known.clone(),
            _ if !force && existing.is_some_and(|found| found.len() > 0) => {
                return plan_err!(
                    "{name} exists, and the checkpoint is new: give `force` to overwrite it"
                );
            }
            _ => KnownFile {
                name: name.to_owned(),
                bytes: 0,
                checksum: 0,
            },
        };
        Ok(Self {
            name: name.to_owned(),
            known,
        })
    }

    fn open(&self) -> Result<File> {
        File::options()
            .create(true)
            .append(true)
            .open(&self.name)
            .map_err(|error| cannot_write(&self.name, error))
    }

    pub fn cut_back(&self) -> Result<()> {
        let file = self.open()?;
        if file.metadata()?.len() > self.known.bytes {
            file.set_len(self.known.bytes)
                .map_err(|error| cannot_write(&self.name, error))?;
        }
        sync_folder(folder_of(Path::new(&self.name)));
        Ok(())
    }

    /// For the rows up to the next save. With compression, they are a whole frame.
    pub fn writer(&self, schema: &SchemaRef, style: Style) -> Result<Writer> {
        let style = Style {
            continues: self.known.bytes > 0,
            ..style
        };
        Writer::new(
            Destination::of_file(&self.name, self.open()?)?,
            schema,
            style,
        )
    }

    /// Once the writer has finished. Returns the file, which is still to be synced.
    pub fn seal(&mut self) -> Result<File> {
        let (file, path) = (self.open()?, Path::new(&self.name));
        self.known = KnownFile::by_its_ends(&self.name, path, file.metadata()?.len())
            .map_err(|error| cannot_write(&self.name, error))?;
        Ok(file)
    }
}
