//! A job: inputs, a query and outputs, and running it.
//!
//! A [`Job`](definition::Job) is plain data, which the command fills in from its flags. Running one takes the same
//! steps whatever it is:
//!
//! ```text
//! check the outputs ─ open the inputs ─ plan ─ open the outputs ─ execute ─ commit ─ summary
//! ╰─ run ───────────╯ ╰─ query ──────────────╯ ╰─ results ───────────────────────────────────╯
//! ```
//!
//! With a `checkpoint`, the inputs and outputs are opened where the last run stopped, and a coordinator commits at
//! each save. A plain run is the job that starts at the beginning and never saves.
//!
//! Nothing here prints. Whatever a person should hear goes to the front end's [`Observer`](observer::Observer).

mod checkpoint;
mod definition;
mod execution;
mod inputs;
mod late;
mod observer;
mod query;
mod results;
mod run;
mod session;
mod stall;
mod strays;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use checkpoint::folder::{is_checkpoint, read_checkpoint};
pub(crate) use checkpoint::format::{Checkpoint, SavedInput};
pub(crate) use definition::{
    CheckpointOptions, Job, JobInput, JoinQuery, Limits, Outputs, Query, Script, ScriptTable,
    Shape, Terms,
};
pub(crate) use observer::{Level, Observer};
pub(crate) use query::first_edition::MustBeRespelled;
pub(crate) use query::profile::{Profile, TimeOrder};
pub(crate) use query::script::InStatement;
pub(crate) use summary::{JoinSummary, Summary};
