//! Results in every output format. A format only makes bytes; the destination does all the writing.

mod cells;
mod columnar;
mod copy;
mod delimited;
mod destination;
mod distinct_names;
mod format;
mod formulas;
mod json;
mod table;
#[cfg(feature = "kafka")]
mod topic;
#[cfg(feature = "kafka")]
mod transactions;
mod upload;
mod writer;

pub(crate) use cells::printable;
pub(crate) use copy::CopyStatement;
pub(crate) use destination::{
    Destination, Finished, cannot_write, empty_file, folder_of, is_closed_pipe,
};
pub(crate) use format::{Format, Style};
pub(crate) use formulas::{Escaping, Formulas};
#[cfg(feature = "kafka")]
pub(crate) use topic::TopicWriter;
#[cfg(feature = "kafka")]
pub(crate) use transactions::Transactions;
pub(crate) use writer::Writer;
