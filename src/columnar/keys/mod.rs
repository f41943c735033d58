//! Join keys: their common type, their hashes and their ids.

pub(super) mod bits;
pub(super) mod cache;
pub(super) mod common_type;
pub(super) mod hasher;
pub(super) mod ids;
pub(super) mod part;
pub(super) mod text;
