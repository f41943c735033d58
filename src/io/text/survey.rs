//! The pass over a table's rows that gathers the evidence for their types.

use std::sync::Arc;

use super::cell::{Form, Record, bad_cell};
use super::columns::Names;
use super::evidence::Evidence;
use super::kind::Rules;

#[derive(Debug, Clone)]
pub(crate) struct Survey {
    pub(super) rules: Arc<Rules>,
    pub(super) names: Names,
    pub(super) evidence: Vec<Evidence>,
    /// For each column of the input being read, its column in the table.
    places: Vec<usize>,
    pub rows: usize,
    pub(super) delimiter: Option<u8>,
}

impl Survey {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self {
            rules,
            names: Names::default(),
            evidence: Vec::new(),
            places: Vec::new(),
            rows: 0,
            delimiter: None,
        }
    }

    pub fn start_input(&mut self, names: &[String]) {
        self.places.clear();
        self.extend(names);
    }

    fn extend(&mut self, names: &[String]) {
        for name in &names[self.places.len()..] {
            let place = self.column(name, names);
            self.places.push(place);
        }
    }

    fn column(&mut self, name: &str, names: &[String]) -> usize {
        self.names.find(name, names).unwrap_or_else(|| {
            self.names.add(name);
            self.evidence.push(Evidence::new(name, &self.rules));
            self.evidence.len() - 1
        })
    }

    /// `place` names the row in messages.
    #[inline]
    pub fn see(&mut self, record: &Record, place: impl Fn() -> String) {
        if record.names.len() > self.places.len() {
            self.extend(record.names);
        }
        self.rows += 1;
        for (cell, column) in record.cells.iter().zip(&self.places).filter(|(cell, _)| !cell.is_null()) {
            let (text, evidence) = (&record.text[cell.start..cell.end], &mut self.evidence[*column]);
            if let Some(problem) = evidence.see(text, cell.form, &self.rules) {
                evidence.objection = Some(bad_cell(&place(), &self.names.list[*column], text, problem));
            }
        }
    }

    /// The values that a file's folders give to all of its rows.
    pub(super) fn see_partitions(&mut self, partitions: &[(String, String)]) {
        for (name, value) in partitions {
            let column = self.column(name, &[]);
            if !value.is_empty() && !self.places.contains(&column) {
                self.evidence[column].see(value.as_bytes(), Form::Plain, &self.rules);
            }
        }
    }

    /// Whether the input being read has columns, and none of them is among the table's first `known`.
    pub(super) fn is_stranger_to(&self, known: usize) -> bool {
        known > 0 && self.places.iter().min().is_some_and(|first| *first >= known)
    }
}
