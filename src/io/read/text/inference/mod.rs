//! Schema inference: what every cell of a table shows, and the types that are decided from it.

mod as_numbers;
mod as_times;
mod column;
mod decimal_sign;
mod decision;
mod odd_cells;
mod schema;
mod tolerant;

pub(crate) use decision::Seen;
pub(crate) use schema::SchemaInference;
