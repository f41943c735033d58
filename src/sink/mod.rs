//! The one way out: a query's rows to a file, a folder, a terminal, S3 or a Kafka topic.
//!
//! ```text
//! batches ─▶ Sink::write ─ Sink::prepare ─▶ Prepared::sync ─ Prepared::commit
//!            ╰─ `format` encodes them        ╰─ durable        ╰─ readers see them
//! ```
//!
//! Every output has these two phases (`two_phase`). A plain run goes through them once, at its end, and a job with a
//! checkpoint at each save. `open` is the only dispatcher, so a new sink is its own file and one line there.

mod copy;
mod destination;
mod error;
mod file;
mod folder;
mod format;
mod growing_file;
#[cfg(feature = "kafka")]
mod kafka;
mod open;
mod stream;
#[cfg(test)]
mod tests;
mod two_phase;
mod upload;

pub(crate) use copy::{CopyStatement, register_formats};
pub(crate) use destination::{Destination, KafkaOutputs, Saves};
pub(crate) use error::{cannot_write, is_closed_pipe};
pub(crate) use file::{PendingFile, empty_file, folder_of, names_in, sync_folder};
pub(crate) use folder::{complete_commit, is_folder, part_name};
pub(crate) use format::cells::printable;
pub(crate) use format::formulas::{Escaping, Formulas};
pub(crate) use format::style::{Format, Style};
pub(crate) use open::{last_commit, open_sink};
pub(crate) use two_phase::{
    LastCommit, Prepared, Sink, SinkState, Supervisor, Written, commit_all,
};
