//! A Kafka topic as an output, with one of the `messages` for each row.
//!
//! A `plain` run sends each row as it comes. Under a checkpoint the sink is `saved`: the rows between two saves wait in
//! a `spool`, and become one of the `transactions`, which leaves a `marker` at the broker. So a consumer that reads only
//! what is committed gets every row once.

mod marker;
mod messages;
pub(super) mod plain;
pub(super) mod saved;
mod spool;
pub(super) mod transactions;
