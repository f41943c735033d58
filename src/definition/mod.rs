//! A join tied to the columns and types of its two inputs.

pub(crate) mod join;
pub(crate) mod output_columns;
