//! Every way in which writing can fail. What only S3 or Kafka can do wrong is beside their clients.
//!
//! Each names the output as the user gave it. A closed pipe is no failure of the run, and front ends test for it with
//! [`is_closed_pipe`].

use std::io::{self, ErrorKind};

use datafusion::common::DataFusionError;

use crate::error::typed;
use crate::source::Change;

#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error("cannot write {0}: {1}")]
    Unwritable(String, io::Error),
    #[error(
        "the output {0} is not what the checkpoint has written: {1}; put it back, or move what is left of it away \
         and give `accept_gap` once, to write just the rows that are still to come"
    )]
    NotAsWritten(String, Change),
    #[error(
        "PARTITIONED BY has no folder for the NULL in '{0}': give those rows a value with coalesce, or leave them out"
    )]
    NullPartition(String),
    #[error(
        "a sheet holds {0} {1}, and the result has more: write it as CSV or Parquet, or keep only the {1} to look at"
    )]
    TooMuchForASheet(usize, &'static str),
    #[error(
        "a workbook's cell holds 32767 characters, and '{1}' has more in row {0} of the result: write it as CSV or \
         Parquet, or leave that column out"
    )]
    TooLongForACell(u32, String),
    #[error("cannot make the workbook: {0}")]
    Workbook(rust_xlsxwriter::XlsxError),
}

impl From<WriteError> for DataFusionError {
    fn from(error: WriteError) -> Self {
        typed(error, Self::Execution)
    }
}

/// A closed pipe stays a plain error of the system, for [`is_closed_pipe`].
pub(crate) fn cannot_write(name: &str, error: io::Error) -> DataFusionError {
    match error.kind() {
        ErrorKind::BrokenPipe => DataFusionError::IoError(error),
        _ => WriteError::Unwritable(name.to_owned(), error).into(),
    }
}

/// The reader of standard output has seen enough, as `head` does.
pub(crate) fn is_closed_pipe(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::IoError(error) if error.kind() == ErrorKind::BrokenPipe)
}
