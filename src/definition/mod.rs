//! A join tied to the columns and types of its two inputs.

mod condition;
mod input_roles;
mod join;
mod names;
mod output_columns;
mod typed;

pub(crate) use condition::Condition;
pub(crate) use input_roles::{InputRoles, NamedColumn, SideColumn};
pub(crate) use join::{InputNames, JoinDefinition};
pub(crate) use names::{HIDDEN, ROW_NUMBER, find_column, is_hidden, shown_name};
pub(crate) use output_columns::{Origin, OutputColumn};
pub(crate) use typed::TypedJoin;
