//! The rules for values: nobody chose the types that a file was read with, so no result may depend on them.
//!
//! They rewrite an expression from its leaves up, before DataFusion puts in its own casts. The options of a
//! join go through [`ValueRules::apply`], and the statements of our own sessions through [`ExactValues`].
//!
//! | File | Rule |
//! |---|---|
//! | `terms`, `arithmetic` | `/` divides, and nothing wraps |
//! | `totals`, `empty_sum` | the same for `sum`, `avg` and `median` |
//! | `comparisons` | a float is compared as its shortest text |
//! | `groups` | a `/` of whole numbers makes no groups |
//! | `order` | nothing is ordered as text by accident |
//! | `times`, `calendar` | one zone holds for the whole run |
//!
//! A rewritten expression comes through a second time with the same meaning, as a view's does in each query.

mod arithmetic;
mod calendar;
mod comparisons;
mod empty_sum;
mod groups;
mod operands;
mod order;
mod plan;
mod rules;
mod terms;
mod times;
mod totals;

pub(crate) use arithmetic::{WholeQuotient, as_whole_sum};
pub(crate) use empty_sum::SumOfAnyType;
pub(crate) use groups::{check_group, check_key};
pub(crate) use order::{OddText, odd_cell_in, order_key};
pub(crate) use plan::ExactValues;
pub(crate) use rules::ValueRules;
pub(crate) use terms::is_whole;
