//! The operator inside DataFusion: sessions, optimizer rules, row order, partitions and memory.

mod as_of;
mod by_key;
mod memory;
mod parquet_order;
mod partitions;
mod properties;
mod pushdown;
mod rewrite;
mod row_order;
mod runtime;
mod session;
