//! From a checkpoint's folder to the state that a join goes on from.

use std::io::Read;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_err};

use super::folder::Folder;
use super::format::{Checkpoint, SavedInput, SavedOutput, Written};
use super::numbered_files::NumberedFiles;
use super::rows_file::{read_pending, read_waiting};
use crate::columnar::Position;
use crate::exec::{Earlier, SavedStream, StreamState, WaitingBatches};
use crate::sink::format::style::Format;
use crate::source::Sample;
use crate::spec::PerSide;

/// The checkpoint that counts, with its files checked.
///
/// A topic's commit cannot be one step with the rename of a file. So `committed` asks its broker for
/// the number of the last checkpoint whose rows it has. For any other output it gives `None`.
pub(crate) fn settled_checkpoint(
    folder: &Folder,
    committed: impl FnOnce(&Checkpoint) -> Result<Option<Option<u64>>>,
) -> Result<Option<Checkpoint>> {
    let Some(mut checkpoint) = folder.current()? else {
        return Ok(None);
    };
    match (committed(&checkpoint)?, folder.next()) {
        (Some(Some(number)), Some(next)) if number == next.number => {
            folder.promote_next()?;
            checkpoint = next;
        }
        (Some(Some(number)), _) if number != checkpoint.number => {
            return exec_err!(
                "the output topic is not what the checkpoint has written: it has the rows of save {number}, but the \
                 folder holds save {}",
                checkpoint.number
            );
        }
        (Some(None), Some(_)) if checkpoint.number > 0 => {
            return exec_err!(
                "the last run ended in the middle of a save, and the broker no longer knows whether it has those rows. \
                 If the topic has them, rename next.json in the checkpoint's folder to checkpoint.json; if not, delete it"
            );
        }
        _ => {}
    }
    checkpoint.files().try_for_each(|file| folder.check(file))?;
    Ok(Some(checkpoint))
}

pub(crate) fn read_sample(folder: &Folder, input: &SavedInput) -> Result<Option<Sample>> {
    let Some((file, about)) = &input.sample else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    folder
        .open(file)?
        .read_to_end(&mut bytes)
        .map_err(|error| folder.damaged(file, error))?;
    Ok(Some(Sample {
        bytes,
        about: about.clone(),
    }))
}

/// `schemas` are those of the join's inputs. `None` if no row has been read yet.
pub(crate) fn earlier(
    folder: &Folder,
    checkpoint: &Checkpoint,
    schemas: &PerSide<SchemaRef>,
) -> Result<Option<Earlier>> {
    let Some((order, tie)) = checkpoint.clock else {
        return Ok(None);
    };
    let streams = PerSide::try_from_fn(|side| -> Result<_> {
        let input = &checkpoint.inputs[side];
        let streams = input.streams.iter().map(|saved| SavedStream {
            state: StreamState {
                rows: saved.rows,
                newest: saved.newest,
                has_ended: saved.has_ended,
            },
            pending: Vec::new(),
        });
        let mut streams = Vec::from_iter(streams);
        if let Some(pending) = &input.pending {
            read_pending(
                folder.open(&pending.file)?,
                &schemas[side],
                &input.location,
                &mut streams,
            )?;
        }
        Ok(streams)
    })?;
    let waiting = PerSide::try_from_fn(|side| -> Result<WaitingBatches> {
        let input = &checkpoint.inputs[side];
        match &input.waiting {
            Some(waiting) => {
                read_waiting(folder.open(&waiting.file)?, &schemas[side], &input.location)
            }
            None => Ok(Box::new(std::iter::empty())),
        }
    })?;
    Ok(Some(Earlier {
        clock: Position { order, tie },
        streams,
        waiting,
    }))
}

/// Ends a last save that a crash has cut off. `paths` are those of the output and of the late rows.
pub(crate) fn publish_finished(
    folder: &Folder,
    checkpoint: &Checkpoint,
    paths: [Option<&str>; 2],
) -> Result<()> {
    for (saved, path) in [Some(&checkpoint.output), checkpoint.late.as_ref()]
        .into_iter()
        .zip(paths)
    {
        if let (
            Some(SavedOutput {
                format,
                written: Written::Folder { files, bytes },
            }),
            Some(path),
        ) = (saved, path)
            && let Some(format) = Format::named(format)
        {
            NumberedFiles::new(path, format, *files, *bytes).publish()?;
        }
    }
    folder.remove_all_but(checkpoint)
}
