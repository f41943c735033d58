//! A join's kind and options, from the text that the package sends.

use datafusion_timejoin::{JoinKind, JoinOptions, Side, SideCounts, frames};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub type Options = Vec<(String, Vec<String>)>;
/// A side's rows, and then its statuses in their order of precedence.
pub type Counts = [usize; 6];

pub fn join_options(options: Options) -> JoinOptions {
    options.into_iter().fold(JoinOptions::new(), |options, (name, values)| options.set(&name, values))
}

pub fn kind_named(name: &str) -> PyResult<JoinKind> {
    let kinds = [JoinKind::Window, JoinKind::Interval, JoinKind::Temporal, JoinKind::Tumbling];
    kinds.into_iter().find(|known| known.to_string() == name).ok_or_else(|| {
        PyValueError::new_err(format!(
            "'{name}' is no join; the joins are window, interval, temporal and tumbling"
        ))
    })
}

pub fn side_at(place: usize) -> Side {
    if place == 0 { Side::A } else { Side::B }
}

pub fn listed(side: SideCounts) -> Counts {
    [side.rows, side.invalid, side.late, side.matched, side.overflow, side.unmatched]
}

#[pyfunction]
pub fn parse_size(text: &str) -> PyResult<usize> {
    frames::parse_size(text)
        .map_err(|advice| PyValueError::new_err(format!("`memory_limit` is '{text}': {advice}")))
}
