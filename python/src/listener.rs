//! What a run has to say besides its result, for the package to pass on.

use std::sync::Arc;

use datafusion_timejoin::SideCounts;
use datafusion_timejoin::binding::{self, JoinReport};
use pyo3::prelude::*;

#[pyclass(frozen)]
#[derive(Default)]
pub struct Listener(pub Arc<binding::Listener>);

#[pymethods]
impl Listener {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn take_lines(&self) -> Vec<(String, bool)> {
        self.0.take_lines()
    }

    fn take_reports(&self) -> Vec<Report> {
        self.0.take_reports().into_iter().map(Report::of).collect()
    }
}

#[pyclass(frozen, get_all)]
pub struct Report {
    pairs: usize,
    /// In the order of the fields of the package's `SideCounts`.
    sides: [[usize; 7]; 2],
    doubtful_pairs: Option<usize>,
    was_hasty: bool,
    gaps: Option<Vec<(String, u64)>>,
    text: String,
}

impl Report {
    pub fn of(JoinReport { counts, gaps, text }: JoinReport) -> Self {
        let listed = |side: SideCounts| {
            [
                side.rows,
                side.invalid,
                side.late,
                side.matched,
                side.overflow,
                side.unmatched,
                side.strays,
            ]
        };
        Self {
            pairs: counts.pairs,
            sides: [counts.a, counts.b].map(listed),
            doubtful_pairs: counts.doubtful_pairs,
            was_hasty: counts.was_hasty,
            gaps,
            text,
        }
    }
}
