//! Table functions and standard join syntax, turned into the logical node.
//!
//! `functions` plans `window_join(…)` and its siblings, which work in any session that is set up. The as-of syntax
//! needs help before parsing, so it goes through `statement`. Both end in the nodes that `plan` builds.

mod any_case;
mod as_of;
mod as_of_marker;
mod as_of_syntax;
mod catalog;
mod exact_values;
mod functions;
mod joins;
mod misparsed;
#[cfg(feature = "io")]
mod over_table;
mod statement;
#[cfg(all(test, feature = "io"))]
mod tests;
mod using;

pub(crate) use as_of_marker::ResolveAsOf;
pub(crate) use catalog::TableNamed;
pub(crate) use functions::FunctionPlanner;
pub(crate) use joins::JoinPlanner;
pub use statement::sql;
#[cfg(feature = "io")]
pub(crate) use {
    functions::{join_kind, named_argument},
    over_table::{for_each_name, plan_over},
    statement::{SqlText, parse_expression},
};
