//! Infers a [`ReadSchema`](super::read_schema::ReadSchema) from rows of cells.
//!
//! `inference` passes over the rows. For each `column` it follows every way of reading the cells, `as_numbers` and
//! `as_times`, until a cell refutes that way. So memory does not grow with the rows, and their order does not matter.
//! `decision` then makes the table's schema. Its `column_decision` picks each type, from what is left and from the
//! column's part in the joins.

mod as_numbers;
mod as_times;
mod column;
mod column_decision;
mod decimal_sign;
pub(crate) mod decision;
pub(crate) mod inference;
mod odd_cells;
mod tolerant;
mod widening;
