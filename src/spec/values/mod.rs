//! The values that options take.

pub(super) mod choices;
pub(super) mod problem;
pub(super) mod size;
pub(super) mod span;
