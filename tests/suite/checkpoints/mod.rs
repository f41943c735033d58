//! Jobs that pause, crash and go on.

mod changes;
mod crashes;
mod dead_ends;
mod files;
mod following;
pub mod growing_logs;
mod life;
mod queries;
mod refusals;
mod resuming;
mod rotation;
pub mod stored;
