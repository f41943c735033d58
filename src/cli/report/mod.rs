//! What the command says on standard error: progress, notes, the summary and errors.
//!
//! The library reports facts as plain data and typed errors, and names options as SQL does. These modules put the facts
//! into words, and spell the options as flags. Standard output is left to the result.

pub(super) mod console;
pub(super) mod failure;
pub(super) mod progress;
pub(super) mod spelling;
pub(super) mod stderr;
pub(super) mod summary;
