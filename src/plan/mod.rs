//! The logical node, the ways to build one, and its way to the operator.
//!
//! `dataframe` and `sql_join` build the `node`, and `planner` turns it into a `TimeJoinExec`. `rules` has what we add
//! to the optimizer. `reserve` and `readings` let a join pick how a column of text is read, after the table was opened.
//! `event_time` and `deletes` find the defaults that a table brings.

mod config;
mod dataframe;
mod deletes;
mod event_time;
mod node;
mod partitioning;
mod planner;
mod readings;
mod requested_order;
mod reserve;
mod rules;
mod sql_join;

pub(crate) use config::{FilesMayGrow, LateHandlerSlot, LateHandling, TimeJoinConfig};
pub use dataframe::TimeJoinExt;
pub(crate) use dataframe::{names_in, prepared_inputs, time_join};
pub use event_time::EventTime;
#[cfg(feature = "cluster")]
pub(crate) use event_time::without_declarations;
pub(crate) use event_time::{declared_event_time, declared_lateness, with_views_inlined};
#[cfg(feature = "cluster")]
pub(crate) use node::Details;
#[cfg(feature = "io")]
pub(crate) use node::TimeJoin;
#[cfg(feature = "io")]
pub(crate) use node::key_names;
pub use node::notes_on;
pub(crate) use partitioning::rows_in;
pub use planner::TimeJoinPlanner;
pub(crate) use planner::claim_query_planner;
pub(crate) use reserve::{Reserve, WithReserve};
pub(crate) use rules::endless::RefuseEndless;
pub(crate) use rules::float_statistics::KeepNan;
pub(crate) use rules::last_rule::FinishTimeJoins;
pub(crate) use rules::rewrite::RewriteRangeJoins;
pub(crate) use sql_join::{SqlJoin, side_of};
