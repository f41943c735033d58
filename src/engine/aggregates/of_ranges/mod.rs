//! The ways to compute a call over windows that do not slide.
//!
//! `sizes` is `count(*)`, which the rule already knows. `by_end` keeps a summary for each node of the rule's tries, so
//! that a window costs the logarithm of its rows. `pair_by_pair` is for an argument that reads the overlap.

mod by_end;
mod pair_by_pair;
mod sizes;

pub(super) use by_end::ByEnd;
pub(super) use pair_by_pair::PairByPair;
pub(super) use sizes::Sizes;
