//! What is done to a batch before the engine takes it.
//!
//! `prepare` adds each row's tick, its order and any reason that it cannot match, and `hashed_keys` adds the hash of
//! its key. `layout` says where each of those columns stands. All of it runs in the inputs' tasks.

pub(super) mod backwards;
pub(super) mod compared;
pub(super) mod exclusion;
pub(super) mod hashed_keys;
pub(super) mod layout;
pub(super) mod newest;
pub(super) mod prepare;
