//! The pass over a table's rows that decides its columns and their types.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, plan_err};

use super::cell::{Form, Record, excerpt};
use super::evidence::{Evidence, Verdict};
use super::kind::{Kind, Rules, Spelling, TimeShape};
use crate::columnar::NOT_A_TIME;
use crate::io::options::ReadOptions;

/// A table's column names. A name matches exactly, else ignoring case.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names {
    list: Vec<String>,
    exact: HashMap<String, usize>,
    any_case: HashMap<String, usize>,
}

impl Names {
    /// The column for one of an input's `names`. Another of them that matches it exactly comes first.
    pub(super) fn find(&self, name: &str, names: &[String]) -> Option<usize> {
        let alike =
            || self.any_case.get(&name.to_lowercase()).filter(|place| !names.contains(&self.list[**place]));
        self.exact.get(name).or_else(alike).copied()
    }

    fn add(&mut self, name: &str) {
        self.exact.insert(name.to_owned(), self.list.len());
        self.any_case.entry(name.to_lowercase()).or_insert(self.list.len());
        self.list.push(name.to_owned());
    }
}

/// What a survey decides.
#[derive(Debug)]
pub(crate) struct Columns {
    pub schema: SchemaRef,
    pub(super) names: Names,
    pub(super) kinds: Vec<Kind>,
    pub(super) ascending: Vec<bool>,
    pub(super) rules: Arc<Rules>,
}

#[derive(Debug, Clone)]
pub(crate) struct Survey {
    rules: Arc<Rules>,
    names: Names,
    evidence: Vec<Evidence>,
    /// For each column of the input being read, its column in the table.
    places: Vec<usize>,
    pub rows: usize,
    pub(super) commas_separate: bool,
}

pub(super) fn bad_cell(place: &str, column: &str, cell: &[u8], problem: &str) -> String {
    format!("{place}, column '{}': '{}' {problem}", excerpt(column.as_bytes()), excerpt(cell))
}

impl Survey {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self {
            rules,
            names: Names::default(),
            evidence: Vec::new(),
            places: Vec::new(),
            rows: 0,
            commas_separate: false,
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
            self.evidence.push(Evidence::new(&self.rules));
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

    pub fn decide(&self, table: &str, options: &ReadOptions, live: bool) -> Result<Arc<Columns>> {
        let mut declared = vec![None; self.evidence.len()];
        for (name, kind) in &self.rules.declared {
            let Some(column) = self.names.find(name, &[]) else {
                return plan_err!(
                    "--schema: {table} has no column '{name}'; its columns are: {}",
                    self.names.list.join(", ")
                );
            };
            declared[column] = Some(*kind);
        }
        let (mut fields, mut kinds, mut ascending) = (Vec::new(), Vec::new(), Vec::new());
        for ((name, evidence), declared) in self.names.list.iter().zip(&self.evidence).zip(declared) {
            let is_named = |other: &String| other.to_lowercase() == name.to_lowercase();
            let open_ended = options.open_ended.iter().any(is_named);
            let Verdict { kind: found, ascends } =
                evidence.verdict(self.rows, self.commas_separate, live, open_ended);
            let is_payload =
                options.computed_with.as_ref().is_some_and(|columns| !columns.iter().any(is_named));
            let kind = match found {
                _ if let Some(declared) = declared => self.fitted(declared, found),
                Kind::Integer { mark: b',' }
                | Kind::Decimal { mark: b',', .. }
                | Kind::Float { mark: b',' } => found,
                Kind::Boolean
                | Kind::Integer { .. }
                | Kind::Decimal { .. }
                | Kind::Float { .. }
                | Kind::Time { .. }
                    if is_payload =>
                {
                    Kind::AsTyped
                }
                _ => found,
            };
            let mut field = self.rules.field(name, kind);
            if let Some(objection) =
                evidence.objection.clone().filter(|_| found == Kind::Text && declared.is_none())
            {
                field.metadata_mut().insert(NOT_A_TIME.to_owned(), objection);
            }
            fields.push(field);
            kinds.push(kind);
            ascending.push(ascends && kind == found);
        }
        let schema = Arc::new(Schema::new(fields));
        Ok(Arc::new(Columns {
            schema,
            names: self.names.clone(),
            kinds,
            ascending,
            rules: Arc::clone(&self.rules),
        }))
    }

    /// A declared type, spelled as the cells or the options show.
    fn fitted(&self, declared: Kind, found: Kind) -> Kind {
        let mark = match found {
            Kind::Integer { mark } | Kind::Decimal { mark, .. } | Kind::Float { mark } => mark,
            _ => b'.',
        };
        let mark = self.rules.mark.unwrap_or(mark);
        match declared {
            Kind::Integer { .. } => Kind::Integer { mark },
            Kind::Decimal { precision, places, trim, .. } => Kind::Decimal { mark, precision, places, trim },
            Kind::Float { .. } => Kind::Float { mark },
            Kind::Time { shape, unit, .. } => {
                let (found_shape, spelling) = match found {
                    Kind::Time { shape, spelling, .. } => (Some(shape), spelling),
                    _ if self.rules.pattern.is_some() => (None, Spelling::Pattern),
                    _ => (None, self.rules.spelling),
                };
                let is_zoned = shape == TimeShape::Local
                    && (self.rules.zone.is_some() || found_shape == Some(TimeShape::Zoned));
                Kind::Time { shape: if is_zoned { TimeShape::Zoned } else { shape }, unit, spelling }
            }
            other => other,
        }
    }
}
