//! A join tied to the columns and types of its two inputs.
//!
//! It is built in two steps. `join` resolves the options' names to columns and lists the output. `typed` then adds what
//! follows from the types: the unit of time, the keys' common types and the schema. Mistakes in a join are found here,
//! before any row is read.

mod aggregation;
mod criteria;
mod input_roles;
mod join;
mod names;
mod option_exprs;
mod output_columns;
mod pair_expr;
mod scope;
mod timing;
mod typed;

pub(crate) use aggregation::{Aggregation, Call};
pub(crate) use criteria::Criteria;
pub(crate) use input_roles::{InputRoles, NamedColumn, SideColumn};
pub(crate) use join::{InputNames, JoinDefinition};
pub(crate) use names::{HIDDEN, ROW_NUMBER, UnknownColumn, find_column, is_hidden, shown_name};
pub(crate) use option_exprs::OptionExprs;
pub(crate) use output_columns::{Origin, OutputColumn};
pub(crate) use pair_expr::PairExpr;
pub(crate) use scope::Scope;
pub(crate) use typed::TypedJoin;
