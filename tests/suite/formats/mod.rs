//! Avro files and change logs. `tests/interop` checks both against other programs.

mod avro;
mod change_logs;
