//! The tables of options, from which the Python package takes its types and its help.
//!
//! Python passes every option as text, under its name in the table. So a new option is parsed and checked by the same
//! code as in SQL and on the command line.

use datafusion::common::Result;

use crate::source::ReadOptions;
use crate::spec::NamedOptions;

pub use crate::job::dates_in;
pub use crate::source::{KAFKA_OPTIONS, READ_OPTIONS};
pub use crate::spec::{JOIN_KINDS, JOIN_OPTIONS, JoinOption, OptionInfo, Takes};

/// The keywords of a call, each with its values.
pub type Keywords = Vec<(String, Vec<String>)>;

impl NamedOptions for Keywords {
    fn texts(&self, name: &str) -> Vec<&str> {
        let given = self.iter().filter(|(own, _)| own == name);
        given
            .flat_map(|(_, texts)| texts)
            .map(String::as_str)
            .collect()
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.text(name)
            .map(|text| text.eq_ignore_ascii_case("true"))
    }
}

/// The names in `columns` come one by one, so they may hold commas.
pub(super) fn read_options(reading: &Keywords) -> Result<ReadOptions> {
    Ok(ReadOptions::named(reading)?.columns(reading.texts("columns")))
}
