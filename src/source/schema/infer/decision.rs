//! From what the cells have shown to a [`ReadSchema`].
//!
//! This settles what holds for the whole table: its decimal sign, which columns it has, and that the options name only
//! those. Each column is then left to [`Decision`].

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{Result, plan_err};

use super::column_decision::{Decision, Role};
use super::decimal_sign::DecimalSign;
use super::inference::Inference;
use crate::definition::UnknownColumn;
use crate::source::error::ReadError;
use crate::source::schema::kind::Setting;
use crate::source::schema::read_schema::{Origin, ReadSchema};
use crate::source::schema::record::Header;
use crate::source::schema::report::Report;
use crate::source::schema::saved_types::ColumnTypes;
use crate::source::schema::type_options::TypeOptions;
use crate::spec::Edition;

/// How much of a table its types rest on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Seen {
    AllRows,
    /// The types leave room for the rows to come.
    FirstRows,
}

impl Inference {
    /// The schema for types that an earlier run has saved, or that a reader has proposed.
    pub fn schema_for(
        table: &str,
        types: &Arc<TypeOptions>,
        saved: &ColumnTypes,
    ) -> Result<Arc<ReadSchema>> {
        Self::after(table, Arc::clone(types), saved).decide(Seen::FirstRows, &Report::default())
    }

    /// Decides the types, and tells `report` what was guessed in that.
    ///
    /// # Errors
    ///
    /// If the table has no columns, or lacks one that an option names.
    pub fn decide(&self, seen: Seen, report: &Report) -> Result<Arc<ReadSchema>> {
        let (types, live) = (&*self.types, seen == Seen::FirstRows);
        let header = self.first.clone().unwrap_or_default();
        self.check_names(&header)?;
        if !self.has_columns() {
            return Err(ReadError::Empty(self.table.clone()).into());
        }

        let marked = self
            .columns
            .iter()
            .filter_map(|own| Some((own.name.as_str(), own.shown.marked_numbers()?)));
        let mut decision = Decision {
            table: &self.table,
            types,
            report,
            setting: Setting {
                rows: self.rows,
                live,
                floats: types.floats,
                may_round: types.floats || types.edition == Edition::First,
                open_ended: false,
            },
            sign: DecimalSign::of(marked, self.delimiter),
            earlier_mark: self.columns.iter().find_map(|own| {
                own.earlier
                    .as_ref()
                    .filter(|own| !own.is_plain)?
                    .kind
                    .mark()
            }),
            shown: Vec::new(),
            reserve: Vec::new(),
            saved: Vec::new(),
        };
        let mut declared = vec![None; self.columns.len()];
        for (name, kind) in &types.declared {
            if let Some(column) = self.names.find(name, &[]) {
                declared[column] = Some(*kind);
            }
        }
        let mut columns = Vec::from_iter(self.columns.iter().zip((0..).map(Origin::Named)));
        let mut added = Vec::new();
        for (derived, seen) in &self.derived {
            let origin = Origin::Derived(derived.derivation.clone());
            match self.names.find(&seen.name, &[]) {
                _ if !derived.is_found && (!live || self.rows > 0) => {}
                // A declared name is a column of JSON even before any row has had it.
                Some(column) if declared[column].is_some() => columns[column] = (seen, origin),
                None if derived.is_found => added.push((seen, &derived.derivation)),
                _ => {}
            }
        }
        for ((seen, origin), declared) in columns.into_iter().zip(declared) {
            let column = decision.column(seen, origin, declared, Role::of(&seen.name, types));
            decision.shown.push(column);
        }
        let named = std::mem::take(&mut decision.saved);
        for (seen, derivation) in added {
            decision.add_derived(seen, derivation);
        }

        let (fields, columns): (Vec<_>, _) =
            decision.shown.into_iter().chain(decision.reserve).unzip();
        Ok(Arc::new(ReadSchema {
            table: self.table.clone(),
            schema: Arc::new(Schema::new(fields)),
            saved: ColumnTypes {
                columns: named,
                derived: decision.saved,
                time_format: types.time_format.clone(),
            },
            can_widen: live && types.widens,
            names: self.names.clone(),
            types: Arc::clone(&self.types),
            columns,
            header,
        }))
    }

    fn check_names(&self, header: &Header) -> Result<()> {
        let is_derived = |name: &str| {
            self.derived
                .iter()
                .any(|(derived, own)| derived.is_found && own.name == name)
        };
        let declared = self.types.declared.iter().map(|(name, _)| ("schema", name));
        let joined = self.types.roles.parts_of_times().map(|name| ("time", name));
        let is_unknown =
            |(_, name): &(&str, &String)| self.names.find(name, &[]).is_none() && !is_derived(name);
        let Some((option, name)) = declared.chain(joined).find(is_unknown) else {
            return Ok(());
        };
        let unknown = UnknownColumn::new(option, &self.table, name, &self.names.list);
        match header.line_in_words() {
            Some(line) => plan_err!("{unknown}; {line}, unless `skip_lines` says otherwise"),
            None => plan_err!("{unknown}"),
        }
    }
}
