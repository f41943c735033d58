//! What a user can say about how an input is read.
//!
//! Whatever these options leave open is found from the data, and told as a guess. `read_options` lists each of them
//! once, for Rust, the flags and Python, and `named` sets them from text. `roles` is what the joins add, since the reading of a column of text depends
//! on its part in them.

pub(super) mod named;
pub(super) mod read_options;
pub(super) mod roles;
pub(super) mod values;
