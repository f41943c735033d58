//! The window join's policy `optimal`: the most pairs, and among those the best.
//!
//! Where only times count, `chains` finds it in one pass over each key's rows. A condition, a rank or a capacity makes it
//! an assignment problem. `groups` then collects the rows that candidates connect, `costs` turns all aims into one number
//! for each pair, and `paths` finds the cheapest matching of each group.

mod chains;
mod costs;
mod group;
mod groups;
mod moves;
mod paths;
mod wide;

pub(super) use chains::Chains;
pub(super) use groups::Groups;
