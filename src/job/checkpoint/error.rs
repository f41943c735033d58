//! Every way in which a checkpoint's folder can stop a job. Each names the way on.
//!
//! An input or an output that has changed since the last run is not among these. Its source or its sink reports that
//! when it is opened.

use std::io;
use std::path::Path;

use arrow::datatypes::DataType;
use datafusion::common::DataFusionError;

use crate::error::typed;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CheckpointError {
    #[error("cannot use {0} for the checkpoint: {1}")]
    Unusable(String, io::Error),
    #[error("{0} holds {1}, and is no checkpoint: give a new or empty folder")]
    OtherFolder(String, String),
    #[error("another run is using the checkpoint {0}: wait for it, or stop it")]
    InUse(String),
    #[error(
        "the checkpoint {folder} has format version {format}, from a newer timejoin; this one reads version {known}, \
         so upgrade it"
    )]
    Newer {
        folder: String,
        format: u32,
        known: u32,
    },
    #[error(
        "the checkpoint {folder} is damaged, in {file}: {cause}; restore it from a copy, or start a new checkpoint"
    )]
    Damaged {
        folder: String,
        file: String,
        cause: String,
    },
    #[error(
        "cannot save the checkpoint {folder}: {cause}; the last one stands, so run again once that is mended"
    )]
    CannotSave { folder: String, cause: String },
    #[error(
        "the rows of {input} that are waiting cannot have column '{column}' as {data_type} ({cause}): read it as before, \
         or as text with `schema`"
    )]
    CannotConvert {
        input: String,
        column: String,
        data_type: DataType,
        cause: String,
    },
    #[error(
        "the join's times would now be {0}, but the job has joined {1}: read them as before, or start a new checkpoint"
    )]
    OtherTimes(&'static str, &'static str),
    #[error(
        "the job's times do not fit 64 bits with {0} decimal places: give them fewer, with `schema` and in the lengths"
    )]
    TimesTooFine(i32),
    #[error(
        "the join would now follow the days of {0}, but has followed those of {1}: give `window_zone` {1}"
    )]
    OtherWindowZone(String, String),
    #[error(
        "the output topic is not what the checkpoint has written: it has the rows of save {topic}, but the folder \
         holds save {folder}; restore the folder as it was at that save, or start a new checkpoint"
    )]
    OtherSave { topic: u64, folder: u64 },
    #[error(
        "the last run ended in the middle of a save, and the broker no longer knows whether it has those rows. If the \
         topic has them, rename next.json in the checkpoint's folder to checkpoint.json; if not, delete it"
    )]
    SaveInDoubt,
}

impl From<CheckpointError> for DataFusionError {
    fn from(error: CheckpointError) -> Self {
        typed(error, Self::Execution)
    }
}

pub(crate) const WRONG_CHECKSUM: &str = "it does not match its checksum";

pub(crate) fn damaged(folder: &Path, file: &str, cause: impl std::fmt::Display) -> DataFusionError {
    let folder = folder.display().to_string();
    let file = file.to_owned();
    let cause = cause.to_string();
    CheckpointError::Damaged {
        folder,
        file,
        cause,
    }
    .into()
}
