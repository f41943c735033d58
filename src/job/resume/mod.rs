//! Runs a query of one time join so that it can stop and go on: after a pause, after a crash, and with wider types.
//!
//! A run is one or more *epochs*. Each has one plan, and ends with a snapshot from which the next goes on. Between two
//! runs that snapshot is the checkpoint. Within a run, a new epoch begins when an input needs wider types.
//!
//! ```text
//! open the inputs ─ plan ─ restore ─ execute ─ snapshot ─▶ pause, or the end
//!    ▲                                            │
//!    ╰───────── an input has proposed wider types ╯
//! ```
//!
//! `runner` is that loop, and `epoch` one turn of it. `inputs` and `outputs` are what lasts from one to the next.

mod epoch;
mod inputs;
mod outputs;
mod runner;

pub(super) use epoch::{NoJob, Planned, Resumable};
pub(super) use inputs::Inputs;
pub(super) use runner::{can_widen, run_resumable};
