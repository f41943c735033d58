//! The options that apply to a table after its rows are read.
//!
//! Text gets its zone, and its dates joined with times of day, while its cells are converted. A table that has types
//! of its own gets them here, as a view over it. `newest_first` is the same for both.

mod placed_in_order;
pub(super) mod reversed;
pub(super) mod typed_times;
