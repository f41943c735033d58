//! Standard input and named pipes, which can be read only once, and may stay silent for long.
//!
//! A pipe that is not live is copied to a temporary file, and then read as any file is. A live one is read by a thread
//! of its own (`shared`), whose batches go to every scan of the query. A scan that lags keeps a `backlog`.

mod backlog;
pub(super) mod open;
mod shared;

mod text;
