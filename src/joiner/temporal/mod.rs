//! The temporal join: each row of A takes one version of B.

mod backward;
mod lookahead;
mod versions;

pub(super) use backward::Backward;
pub(super) use lookahead::{Lookahead, Search};
