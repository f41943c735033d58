//! The tables of options, from which the Python package takes its types and its help.

use datafusion::common::Result;

use crate::source::ReadOptions;

pub use crate::source::READ_OPTIONS;
pub use crate::spec::{JOIN_KINDS, JOIN_OPTIONS, JoinOption, OptionInfo, Takes, parse_size};

/// Sets an option for reading by its name, from text.
pub fn with_read_option(options: ReadOptions, name: &str, text: &str) -> Result<ReadOptions> {
    options.set(name, text)
}
