//! Checkpoints, by which a job's runs together write exactly the rows of one run over all the data.
//!
//! A checkpoint is three things that agree with each other: the position of each input, the rows that the join holds,
//! and the state of each output. It stores rows and plain values, and none of the engine's structures.
//!
//! A run opens the `store`, which checks the job's `meaning` against the last save. `restore` gives the join what it goes
//! on from. The `coordinator` then takes the join's snapshots and saves each. `format`, `rows_file` and `folder` are what
//! is on the disk, which `docs/checkpoints.md` states, and `migration` reads what older releases have left there.

pub(super) mod bad_rows;
pub(super) mod coordinator;
mod crash;
pub(super) mod description;
mod error;
pub(super) mod folder;
pub(super) mod format;
pub(super) mod meaning;
pub(super) mod migration;
mod restore;
mod rows_file;
pub(super) mod store;
