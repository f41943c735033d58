//! The tables of options, from which the Python package takes its types and its help.
//!
//! Python passes every option as text, under its name in the table. So a new option is parsed and checked by the same
//! code as in SQL and on the command line.

use datafusion::common::Result;

use crate::source::ReadOptions;

pub use crate::source::READ_OPTIONS;
pub use crate::spec::{JOIN_KINDS, JOIN_OPTIONS, JoinOption, OptionInfo, Takes, parse_size};

/// Sets an option for reading by its name, from text.
///
/// # Errors
///
/// If there is no such option, or the text is no value of it.
pub fn with_read_option(options: ReadOptions, name: &str, text: &str) -> Result<ReadOptions> {
    options.set(name, text)
}
