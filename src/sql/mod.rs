//! Table functions and standard join syntax, turned into the logical node.

mod any_case;
mod as_of;
mod as_of_syntax;
mod functions;
mod statement;

pub(crate) use as_of::{AsOfPlanner, ResolveAsOf};
pub(crate) use functions::FunctionPlanner;
pub use statement::sql;
#[cfg(feature = "cli")]
pub(crate) use {functions::join_kind, statement::SqlText};
