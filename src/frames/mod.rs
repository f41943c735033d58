//! Joins frames whose columns stay with their owner, for the Python package.
//!
//! The owner hands over the names of all columns, and the values of just those that are compared. It gets
//! back the positions of the rows, and what the join computes. No session is built, and no plan optimized.

mod as_of;
mod chunks;
mod input;
mod join;
mod positions;
mod row_order;
#[cfg(test)]
mod tests;

use datafusion::common::Result;

use crate::definition::InputRoles;
use crate::spec::{JoinKind, JoinOptions, PerSide, Side};

pub use chunks::taken_in_chunks;
pub use input::Frame;
pub(crate) use input::{BATCH_ROWS, POSITION};
pub use join::{Joined, LatePositions, Source};
pub(crate) use join::{Settings, join};
pub use positions::Positions;

/// The places among `names` of the columns that the join compares, in rising order. `others` are those of the
/// other side, as far as they are known.
///
/// # Errors
///
/// If the options do not make a join, or name a column that is not there.
pub(crate) fn compared_columns(
    kind: JoinKind,
    options: &JoinOptions,
    side: Side,
    names: &[&str],
    others: &[&str],
) -> Result<Vec<usize>> {
    let mut both = PerSide::both(others);
    both[side] = names;
    let spec = options.validate(kind)?;
    let input = InputRoles::resolve(side, side.to_string(), options, &spec, both)?;
    let mut places: Vec<_> = input.roles().map(|role| role.column).collect();
    places.sort_unstable();
    places.dedup();
    Ok(places)
}
