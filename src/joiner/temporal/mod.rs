//! The temporal join: each row of A takes one version of B.
//!
//! This is the as-of join. Looking `backward`, a row is answered as it comes, from the table of `versions`. Looking
//! forward or for the nearest, it must wait for B, which is `lookahead`.

mod backward;
mod lookahead;
mod versions;

pub(super) use backward::Backward;
pub(super) use lookahead::{Lookahead, Search};
