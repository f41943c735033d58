//! Arrow IPC, in its file form and as a stream.
//!
//! `frames` checks each length before Arrow's readers allocate for it, and is also used for a pipe.

pub(crate) mod frames;
pub(super) mod source;
