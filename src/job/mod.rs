//! A job: inputs, a query and outputs, and running it.
//!
//! A [`Job`](definition::Job) is plain data, which the command fills in from its flags, and a program with the
//! `builder`. Running one takes the same steps whatever it is:
//!
//! ```text
//! check the outputs ─ open the inputs ─ plan ─ open the outputs ─ execute ─ commit ─ summary
//! ╰─ run ───────────╯ ╰─ query ──────────────╯ ╰─ results ───────────────────────────────────╯
//! ```
//!
//! A query of one time join can be resumed. `resume` then opens the inputs and outputs where the last run stopped, and
//! plans anew when types widen, and a coordinator commits at each save of the `checkpoint`.
//!
//! Nothing here prints. Whatever a person should hear goes to the front end's [`Observer`](observer::Observer).

mod builder;
mod checkpoint;
mod definition;
mod execution;
mod header;
mod inputs;
mod late;
mod metrics;
mod named;
mod observer;
mod query;
mod results;
mod resume;
mod run;
mod session;
mod stall;
mod strays;
mod summary;
#[cfg(test)]
mod tests;

pub use definition::{Job, JobInput};
pub(crate) use definition::{JoinQuery, Limits, Query, Script, ScriptTable, Shape};
pub(crate) use inputs::OpenInputs;
pub use named::dates_in;
pub(crate) use observer::{Level, Observer};
pub(crate) use query::first_edition::MustBeRespelled;
pub(crate) use query::inspect::inspect;
pub(crate) use query::named_tables::NamedTables;
pub(crate) use query::open_join::OpenJoin;
pub(crate) use query::script::InStatement;
pub(crate) use query::shaping::Shaping;
pub(crate) use results::check_has_end;
pub(crate) use run::Run;
pub(crate) use session::runtime_within;
pub(crate) use strays::warn_of_strays;
pub use summary::JobSummary;
pub(crate) use summary::{JoinSummary, Summary};
