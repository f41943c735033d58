//! Reading through the command: its flags, its advice, and what a join makes of the cells.

mod bad_rows;

mod files;
mod first_times;
mod guesses;
mod limits;
mod newest_first;
mod odd_cells;
mod roles;
mod text_keys;
mod text_times;
mod typed_files;
mod typed_values;
mod workbooks;
