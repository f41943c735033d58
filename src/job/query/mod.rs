//! From a job's query to the plans that give its rows.
//!
//! A `join` opens its two inputs, applies their `shaping`, and plans one time join. A `script` first looks at how its
//! statements use each table (`uses`), opens the `tables` accordingly, and then runs one statement after another.
//! If it is one query of one time join, it is a `sql_job`, and can be resumed as a `join` can.
//! A `profile` reads one input through, and joins nothing. `inspect` reports on it.

mod dispatch;
pub(super) mod first_edition;
mod gaps;
pub(super) mod inspect;
mod join;
pub(super) mod named_tables;
pub(super) mod open_join;
mod profile;
pub(super) mod script;
pub(super) mod shaping;
mod sql_job;
mod tables;
mod uses;
