//! Decides how one column is read.
//!
//! It gets the kind that its cells allow, unless `schema` declares one. But a table is opened before its joins are
//! known, and what a column should be depends on its part in them. So a column may also get further readings, such as
//! a key as it was typed, which stay in [reserve](Reserve) until a join asks for one.

use arrow::datatypes::{Field, TimeUnit};

use super::as_numbers::Fits;
use super::column::ColumnInference;
use super::decimal_sign::DecimalSign;
use super::inference::SeenColumn;
use super::odd_cells::why_text;
use super::tolerant::TolerantInference;
use super::widening::{beyond, wider};
use crate::columnar::{NOT_A_TIME, ODD_CELL};
use crate::plan::Reserve;
use crate::source::schema::derived::Derivation;
use crate::source::schema::kind::{Kind, Setting, Spelling, TimeShape, Verdict};
use crate::source::schema::problem::{Advice, CellProblem, OddCell};
use crate::source::schema::read_schema::{Manner, Origin, ReadColumn, SoFar};
use crate::source::schema::report::Report;
use crate::source::schema::saved_types::ColumnType;
use crate::source::schema::type_options::TypeOptions;
use crate::spec::Edition;

/// What is known of a column's part in joins.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    is_key: bool,
    is_time: bool,
    is_end: bool,
    is_arrival: bool,
    is_computed_with: bool,
    /// It only goes back out as text.
    is_payload: bool,
}

impl Role {
    pub fn of(name: &str, types: &TypeOptions) -> Self {
        let (roles, name) = (&types.roles, name.to_lowercase());
        let is_it = |other: &String| other.to_lowercase() == name;
        Self {
            is_key: roles.keys.iter().any(is_it),
            is_time: roles.times.iter().any(is_it),
            is_end: roles.ends.iter().any(is_it),
            is_arrival: roles.arrivals.iter().any(is_it),
            is_computed_with: roles.computed_with().any(is_it),
            is_payload: types.passes_text_through && !roles.computed_with().any(is_it),
        }
    }
}

/// The columns of one table, as they are decided one by one.
pub(super) struct Decision<'a> {
    pub table: &'a str,
    pub types: &'a TypeOptions,
    pub report: &'a Report,
    pub setting: Setting,
    pub sign: DecimalSign<'a>,
    pub shown: Vec<(Field, ReadColumn)>,
    pub reserve: Vec<(Field, ReadColumn)>,
    /// The decimal sign that earlier rows were read with.
    pub earlier_mark: Option<u8>,
    /// One for each column that has been decided.
    pub saved: Vec<ColumnType>,
}

impl Decision<'_> {
    pub fn add_derived(&mut self, seen: &SeenColumn, derivation: &Derivation) {
        let (name, origin) = (&seen.name, Origin::Derived(derivation.clone()));
        let is_empty = seen.shown.cells() == 0 && seen.earlier.is_none();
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
        } else if !is_empty || self.setting.rows == 0 || self.widens() {
            self.reserve
                .push((field.with_name(Reserve::Member.of(name)), column));
        }
    }

    /// Decides one column, and puts its further readings in reserve.
    pub fn column(
        &mut self,
        seen: &SeenColumn,
        origin: Origin,
        declared: Option<Kind>,
        role: Role,
    ) -> (Field, ReadColumn) {
        let (name, shown, live) = (&seen.name, &seen.shown, self.setting.live);
        let mut found = self.verdict(shown, role.is_end);
        if let Kind::Time { shape, .. } = &mut found.kind
            && *shape == TimeShape::Zoned
            && self.types.roles.is_included_end(name)
            && shown.times.are_dates()
        {
            *shape = TimeShape::ZonedDate;
        }
        // Until a column has a value, it can become anything.
        let is_empty =
            shown.cells() == 0 || (shown.values() == 0 && role.is_computed_with && !role.is_key);
        found.kind = self.after_earlier(
            seen,
            shown,
            if is_empty && self.widens() {
                Kind::Null
            } else {
                found.kind
            },
        );
        let kind = self.fitted(declared, shown, found.kind);
        let mut so_far = self.so_far(seen, shown, kind);
        let mut column = ReadColumn {
            name: name.clone(),
            origin,
            kind,
            manner: Manner::Plain,
            odd_cell: None,
            objection: None,
            ascends: found.ascends && kind == found.kind,
            so_far: (self.widens() && declared.is_none()).then_some(so_far),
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
                so_far = self.reserve_good_times(seen, good, declared, role, &column);
                column = column.read_as(Kind::Text, Manner::Plain);
            }
            // The rows whose cells are no times will be set aside.
            Some(good)
                if role.is_time && kind == Kind::Text && !has_infinity && good.values() > 0 =>
            {
                column.kind = self.after_earlier(seen, good, self.verdict(good, false).kind);
                column.manner = Manner::Time;
                so_far = self.so_far(seen, good, column.kind);
                column.so_far = column.so_far.and(Some(so_far));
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
                (column.kind, so_far.kind) = (own, own);
                column.so_far = None;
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
                self.reserve_keys(so_far.is_plain && shown.is_plain(), &column);
            }
        }
        self.tell(name, shown, column.kind);
        let mut field = self.field(name, shown, &mut column, role);
        let mut odd_cell = None;
        if self.types.edition > Edition::First
            && matches!(column.kind, Kind::Text | Kind::DeclaredText)
        {
            odd_cell = match &seen.earlier {
                _ if declared.is_some() => None,
                Some(earlier) if earlier.kind != Kind::Null && shown.cells() == 0 => {
                    earlier.odd_cell.clone()
                }
                _ => why_text(self.table, name, shown, seen.odd_cells.as_ref(), live),
            };
            let note = odd_cell
                .as_ref()
                .map(|cause| (ODD_CELL.to_owned(), cause.to_string()));
            field.metadata_mut().extend(note);
            if role.is_key || !live {
                self.reserve_text_key(
                    seen,
                    &field,
                    &column,
                    odd_cell
                        .clone()
                        .filter(|_| shown.values() > 0 || self.widens()),
                );
            }
        }
        self.saved.push(ColumnType {
            name: name.clone(),
            kind: so_far.kind,
            is_plain: so_far.is_plain,
            odd_cell,
        });
        (field, column)
    }

    fn widens(&self) -> bool {
        self.types.widens && self.setting.live
    }

    /// The kind for the earlier cells too. `found` is that of the cells in `shown`, which did not fit them.
    fn after_earlier(&self, seen: &SeenColumn, shown: &ColumnInference, found: Kind) -> Kind {
        match &seen.earlier {
            None => found,
            Some(earlier) if earlier.kind == Kind::Null => found,
            Some(earlier) if shown.cells() == 0 => earlier.kind,
            Some(earlier) => {
                let kind = wider(earlier.kind, found);
                let is_same = kind == earlier.kind
                    && self.so_far(seen, shown, kind).is_plain == earlier.is_plain;
                if is_same { beyond(kind) } else { kind }
            }
        }
    }

    fn so_far(&self, seen: &SeenColumn, shown: &ColumnInference, kind: Kind) -> SoFar {
        let was_plain = seen
            .earlier
            .as_ref()
            .is_none_or(|own| own.is_plain || own.kind == Kind::Null);
        SoFar {
            kind,
            is_plain: matches!(kind, Kind::Integer { .. }) && was_plain && shown.numbers.is_plain(),
        }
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
            let advice = match () {
                _ if role.is_arrival => Some(Advice::BadRows),
                _ if role.is_end => Some(Advice::OpenEnd),
                _ => (!self.types.tolerates_bad_times).then_some(Advice::BadTimes),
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
    fn reserve_keys(&mut self, is_plain: bool, own: &ReadColumn) {
        // Whole numbers have one spelling, but later rows may say `NA`.
        if !is_plain || self.setting.live {
            self.keep(Reserve::Typed, own.read_as(Kind::Text, Manner::TextKey));
        }
        if !is_plain && own.so_far.is_some() {
            self.keep(Reserve::Spelling, own.read_as(Kind::Text, Manner::Plain));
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
        seen: &SeenColumn,
        good: &ColumnInference,
        declared: Option<Kind>,
        role: Role,
        own: &ReadColumn,
    ) -> SoFar {
        let found = match good.values() {
            0 => Kind::Null,
            _ => self.verdict(good, false).kind,
        };
        let kind = self.fitted(declared, good, self.after_earlier(seen, good, found));
        let so_far = self.so_far(seen, good, kind);
        if role.is_time || self.types.roles.times.is_empty() {
            self.tell(&own.name, good, kind);
        }
        let mut column = own.read_as(kind, Manner::TolerantTime);
        column.so_far = own.so_far.and(Some(so_far));
        let field = self.field(&Reserve::Time.of(&own.name), good, &mut column, role);
        self.reserve.push((field, column));
        so_far
    }

    fn verdict(&self, shown: &ColumnInference, open_ended: bool) -> Verdict {
        let setting = Setting {
            open_ended,
            ..self.setting
        };
        let numbers = shown.marked_numbers();
        let earlier = self
            .earlier_mark
            .filter(|_| numbers.is_none_or(|numbers| numbers.fits == Fits::Both));
        shown.verdict(earlier.or_else(|| self.sign.mark_for(numbers)), setting)
    }

    /// Tells what was guessed in reading a column as this kind.
    fn tell(&self, name: &str, shown: &ColumnInference, kind: Kind) {
        let guesses = match (kind, shown.marked_numbers()) {
            (Kind::Time { .. }, _) => vec![
                shown.times.guess(name, self.types),
                shown.times.about_future_years(name, self.types),
                shown.times.about_dates_among_ends(name, self.types),
            ],
            (_, Some(numbers)) if kind.mark().is_some() && self.types.mark.is_none() => {
                vec![self.sign.guess(name, numbers)]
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
