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
        "the columns have changed: the checkpoint's rows of {input} have no column '{column}' of type {data_type}"
    )]
    ColumnsChanged {
        input: String,
        column: String,
        data_type: DataType,
    },
    #[error(
        "the output topic is not what the checkpoint has written: it has the rows of save {topic}, but the folder \
         holds save {folder}"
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
