//! The crate's options for the package, and the package's text for the crate.

use datafusion_timejoin::datafusion::common::Result;
use datafusion_timejoin::datafusion::prelude::SessionContext;
use datafusion_timejoin::frames::options::{
    self, JOIN_KINDS, JOIN_OPTIONS, JoinOption, OptionInfo, READ_OPTIONS, Takes,
};
use datafusion_timejoin::{JoinKind, JoinOptions, Side, SideCounts};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub type Options = Vec<(String, Vec<String>)>;
/// A side's rows, and then its statuses in their order of precedence.
pub type Counts = [usize; 6];

pub fn join_options(options: Options) -> JoinOptions {
    options
        .into_iter()
        .fold(JoinOptions::new(), |options, (name, values)| {
            options.set(&name, values)
        })
}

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
    READ_OPTIONS.iter().map(Entry::of).collect()
}

pub fn place_of(side: Side) -> usize {
    usize::from(side == Side::B)
}

pub fn side_at(place: usize) -> Side {
    if place == 0 { Side::A } else { Side::B }
}

pub fn listed(side: SideCounts) -> Counts {
    [
        side.rows,
        side.invalid,
        side.late,
        side.matched,
        side.overflow,
        side.unmatched,
    ]
}

#[pyfunction]
pub fn parse_size(text: &str) -> PyResult<usize> {
    options::parse_size(text)
        .map_err(|advice| PyValueError::new_err(format!("`memory_limit` is '{text}': {advice}")))
}

/// Gives a session that is set up the zone of the run.
pub fn set_timezone(ctx: &SessionContext, zone: Option<&str>) -> Result<()> {
    let state = ctx.state_ref();
    zone.map_or(Ok(()), |zone| {
        state
            .write()
            .config_mut()
            .options_mut()
            .set("timejoin.timezone", zone)
    })
}
