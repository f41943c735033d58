//! Calls for which a row of B has another value in each window, or is only in some.
//!
//! That is so under a condition, and for an argument that reads the overlap or a column of A. No summary can then serve
//! two windows. `pairs` lists the candidates of a batch of windows, as a round of their own, so the cost follows their
//! number. `pair_by_pair` folds them.

mod pair_by_pair;
mod pairs;

pub(super) use pair_by_pair::PairByPair;
pub(super) use pairs::Pairs;
