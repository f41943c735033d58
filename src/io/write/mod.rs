//! Results in every output format. A format only makes bytes; the destination does all the writing.

mod cells;
mod columnar;
mod delimited;
mod destination;
mod distinct_names;
mod format;
mod json;
mod table;
#[cfg(feature = "kafka")]
mod topic;
#[cfg(feature = "kafka")]
mod transactions;
mod upload;
mod writer;

pub(crate) use cells::printable;
pub(crate) use columnar::parquet_time_type;
pub(crate) use destination::{Destination, Finished, cannot_write, folder_of, is_closed_pipe};
pub(crate) use distinct_names::distinct_names;
pub(crate) use format::{Format, Style};
#[cfg(feature = "kafka")]
pub(crate) use topic::TopicWriter;
#[cfg(feature = "kafka")]
pub(crate) use transactions::Transactions;
pub(crate) use writer::Writer;
