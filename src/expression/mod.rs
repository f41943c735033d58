//! SQL expressions, and the checks and corrections that they get wherever they stand.

mod depth;
mod duration_parts;
mod precedence;

pub(crate) use depth::check_depth;
pub(crate) use duration_parts::ExactDurationParts;
pub(crate) use precedence::lift_looser_operator;
