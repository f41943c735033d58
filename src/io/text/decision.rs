//! From the evidence of a survey to the columns of a table.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::{Result, plan_err};

use super::columns::{Columns, Recipe};
use super::decimal_sign::DecimalSign;
use super::evidence::Evidence;
use super::kind::{Kind, Rules, Setting, Spelling, TimeShape, Verdict};
use super::survey::Survey;
use crate::columnar::NOT_A_TIME;
use crate::io::options::ReadOptions;

impl Survey {
    /// Also tells what is guessed in this. `live` says that the survey has seen only the first rows.
    pub fn decide(&self, table: &str, options: &ReadOptions, live: bool) -> Result<Arc<Columns>> {
        let mut declared = vec![None; self.evidence.len()];
        for (name, kind) in &self.rules.declared {
            let Some(column) = self.names.find(name, &[]) else {
                let known = self.names.list.join(", ");
                return plan_err!("--schema: {table} has no column '{name}'; its columns are: {known}");
            };
            declared[column] = Some(*kind);
        }
        let surveyed = self.names.list.iter().map(String::as_str).zip(&self.evidence);
        let marked = surveyed.clone().filter_map(|(name, evidence)| Some((name, evidence.marked_numbers()?)));
        let mut decision = Decision {
            table,
            options,
            rules: &self.rules,
            setting: Setting { rows: self.rows, live, floats: options.floats, open_ended: false },
            sign: DecimalSign::of(marked, self.delimiter),
            decided: Vec::new(),
        };
        for (column, ((name, evidence), declared)) in surveyed.zip(declared).enumerate() {
            decision.add(name, column, evidence, declared);
        }

        let (fields, recipes): (Vec<_>, Vec<_>) = decision.decided.into_iter().unzip();
        let (names, rules) = (self.names.clone(), Arc::clone(&self.rules));
        Ok(Arc::new(Columns { schema: Arc::new(Schema::new(fields)), names, recipes, rules }))
    }
}

struct Decision<'a> {
    table: &'a str,
    options: &'a ReadOptions,
    rules: &'a Rules,
    setting: Setting,
    sign: DecimalSign<'a>,
    decided: Vec<(Field, Recipe)>,
}

fn is_among(names: &[String], name: &str) -> bool {
    names.iter().any(|other| other.to_lowercase() == name.to_lowercase())
}

impl Decision<'_> {
    fn add(&mut self, name: &str, column: usize, evidence: &Evidence, declared: Option<Kind>) {
        let setting =
            Setting { open_ended: is_among(self.options.open_ended.as_slice(), name), ..self.setting };
        let found = self.verdict(evidence, setting);
        let is_payload = self.options.computed_with.as_ref().is_some_and(|columns| !is_among(columns, name));
        let kind = match declared {
            Some(declared) => self.fitted(declared, evidence, found.kind),
            None if is_payload && found.kind.is_parsed() && found.kind.mark() != Some(b',') => Kind::AsTyped,
            None => found.kind,
        };
        self.tell(name, evidence, kind);

        let mut field = self.rules.field(name, kind);
        if let Some(objection) = evidence.objection.clone().filter(|_| kind == Kind::Text) {
            field.metadata_mut().insert(NOT_A_TIME.to_owned(), objection);
        }
        self.decided.push((field, Recipe { column, kind, ascends: found.ascends && kind == found.kind }));
    }

    fn verdict(&self, evidence: &Evidence, setting: Setting) -> Verdict {
        evidence.verdict(self.sign.mark_for(evidence.marked_numbers()), setting)
    }

    fn tell(&self, name: &str, evidence: &Evidence, kind: Kind) {
        let guess = match kind {
            Kind::Time { .. } => evidence.times.guess(name, self.rules),
            _ if kind.mark().is_none() || self.rules.mark.is_some() => None,
            _ => evidence.marked_numbers().and_then(|numbers| self.sign.guess(name, numbers)),
        };
        guess.into_iter().for_each(|guess| self.rules.guesses.tell(self.table, guess));
    }

    /// A declared type, spelled as the cells or the options show.
    fn fitted(&self, declared: Kind, evidence: &Evidence, found: Kind) -> Kind {
        let shown = evidence.marked_numbers().and_then(|numbers| self.sign.mark_for(Some(numbers)));
        let mark = self.rules.mark.or(shown).unwrap_or(self.sign.default_mark());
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
