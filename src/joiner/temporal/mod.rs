//! The temporal join: each row of A takes one version of B.
//!
//! This is the as-of join. Looking `backward`, a row is answered as it comes, from the table of `versions`. Looking
//! forward or for the nearest, it must wait for B, which is `lookahead`. A row with horizons, or one that is
//! interpolated, takes several versions: `lookups` finds those in each key's `history`, and
//! `cursors` is a quicker way for the most common case.

mod backward;
mod cursors;
mod history;
mod lookahead;
mod lookup;
mod lookups;
mod parked;
mod versions;

pub(super) use backward::Backward;
pub(super) use cursors::{Cursors, MOST_CURSORS};
pub(super) use lookahead::{Lookahead, Search};
pub(super) use lookup::Lookup;
pub(crate) use lookups::Horizons;
pub(super) use lookups::Lookups;
