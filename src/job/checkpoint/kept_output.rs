//! An output that holds every row once, since a checkpoint says how much of it counts.

use std::fs::File;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::format::{SavedOutput, Written};
use super::numbered_files::NumberedFiles;
use super::text_file::TextFile;
use crate::sink::destination::{Destination, cannot_write};
use crate::sink::format::style::{Format, Style};
use crate::sink::format::writer::Writer;
#[cfg(feature = "kafka")]
use crate::sink::kafka::topic::TopicWriter;
#[cfg(feature = "kafka")]
use crate::sink::kafka::transactions::Transactions;

/// Where the user wants the rows.
pub(crate) enum Target<'a> {
    StandardOutput,
    Path(&'a str),
    #[cfg(feature = "kafka")]
    Topic(Box<TopicWriter>, Box<Transactions>),
}

impl Target<'_> {
    pub fn is_folder(path: &str) -> bool {
        path.ends_with(std::path::is_separator) || Path::new(path).is_dir()
    }
}

enum Sink {
    StandardOutput,
    File(TextFile),
    Folder(NumberedFiles),
    #[cfg(feature = "kafka")]
    Topic(Box<TopicWriter>, Box<Transactions>),
}

pub(crate) struct KeptOutput {
    sink: Sink,
    schema: SchemaRef,
    style: Style,
    /// For the rows since the last save.
    writer: Option<Writer>,
}

/// The output as it was at a snapshot.
pub(crate) struct Sealed {
    pub saved: SavedOutput,
    unsynced: Option<File>,
    folder: Option<NumberedFiles>,
}

impl KeptOutput {
    /// It changes nothing. `flag` names it in messages.
    pub fn check(
        flag: &str,
        target: Target,
        schema: SchemaRef,
        style: Style,
        earlier: Option<&SavedOutput>,
    ) -> Result<Self> {
        let is_text = matches!(style.format, Format::Csv | Format::Tsv | Format::Jsonl);
        let sink = match (target, earlier.map(|earlier| &earlier.written)) {
            (Target::Path(path), earlier @ (None | Some(Written::Folder { .. })))
                if Target::is_folder(path) =>
            {
                let earlier = earlier.and_then(|earlier| match earlier {
                    Written::Folder { files, bytes } => Some((*files, *bytes)),
                    _ => None,
                });
                Sink::Folder(NumberedFiles::check(path, style.format, earlier)?)
            }
            (Target::StandardOutput, None | Some(Written::StandardOutput))
                if is_text || style.format == Format::Table =>
            {
                Sink::StandardOutput
            }
            (Target::Path(_) | Target::StandardOutput, None) if !is_text => {
                return plan_err!(
                    "{} cannot grow from run to run: with `checkpoint`, give {flag} a folder, such as out/",
                    style.format.name()
                );
            }
            (Target::Path(path), None) => Sink::File(TextFile::check(path, None, style.force)?),
            (Target::Path(path), Some(Written::File(known))) if !Target::is_folder(path) => {
                Sink::File(TextFile::check(path, Some(known), style.force)?)
            }
            #[cfg(feature = "kafka")]
            (Target::Topic(writer, transactions), None | Some(Written::Topic { .. })) => {
                Sink::Topic(writer, transactions)
            }
            _ => {
                return plan_err!(
                    "{flag} has changed: the checkpoint has written to another kind of output"
                );
            }
        };
        if let Some(SavedOutput { format, .. }) =
            earlier.filter(|earlier| earlier.format != style.format.name())
        {
            return plan_err!(
                "the format of {flag} has changed: the checkpoint has written {format}"
            );
        }
        Ok(Self {
            sink,
            schema,
            style,
            writer: None,
        })
    }

    /// Undoes what was written after the checkpoint.
    pub(crate) fn start(&mut self) -> Result<()> {
        match &self.sink {
            Sink::StandardOutput => self.open_writer(),
            Sink::File(file) => {
                let is_new = file.known.bytes == 0;
                file.cut_back()?;
                if is_new { self.open_writer() } else { Ok(()) }
            }
            Sink::Folder(folder) => folder.cut_back(),
            #[cfg(feature = "kafka")]
            Sink::Topic(writer, transactions) => transactions.begin(writer),
        }
    }

    fn open_writer(&mut self) -> Result<()> {
        self.writer = Some(match &self.sink {
            Sink::File(file) => file.writer(&self.schema, self.style.clone())?,
            Sink::Folder(folder) => folder.writer(&self.schema, self.style.clone())?,
            _ => Writer::new(
                Destination::standard_output(),
                &self.schema,
                Style {
                    live: true,
                    ..self.style.clone()
                },
            )?,
        });
        Ok(())
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        #[cfg(feature = "kafka")]
        if let Sink::Topic(writer, _) = &mut self.sink {
            return writer.write(batch);
        }
        if self.writer.is_none() {
            self.open_writer()?;
        }
        self.writer
            .iter_mut()
            .try_for_each(|writer| writer.write(batch))
    }

    pub fn saved(&self) -> SavedOutput {
        let written = match &self.sink {
            Sink::StandardOutput => Written::StandardOutput,
            Sink::File(file) => Written::File(file.known.clone()),
            Sink::Folder(folder) => Written::Folder {
                files: folder.files,
                bytes: folder.bytes,
            },
            #[cfg(feature = "kafka")]
            Sink::Topic(_, transactions) => Written::Topic {
                name: transactions.topic.clone(),
                transactional_id: transactions.id.clone(),
            },
        };
        SavedOutput {
            format: self.style.format.name().to_owned(),
            written,
        }
    }

    /// Ends the rows that the next checkpoint counts.
    pub(crate) fn seal(&mut self, is_finished: bool) -> Result<Sealed> {
        // A result without rows still has columns.
        if is_finished
            && self.writer.is_none()
            && matches!(&self.sink, Sink::Folder(folder) if folder.files == 0)
        {
            self.open_writer()?;
        }
        let is_stream = matches!(self.sink, Sink::StandardOutput);
        let has_rows = self
            .writer
            .take_if(|_| !is_stream)
            .map(Writer::finish)
            .transpose()?
            .is_some();
        let (unsynced, folder) = match &mut self.sink {
            Sink::File(file) if has_rows => (Some(file.seal()?), None),
            Sink::Folder(folder) if has_rows => (Some(folder.seal()?), Some(folder.clone())),
            _ => (None, None),
        };
        Ok(Sealed {
            saved: self.saved(),
            unsynced,
            folder,
        })
    }

    /// Whether its rows count only once they are committed. No further row can be written until then.
    pub(crate) fn commits(&self) -> bool {
        matches!(self.saved().written, Written::Topic { .. })
    }

    #[cfg_attr(not(feature = "kafka"), expect(unused_variables))]
    pub(crate) fn commit(&self, checkpoint: u64) -> Result<()> {
        #[cfg(feature = "kafka")]
        if let Sink::Topic(writer, transactions) = &self.sink {
            transactions.commit(writer, checkpoint)?;
            transactions.begin(writer)?;
        }
        Ok(())
    }

    pub(crate) fn end(self) -> Result<()> {
        self.writer
            .map_or(Ok(()), |writer| writer.finish().map(drop))
    }
}

impl Sealed {
    pub fn sync(&self) -> Result<()> {
        self.unsynced
            .iter()
            .try_for_each(File::sync_all)
            .map_err(|error| cannot_write("the output", error))?;
        self.folder.iter().for_each(NumberedFiles::sync);
        Ok(())
    }

    /// Once the checkpoint counts it.
    pub fn publish(&self) -> Result<()> {
        self.folder.iter().try_for_each(NumberedFiles::publish)
    }
}
