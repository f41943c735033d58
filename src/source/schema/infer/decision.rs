//! From what the cells have shown to the columns of a table.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, TimeUnit};
use datafusion::common::{Result, plan_err};

use super::as_numbers::NO_NUMBER;
use super::column::ColumnInference;
use super::decimal_sign::DecimalSign;
use super::inference::{SchemaInference, SeenColumn};
use super::odd_cells::why_text;
use crate::columnar::{NOT_A_TIME, ODD_CELL};
use crate::plan::Reserve;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::derived::Derivation;
use crate::source::schema::kind::{Kind, Setting, Spelling, TimeShape, Verdict};
use crate::source::schema::read_schema::{Columns, Manner, Origin, Recipe};
use crate::source::schema::type_options::{
    BAD_ARRIVALS_ADVICE, BAD_TIMES_ADVICE, NO_TIME, NOT_THE_PATTERN, TypeOptions,
};
use crate::spec::Edition;

/// How much of a table its types rest on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Seen {
    AllRows,
    FirstRows,
}

impl SchemaInference {
    /// Also tells what is guessed in this.
    pub fn decide(&self, table: &str, options: &ReadOptions, seen: Seen) -> Result<Arc<Columns>> {
        let live = seen == Seen::FirstRows;
        self.check_names(table)?;
        let marked = self
            .columns
            .iter()
            .filter_map(|own| Some((own.name.as_str(), own.shown.marked_numbers()?)));
        let mut decision = Decision {
            table,
            options,
            type_options: &self.type_options,
            setting: Setting {
                rows: self.rows,
                live,
                floats: options.floats,
                may_round: options.floats || options.edition == Edition::First,
                open_ended: false,
            },
            sign: DecimalSign::of(marked, self.delimiter),
            shown: Vec::new(),
            reserve: Vec::new(),
        };
        let mut declared = vec![None; self.columns.len()];
        for (name, kind) in &self.type_options.declared {
            self.names
                .find(name, &[])
                .into_iter()
                .for_each(|column| declared[column] = Some(*kind));
        }
        let mut columns: Vec<_> = self
            .columns
            .iter()
            .enumerate()
            .map(|(at, own)| (own, Origin::Named(at)))
            .collect();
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
            let column = decision.column(seen, origin, declared, Role::of(&seen.name, options));
            decision.shown.push(column);
        }
        added
            .into_iter()
            .for_each(|(seen, derivation)| decision.add_derived(seen, derivation));

        let (fields, recipes): (Vec<_>, Vec<_>) =
            decision.shown.into_iter().chain(decision.reserve).unzip();
        Ok(Arc::new(Columns {
            table: table.to_owned(),
            schema: Arc::new(Schema::new(fields)),
            names: self.names.clone(),
            recipes,
            type_options: Arc::clone(&self.type_options),
        }))
    }

    fn check_names(&self, table: &str) -> Result<()> {
        let is_derived = |name: &str| {
            self.derived
                .iter()
                .any(|(derived, own)| derived.is_found && own.name == name)
        };
        let declared = self
            .type_options
            .declared
            .iter()
            .map(|(name, _)| ("`schema`", name));
        let joined = self
            .type_options
            .roles
            .dates_and_times
            .iter()
            .flat_map(|both| [("`time`", &both.date), ("`time`", &both.time)]);
        match declared
            .chain(joined)
            .find(|(_, name)| self.names.find(name, &[]).is_none() && !is_derived(name))
        {
            Some((flag, name)) => {
                plan_err!(
                    "{flag}: {table} has no column '{name}'; its columns are: {}",
                    self.names.list.join(", ")
                )
            }
            None => Ok(()),
        }
    }
}

struct Decision<'a> {
    table: &'a str,
    options: &'a ReadOptions,
    type_options: &'a TypeOptions,
    setting: Setting,
    sign: DecimalSign<'a>,
    shown: Vec<(Field, Recipe)>,
    reserve: Vec<(Field, Recipe)>,
}

/// What is known of a column's part in joins.
#[derive(Clone, Copy)]
struct Role {
    is_key: bool,
    is_time: bool,
    is_end: bool,
    is_arrival: bool,
    is_payload: bool,
}

impl Role {
    fn of(name: &str, options: &ReadOptions) -> Self {
        let is_among = |names: &Vec<String>| {
            names
                .iter()
                .any(|other| other.to_lowercase() == name.to_lowercase())
        };
        Self {
            is_key: is_among(&options.roles.keys),
            is_time: is_among(&options.roles.times),
            is_end: is_among(&options.roles.ends),
            is_arrival: is_among(&options.roles.arrivals),
            is_payload: options
                .computed_with
                .as_ref()
                .is_some_and(|columns| !is_among(columns)),
        }
    }
}

impl Decision<'_> {
    fn add_derived(&mut self, seen: &SeenColumn, derivation: &Derivation) {
        let (name, origin) = (&seen.name, Origin::Derived(derivation.clone()));
        let (is_empty, live) = (seen.shown.cells() == 0, self.setting.live);
        if let Derivation::DateAndTime(both) = derivation {
            let role = Role {
                is_key: false,
                is_time: true,
                is_end: false,
                is_arrival: false,
                is_payload: false,
            };
            let expected = Kind::Time {
                shape: TimeShape::Local,
                unit: TimeUnit::Nanosecond,
                spelling: Spelling::Plain,
            };
            let (field, recipe) =
                self.column(seen, origin, (live && is_empty).then_some(expected), role);
            return self.shown.push((field.with_name(both.column()), recipe));
        }
        let declared = self.type_options.declared_kind(name);
        let (field, recipe) = self.column(seen, origin, declared, Role::of(name, self.options));
        if declared.is_some() {
            self.shown.push((field, recipe));
        } else if !is_empty || self.setting.rows == 0 {
            self.reserve
                .push((field.with_name(Reserve::Member.of(name)), recipe));
        }
    }

    /// Also puts the column's further readings in reserve.
    fn column(
        &mut self,
        seen: &SeenColumn,
        origin: Origin,
        declared: Option<Kind>,
        role: Role,
    ) -> (Field, Recipe) {
        let (SeenColumn { name, shown, .. }, live) = (seen, self.setting.live);
        let found = self.verdict(
            shown,
            Setting {
                open_ended: role.is_end,
                ..self.setting
            },
        );
        let kind = declared.map_or(found.kind, |declared| {
            self.fitted(declared, shown, found.kind)
        });
        let mut recipe = Recipe {
            name: name.clone(),
            origin,
            kind,
            manner: Manner::Plain,
            odd_cell: None,
            ascends: found.ascends && kind == found.kind,
        };

        // Bad times in a stored column show. In a live or a declared one they are expected only if it is a time.
        let is_likely_time = role.is_time
            || (self.options.roles.times.is_empty() && matches!(kind, Kind::Time { .. }));
        let has_bad_times = match (declared, found.kind) {
            (None, Kind::Text) if !live => true,
            (_, found) => {
                is_likely_time && (live || found == Kind::Text) && kind != Kind::DeclaredText
            }
        };
        let has_infinity = shown.times.stands() && shown.times.infinities > 0 && declared.is_none();
        match &seen.tolerant {
            Some(tolerant)
                if has_bad_times && !role.is_payload && self.type_options.tolerates_bad_times =>
            {
                self.reserve_good_times(name, tolerant.most(), declared, role, &recipe);
                recipe = Recipe {
                    kind: Kind::Text,
                    ascends: false,
                    ..recipe
                };
            }
            // The rows whose cells are no times will be set aside.
            Some(tolerant)
                if role.is_time
                    && kind == Kind::Text
                    && !has_infinity
                    && tolerant.most().values() > 0 =>
            {
                recipe.kind = self.verdict(tolerant.most(), self.setting).kind;
                recipe.manner = Manner::Time;
            }
            _ if has_infinity && !(live && (role.is_time || role.is_end)) => {
                self.reserve_finite_times(name, shown, &recipe);
                // A column of nothing but infinities may as well be one of floats.
                recipe.kind = if kind.mark().is_some() {
                    kind
                } else {
                    Kind::Text
                };
            }
            _ if role.is_end => recipe.manner = Manner::End,
            _ if role.is_time => recipe.manner = Manner::Time,
            _ => {}
        }

        let is_parsed_in_vain =
            role.is_payload && declared.is_none() && recipe.kind.mark() != Some(b',');
        if recipe.kind.is_parsed() && is_parsed_in_vain {
            recipe = Recipe {
                kind: Kind::AsTyped,
                ascends: false,
                ..recipe
            };
        }
        // Every column of a live input is made for every row, be it in reserve or not.
        if recipe.kind.is_parsed() && declared.is_none() && (role.is_key || !live) {
            self.reserve_keys(name, shown, &recipe);
        }
        self.tell(name, shown, recipe.kind);
        let mut field = self.field(name, shown, recipe.kind, role);
        if self.options.edition > Edition::First
            && matches!(recipe.kind, Kind::Text | Kind::DeclaredText)
        {
            let odd_cell = why_text(
                self.table,
                &seen.name,
                &seen.shown,
                seen.odd_cells.as_ref(),
                self.setting.live,
            )
            .filter(|_| declared.is_none());
            field
                .metadata_mut()
                .extend(odd_cell.clone().map(|cause| (ODD_CELL.to_owned(), cause)));
            self.reserve_text_key(
                seen,
                &field,
                &recipe,
                odd_cell.filter(|_| shown.values() > 0),
                role,
            );
        }
        (field, recipe)
    }

    /// A join that takes the column for a key brings up this reading, which tells what is in doubt about it.
    fn reserve_text_key(
        &mut self,
        seen: &SeenColumn,
        field: &Field,
        own: &Recipe,
        odd_cell: Option<String>,
        role: Role,
    ) {
        let may_have_marks =
            self.type_options.null_marks.is_none() && (seen.has_key_null_mark || self.setting.live);
        // Every column of a live input is made for every row, be it in reserve or not.
        if (odd_cell.is_none() && !may_have_marks) || (self.setting.live && !role.is_key) {
            return;
        }
        for reading in [Reserve::Typed, Reserve::Watched] {
            let recipe = Recipe {
                manner: Manner::TextKey,
                odd_cell: odd_cell.clone(),
                ..own.clone()
            };
            self.reserve
                .push((field.clone().with_name(reading.of(&seen.name)), recipe));
        }
    }

    fn field(&self, name: &str, shown: &ColumnInference, kind: Kind, role: Role) -> Field {
        let mut field = self.type_options.field(name, kind);
        if let Some(mut objection) = shown.objection.clone().filter(|_| kind == Kind::Text) {
            let is_no_time = [NO_TIME, NOT_THE_PATTERN, NO_NUMBER]
                .iter()
                .any(|problem| objection.ends_with(problem));
            // `bad_times` would make the cell NULL, and an arrival must not be.
            let advice = if role.is_arrival {
                Some(BAD_ARRIVALS_ADVICE)
            } else {
                (!role.is_end && !self.type_options.tolerates_bad_times).then_some(BAD_TIMES_ADVICE)
            };
            objection.extend(advice.filter(|_| is_no_time));
            field
                .metadata_mut()
                .insert(NOT_A_TIME.to_owned(), objection);
        }
        field
    }

    fn keep(&mut self, reading: Reserve, name: &str, recipe: Recipe) {
        self.reserve.push((
            self.type_options.field(&reading.of(name), recipe.kind),
            recipe,
        ));
    }

    fn reserve_keys(&mut self, name: &str, shown: &ColumnInference, own: &Recipe) {
        // Whole numbers have one spelling, but later rows may say `NA`.
        let is_plain = matches!(own.kind, Kind::Integer { .. }) && shown.is_plain();
        if !is_plain || self.setting.live {
            self.keep(
                Reserve::Typed,
                name,
                Recipe {
                    kind: Kind::Text,
                    manner: Manner::TextKey,
                    ascends: false,
                    ..own.clone()
                },
            );
        }
        if !is_plain {
            self.keep(
                Reserve::Watched,
                name,
                Recipe {
                    manner: Manner::Watched,
                    ..own.clone()
                },
            );
        }
    }

    fn reserve_finite_times(&mut self, name: &str, shown: &ColumnInference, own: &Recipe) {
        let kind = if own.kind.mark().is_some() {
            Kind::Null
        } else {
            own.kind
        };
        self.tell(name, shown, kind);
        for (reading, manner) in [(Reserve::Time, Manner::Time), (Reserve::End, Manner::End)] {
            self.keep(
                reading,
                name,
                Recipe {
                    kind,
                    manner,
                    ascends: false,
                    ..own.clone()
                },
            );
        }
    }

    /// `good` is what the cells that are times have shown.
    fn reserve_good_times(
        &mut self,
        name: &str,
        good: &ColumnInference,
        declared: Option<Kind>,
        role: Role,
        own: &Recipe,
    ) {
        let found = if good.values() == 0 {
            Kind::Null
        } else {
            self.verdict(good, self.setting).kind
        };
        let kind = declared.map_or(found, |declared| self.fitted(declared, good, found));
        if role.is_time || self.options.roles.times.is_empty() {
            self.tell(name, good, kind);
        }
        let recipe = Recipe {
            kind,
            manner: Manner::TolerantTime,
            ascends: false,
            ..own.clone()
        };
        self.reserve.push((
            self.field(&Reserve::Time.of(name), good, kind, role),
            recipe,
        ));
    }

    fn verdict(&self, shown: &ColumnInference, setting: Setting) -> Verdict {
        shown.verdict(self.sign.mark_for(shown.marked_numbers()), setting)
    }

    fn tell(&self, name: &str, shown: &ColumnInference, kind: Kind) {
        let guess = match kind {
            Kind::Time { .. } => shown.times.guess(name, self.type_options),
            _ if kind.mark().is_none() || self.type_options.mark.is_some() => None,
            _ => shown
                .marked_numbers()
                .and_then(|numbers| self.sign.guess(name, numbers)),
        };
        let about_years = matches!(kind, Kind::Time { .. })
            .then(|| shown.times.about_future_years(name, self.type_options));
        guess
            .into_iter()
            .chain(about_years.flatten())
            .for_each(|guess| self.type_options.guesses.tell(self.table, guess));
    }

    /// A declared type, spelled as the cells or the options show.
    fn fitted(&self, declared: Kind, shown: &ColumnInference, found: Kind) -> Kind {
        let shown = shown
            .marked_numbers()
            .and_then(|numbers| self.sign.mark_for(Some(numbers)));
        let mark = self
            .type_options
            .mark
            .or(shown)
            .unwrap_or(self.sign.default_mark());
        match declared {
            Kind::Integer { .. } => Kind::Integer { mark },
            Kind::Decimal {
                precision,
                places,
                trim,
                ..
            } => Kind::Decimal {
                mark,
                precision,
                places,
                trim,
            },
            Kind::Float { .. } => Kind::Float { mark },
            Kind::Time { shape, unit, .. } => {
                let (found_shape, spelling) = match found {
                    Kind::Time {
                        shape, spelling, ..
                    } => (Some(shape), spelling),
                    _ if self.type_options.pattern.is_some() => (None, Spelling::Pattern),
                    _ => (None, self.type_options.spelling),
                };
                let is_zoned = shape == TimeShape::Local
                    && (self.type_options.zone.is_some() || found_shape == Some(TimeShape::Zoned));
                Kind::Time {
                    shape: if is_zoned { TimeShape::Zoned } else { shape },
                    unit,
                    spelling,
                }
            }
            other => other,
        }
    }
}
