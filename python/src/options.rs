//! The crate's tables of options, for the package.

use datafusion_timejoin::binding::options::{
    JOIN_KINDS, JOIN_OPTIONS, JoinOption, KAFKA_OPTIONS, OptionInfo, READ_OPTIONS, Takes, dates_in,
};
use datafusion_timejoin::{JoinKind, Side};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::raise;

pub fn kind_named(name: &str) -> PyResult<JoinKind> {
    JOIN_KINDS
        .iter()
        .copied()
        .find(|known| known.to_string() == name)
        .ok_or_else(|| {
            let known: Vec<_> = JOIN_KINDS.iter().map(JoinKind::to_string).collect();
            PyValueError::new_err(format!(
                "'{name}' is no join; the joins are: {}",
                known.join(", ")
            ))
        })
}

/// An entry in one of the crate's tables of options.
#[pyclass(frozen, get_all)]
pub struct Entry {
    name: &'static str,
    /// Such as `LENGTH`, or `SWITCH` for an option that is on or off.
    type_name: &'static str,
    help: String,
    is_sided: bool,
    /// The joins that take it.
    joins: Vec<String>,
}

impl Entry {
    fn of(option: &OptionInfo) -> Self {
        let type_name = match option.takes {
            Takes::Nothing => "SWITCH",
            Takes::One(name) | Takes::Many(name) => name,
        };
        Self {
            name: option.name,
            type_name,
            help: option.help(),
            is_sided: true,
            joins: Vec::new(),
        }
    }
}

#[pyfunction]
pub fn options_of_joins() -> Vec<Entry> {
    let entry = |option: &JoinOption| {
        let joins = JOIN_KINDS
            .iter()
            .filter(|kind| option.is_for(**kind))
            .map(JoinKind::to_string);
        Entry {
            is_sided: option.is_sided,
            joins: joins.collect(),
            ..Entry::of(&option.info)
        }
    };
    JOIN_OPTIONS.iter().map(entry).collect()
}

#[pyfunction]
pub fn options_for_reading() -> Vec<Entry> {
    READ_OPTIONS
        .iter()
        .chain(KAFKA_OPTIONS)
        .map(Entry::of)
        .collect()
}

pub fn place_of(side: Side) -> usize {
    usize::from(side == Side::B)
}

pub fn side_at(place: usize) -> Side {
    if place == 0 { Side::A } else { Side::B }
}

/// The dates in a file of holidays.
#[pyfunction]
pub fn holidays_in(py: Python<'_>, path: &str) -> PyResult<Vec<String>> {
    dates_in(path).map_err(|error| raise(py, &error))
}
