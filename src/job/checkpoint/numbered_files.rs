//! An output that is a folder. Each save adds one whole file, which is hidden until the checkpoint counts it.

use std::fs::{self, File};
use std::path::PathBuf;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_err, plan_err};

use super::folder::{names_in, sync_folder};
use crate::sink::destination::{Destination, cannot_write};
use crate::sink::format::style::{Format, Style};
use crate::sink::format::writer::Writer;

const PREFIX: &str = "part-";

#[derive(Clone)]
pub(crate) struct NumberedFiles {
    name: String,
    format: Format,
    /// They are numbered from 1.
    pub files: u64,
    pub bytes: u64,
}

impl NumberedFiles {
    pub fn new(name: &str, format: Format, files: u64, bytes: u64) -> Self {
        Self {
            name: name.to_owned(),
            format,
            files,
            bytes,
        }
    }

    /// It changes nothing. `earlier` has the count of files, and their bytes.
    pub fn check(name: &str, format: Format, earlier: Option<(u64, u64)>) -> Result<Self> {
        let (files, bytes) = earlier.unwrap_or_default();
        let folder = Self::new(name, format, files, bytes);
        let not_as_written = |how: String| {
            exec_err!(
                "the output {name} is not what the checkpoint has written: {how}; put it back, or start a new checkpoint"
            )
        };

        let mut found_bytes = 0;
        for number in 1..=files {
            let mut found = fs::metadata(folder.path(number));
            if number == files {
                found = found.or_else(|_| fs::metadata(folder.hidden_path(number)));
            }
            match found {
                Ok(found) => found_bytes += found.len(),
                Err(_) => {
                    return not_as_written(format!("{} is missing", folder.file_name(number)));
                }
            }
        }
        if found_bytes != bytes {
            return not_as_written(format!(
                "its files have {found_bytes} bytes, where they had {bytes}"
            ));
        }
        let names = names_in(name.as_ref()).unwrap_or_default();
        match names.iter().filter(|name| name.starts_with(PREFIX)).count() as u64 {
            count if count <= files => Ok(folder),
            _ if earlier.is_some() => not_as_written("it has more files".into()),
            _ => plan_err!(
                "{name} holds numbered files already, and the checkpoint is new: give an empty folder"
            ),
        }
    }

    fn file_name(&self, number: u64) -> String {
        format!("{PREFIX}{number:08}.{}", self.format.name())
    }

    fn path(&self, number: u64) -> PathBuf {
        PathBuf::from(&self.name).join(self.file_name(number))
    }

    fn hidden_path(&self, number: u64) -> PathBuf {
        PathBuf::from(&self.name).join(format!(".{}.tmp", self.file_name(number)))
    }

    /// Shows the file that the checkpoint counts, and removes those that it does not.
    pub fn cut_back(&self) -> Result<()> {
        let failed = |error| cannot_write(&self.name, error);
        fs::create_dir_all(&self.name).map_err(failed)?;
        self.publish()?;
        for name in names_in(self.name.as_ref()).map_err(failed)? {
            if name.starts_with(&format!(".{PREFIX}")) {
                fs::remove_file(PathBuf::from(&self.name).join(name)).map_err(failed)?;
            }
        }
        Ok(())
    }

    pub fn writer(&self, schema: &SchemaRef, style: Style) -> Result<Writer> {
        let name = self.path(self.files + 1).display().to_string();
        let file = File::create(self.hidden_path(self.files + 1))
            .map_err(|error| cannot_write(&name, error))?;
        Writer::new(
            Destination::of_file(&name, file)?,
            schema,
            Style {
                live: false,
                ..style
            },
        )
    }

    /// Once the writer has finished. Returns the file, which is still to be synced.
    pub fn seal(&mut self) -> Result<File> {
        let file = File::options()
            .append(true)
            .open(self.hidden_path(self.files + 1))?;
        (self.files, self.bytes) = (self.files + 1, self.bytes + file.metadata()?.len());
        Ok(file)
    }

    pub fn sync(&self) {
        sync_folder(self.name.as_ref());
    }

    pub fn publish(&self) -> Result<()> {
        if self.hidden_path(self.files).exists() {
            fs::rename(self.hidden_path(self.files), self.path(self.files))
                .map_err(|error| cannot_write(&self.name, error))?;
            self.sync();
        }
        Ok(())
    }
}
