//! Jobs that pause, crash and go on.

mod crashes;
pub mod growing_logs;
mod refusals;
mod resuming;
mod stored;
