//! The aggregating join.

pub mod basics;
mod limits;
mod values;
pub mod windows;
