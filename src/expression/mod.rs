//! SQL expressions, and the checks and corrections that they get wherever they stand.
//!
//! An option's text is parsed (`parse`), its names are resolved (`mentions`), the rules for values rewrite it
//! (`values`), and it is compiled (`compile`). Whole statements get the same corrections. `udf` has the functions that
//! the rewriting calls.

mod compile;
mod depth;
mod duration_parts;
mod functions;
mod mentions;
mod own_calls;
mod parse;
mod precedence;
mod udf;
mod values;

#[cfg(feature = "io")]
pub(crate) use compile::coerced_type;
pub(crate) use compile::{analyzed, check_is_plain, compile, compile_call};
pub(crate) use depth::check_depth;
pub(crate) use duration_parts::ExactDurationParts;
pub(crate) use functions::Functions;
pub(crate) use mentions::{Mention, mentions_of, rename_columns};
pub(crate) use own_calls::{TICK, plan_item};
pub(crate) use parse::{parse_items, parse_one};
pub(crate) use precedence::lift_looser_operator;
#[cfg(feature = "cluster")]
pub(crate) use udf::WholeSum;
pub(crate) use udf::{OfWindows, Ordinal, Udf};
pub(crate) use values::{
    ExactValues, OddText, SumOfAnyType, ValueRules, WholeQuotient, as_whole_sum, check_group,
    check_key, is_whole, odd_cell_in, order_key,
};
