//! What is done to a batch before the engine takes it.

pub(super) mod backwards;
pub(super) mod exclusion;
pub(super) mod hashed_keys;
pub(super) mod layout;
pub(super) mod prepare;
