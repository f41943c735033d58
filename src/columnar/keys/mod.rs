//! Join keys: their common type, their hashes and their ids.
//!
//! A key column goes through them in that order. `part` casts and cleans it, `hasher` hashes it in the input's own
//! task, and `ids` turns it into the small number that the rules see. Keys are always compared in full, so a collision
//! of hashes never makes a pair.

pub(super) mod bits;
pub(super) mod cache;
pub(super) mod common_type;
pub(super) mod hasher;
pub(super) mod ids;
pub(super) mod part;
pub(super) mod text;
