//! From what the cells have shown to a [`ReadSchema`].
//!
//! Each column gets the kind that its cells allow, unless `schema` declares one. But a table is opened before its joins
//! are known, and what a column should be depends on its part in them. So a column may also get further readings,
//! such as a key as it was typed, which stay in [reserve](Reserve) until a join asks for one.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, TimeUnit};
use datafusion::common::{Result, plan_err};

use super::column::ColumnInference;
use super::decimal_sign::DecimalSign;
use super::inference::{Inference, SeenColumn};
use super::odd_cells::why_text;
use super::tolerant::TolerantInference;
use crate::columnar::{NOT_A_TIME, ODD_CELL};
use crate::definition::UnknownColumn;
use crate::plan::Reserve;
use crate::source::error::ReadError;
use crate::source::schema::derived::Derivation;
use crate::source::schema::kind::{Kind, Setting, Spelling, TimeShape, Verdict};
use crate::source::schema::problem::{Advice, CellProblem, OddCell};
use crate::source::schema::read_schema::{Manner, Origin, ReadColumn, ReadSchema};
use crate::source::schema::record::Header;
use crate::source::schema::report::Report;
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
            shown: Vec::new(),
            reserve: Vec::new(),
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
        for (seen, derivation) in added {
            decision.add_derived(seen, derivation);
        }

        let (fields, columns): (Vec<_>, _) =
            decision.shown.into_iter().chain(decision.reserve).unzip();
        Ok(Arc::new(ReadSchema {
            table: self.table.clone(),
            schema: Arc::new(Schema::new(fields)),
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

/// What is known of a column's part in joins.
#[derive(Clone, Copy, Default)]
struct Role {
    is_key: bool,
    is_time: bool,
    is_end: bool,
    is_arrival: bool,
    /// It only goes back out as text.
    is_payload: bool,
}

impl Role {
    fn of(name: &str, types: &TypeOptions) -> Self {
        let (roles, name) = (&types.roles, name.to_lowercase());
        let is_it = |other: &String| other.to_lowercase() == name;
        Self {
            is_key: roles.keys.iter().any(is_it),
            is_time: roles.times.iter().any(is_it),
            is_end: roles.ends.iter().any(is_it),
            is_arrival: roles.arrivals.iter().any(is_it),
            is_payload: types.passes_text_through && !roles.computed_with().any(is_it),
        }
    }
}

struct Decision<'a> {
    table: &'a str,
    types: &'a TypeOptions,
    report: &'a Report,
    setting: Setting,
    sign: DecimalSign<'a>,
    shown: Vec<(Field, ReadColumn)>,
    reserve: Vec<(Field, ReadColumn)>,
}

impl Decision<'_> {
    fn add_derived(&mut self, seen: &SeenColumn, derivation: &Derivation) {
        let (name, origin) = (&seen.name, Origin::Derived(derivation.clone()));
        let is_empty = seen.shown.cells() == 0;
        if let Derivation::DateAndTime(both) = derivation {
            let role = Role {
                is_time: true,
                ..Role::default()
            };
            let expected = Kind::Time {
                shape: TimeShape::Local,
                unit: TimeUnit::Nanosecond,
                spelling: Spelling::Plain,
            };
            let declared = (self.setting.live && is_empty).then_some(expected);
            let (field, column) = self.column(seen, origin, declared, role);
            return self.shown.push((field.with_name(both.column()), column));
        }
        let declared = self.types.declared_kind(name);
        let (field, column) = self.column(seen, origin, declared, Role::of(name, self.types));
        if declared.is_some() {
            self.shown.push((field, column));
        } else if !is_empty || self.setting.rows == 0 {
            self.reserve
                .push((field.with_name(Reserve::Member.of(name)), column));
        }
    }

    /// Decides one column, and puts its further readings in reserve.
    fn column(
        &mut self,
        seen: &SeenColumn,
        origin: Origin,
        declared: Option<Kind>,
        role: Role,
    ) -> (Field, ReadColumn) {
        let (name, shown, live) = (&seen.name, &seen.shown, self.setting.live);
        let found = self.verdict(shown, role.is_end);
        let kind = self.fitted(declared, shown, found.kind);
        let mut column = ReadColumn {
            name: name.clone(),
            origin,
            kind,
            manner: Manner::Plain,
            odd_cell: None,
            objection: None,
            ascends: found.ascends && kind == found.kind,
        };

        // Bad times in a stored column show. In a live or a declared one they are expected only if it is a time.
        let is_likely_time = role.is_time
            || (self.types.roles.times.is_empty() && matches!(kind, Kind::Time { .. }));
        let has_bad_times = match (declared, found.kind) {
            (None, Kind::Text) if !live => true,
            (_, found) => {
                is_likely_time && (live || found == Kind::Text) && kind != Kind::DeclaredText
            }
        };
        let has_infinity = shown.times.stands() && shown.times.infinities > 0 && declared.is_none();
        match seen.tolerant.as_deref().map(TolerantInference::most) {
            Some(good) if has_bad_times && !role.is_payload && self.types.tolerates_bad_times => {
                self.reserve_good_times(good, declared, role, &column);
                column = column.read_as(Kind::Text, Manner::Plain);
            }
            // The rows whose cells are no times will be set aside.
            Some(good)
                if role.is_time && kind == Kind::Text && !has_infinity && good.values() > 0 =>
            {
                column.kind = self.verdict(good, false).kind;
                column.manner = Manner::Time;
            }
            _ if has_infinity && !(live && (role.is_time || role.is_end)) => {
                // A column of nothing but infinities may as well be one of floats.
                let (own, finite) = match kind.mark() {
                    Some(_) => (kind, Kind::Null),
                    None => (Kind::Text, kind),
                };
                self.tell(name, shown, finite);
                self.keep(Reserve::Time, column.read_as(finite, Manner::Time));
                self.keep(Reserve::End, column.read_as(finite, Manner::End));
                column.kind = own;
            }
            _ if role.is_end => column.manner = Manner::End,
            _ if role.is_time => column.manner = Manner::Time,
            _ => {}
        }

        if column.kind.is_parsed() && declared.is_none() {
            if role.is_payload && column.kind.mark() != Some(b',') {
                column = column.read_as(Kind::AsTyped, column.manner);
            } else if role.is_key || !live {
                // Every column of a live input is made for every row, be it in reserve or not.
                self.reserve_keys(shown, &column);
            }
        }
        self.tell(name, shown, column.kind);
        let mut field = self.field(name, shown, &mut column, role);
        if self.types.edition > Edition::First
            && matches!(column.kind, Kind::Text | Kind::DeclaredText)
        {
            let odd_cell = why_text(self.table, name, shown, seen.odd_cells.as_ref(), live)
                .filter(|_| declared.is_none());
            let note = odd_cell
                .as_ref()
                .map(|cause| (ODD_CELL.to_owned(), cause.to_string()));
            field.metadata_mut().extend(note);
            if role.is_key || !live {
                self.reserve_text_key(
                    seen,
                    &field,
                    &column,
                    odd_cell.filter(|_| shown.values() > 0),
                );
            }
        }
        (field, column)
    }

    /// The column's field. If it is text, both get the reason why it is no time.
    fn field(
        &self,
        name: &str,
        shown: &ColumnInference,
        column: &mut ReadColumn,
        role: Role,
    ) -> Field {
        let mut field = self.types.field(name, column.kind);
        column.objection = shown
            .objection
            .clone()
            .filter(|_| column.kind == Kind::Text);
        if let Some(mut objection) = column.objection.clone() {
            let is_no_time = matches!(
                objection.cell.problem,
                CellProblem::NoTime | CellProblem::NotThePattern | CellProblem::NoNumber
            );
            // `bad_times` would make the cell NULL, and an arrival must not be.
            let advice = match role.is_arrival {
                true => Some(Advice::BadRows),
                false => {
                    (!role.is_end && !self.types.tolerates_bad_times).then_some(Advice::BadTimes)
                }
            };
            objection.cell.advice = advice.filter(|_| is_no_time);
            field
                .metadata_mut()
                .insert(NOT_A_TIME.to_owned(), objection.to_string());
        }
        field
    }

    fn keep(&mut self, reading: Reserve, column: ReadColumn) {
        let field = self.types.field(&reading.of(&column.name), column.kind);
        self.reserve.push((field, column));
    }

    /// For a column of numbers or times: the key as it was typed, and with an eye on two spellings of one value.
    fn reserve_keys(&mut self, shown: &ColumnInference, own: &ReadColumn) {
        // Whole numbers have one spelling, but later rows may say `NA`.
        let is_plain = matches!(own.kind, Kind::Integer { .. }) && shown.is_plain();
        if !is_plain || self.setting.live {
            self.keep(Reserve::Typed, own.read_as(Kind::Text, Manner::TextKey));
        }
        if !is_plain {
            self.keep(
                Reserve::Watched,
                ReadColumn {
                    manner: Manner::Watched,
                    ..own.clone()
                },
            );
        }
    }

    /// For a column of text: a reading that tells what is in doubt about it as a key.
    fn reserve_text_key(
        &mut self,
        seen: &SeenColumn,
        field: &Field,
        own: &ReadColumn,
        odd_cell: Option<OddCell>,
    ) {
        let may_have_marks =
            self.types.null_marks.is_none() && (seen.has_key_null_mark || self.setting.live);
        if odd_cell.is_some() || may_have_marks {
            let column = ReadColumn {
                manner: Manner::TextKey,
                odd_cell,
                ..own.clone()
            };
            for reading in [Reserve::Typed, Reserve::Watched] {
                let field = field.clone().with_name(reading.of(&seen.name));
                self.reserve.push((field, column.clone()));
            }
        }
    }

    /// `good` is what the cells that are times have shown.
    fn reserve_good_times(
        &mut self,
        good: &ColumnInference,
        declared: Option<Kind>,
        role: Role,
        own: &ReadColumn,
    ) {
        let found = match good.values() {
            0 => Kind::Null,
            _ => self.verdict(good, false).kind,
        };
        let kind = self.fitted(declared, good, found);
        if role.is_time || self.types.roles.times.is_empty() {
            self.tell(&own.name, good, kind);
        }
        let mut column = own.read_as(kind, Manner::TolerantTime);
        let field = self.field(&Reserve::Time.of(&own.name), good, &mut column, role);
        self.reserve.push((field, column));
    }

    fn verdict(&self, shown: &ColumnInference, open_ended: bool) -> Verdict {
        let setting = Setting {
            open_ended,
            ..self.setting
        };
        shown.verdict(self.sign.mark_for(shown.marked_numbers()), setting)
    }

    /// Tells what was guessed in reading a column as this kind.
    fn tell(&self, name: &str, shown: &ColumnInference, kind: Kind) {
        let guesses = match (kind, shown.marked_numbers()) {
            (Kind::Time { .. }, _) => [
                shown.times.guess(name, self.types),
                shown.times.about_future_years(name, self.types),
            ],
            (_, Some(numbers)) if kind.mark().is_some() && self.types.mark.is_none() => {
                [self.sign.guess(name, numbers), None]
            }
            _ => return,
        };
        for guess in guesses.into_iter().flatten() {
            self.report.tell(self.table, guess);
        }
    }

    /// The declared type, spelled as the cells or the options show. Without one it is the type that was found.
    fn fitted(&self, declared: Option<Kind>, shown: &ColumnInference, found: Kind) -> Kind {
        let Some(mut kind) = declared else {
            return found;
        };
        match &mut kind {
            Kind::Integer { mark } | Kind::Decimal { mark, .. } | Kind::Float { mark } => {
                let shown = shown
                    .marked_numbers()
                    .and_then(|numbers| self.sign.mark_for(Some(numbers)));
                *mark = self
                    .types
                    .mark
                    .or(shown)
                    .unwrap_or(self.sign.default_mark());
            }
            Kind::Time {
                shape, spelling, ..
            } => {
                *spelling = match found {
                    Kind::Time { spelling, .. } => spelling,
                    _ if self.types.pattern.is_some() => Spelling::Pattern,
                    _ => self.types.spelling,
                };
                let has_zones = matches!(
                    found,
                    Kind::Time {
                        shape: TimeShape::Zoned,
                        ..
                    }
                );
                if *shape == TimeShape::Local && (has_zones || self.types.zone.is_some()) {
                    *shape = TimeShape::Zoned;
                }
            }
            _ => {}
        }
        kind
    }
}
