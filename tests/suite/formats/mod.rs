//! Avro files, change logs, and workbooks as an output. `tests/interop` and the Python tests check them against other programs.

mod avro;
mod change_logs;
mod workbooks;
