//! What follows from a join's definition and the types of its inputs.
//!
//! A [`TypedJoin`] is all that the engine needs to know: the rule with its lengths in ticks, how keys are compared, and
//! the output's schema. It never changes, and all partitions share it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Result, plan_datafusion_err, plan_err};

use super::aggregation::Aggregation;
use super::input_roles::{InputRoles, NamedColumn};
use super::join::JoinDefinition;
use super::output_columns::{Origin, OutputColumn};
use super::timing::{Timing, calendar_note};
use crate::columnar::{
    CalendarBounds, KeyPart, LocalDays, Moves, RangeEnds, TimeColumn, TimeScale, ZoneRules,
    values_of,
};
use crate::expression::{OddText, check_key, odd_cell_in};
use crate::joiner::FrameBounds;
use crate::spec::{Amount, JoinKind, JoinSpec, PerSide, RuleSpec, Side};

#[derive(Debug)]
pub(crate) struct TypedJoin {
    pub spec: JoinSpec,
    pub rule: RuleSpec,
    /// It is a window join that does not look ahead, and nobody has chosen that.
    pub has_default_policy: bool,
    pub inputs: PerSide<InputRoles>,
    /// One for each key, and then any that only refine those.
    pub key_parts: Vec<KeyPart>,
    pub scale: TimeScale,
    pub arrival_scale: Option<TimeScale>,
    pub valid_to: Option<TimeColumn>,
    /// For each side whose rows are ranges.
    pub ends: PerSide<Option<RangeEnds>>,
    /// The exact bounds, where the rule has wider ones. The aggregating join has them in its frames.
    pub calendar_bounds: Option<Arc<CalendarBounds>>,
    pub local_days: Option<Arc<LocalDays>>,
    pub horizons: Option<Arc<Moves>>,
    /// For the aggregating join: one for each of its `windows`, or its only one.
    pub frames: Vec<FrameBounds>,
    calendar_zone: Option<ZoneRules>,
    pub aggregation: Option<Arc<Aggregation>>,
    pub columns: Vec<OutputColumn>,
    pub schema: SchemaRef,
}

impl TypedJoin {
    /// Fails if the types do not fit the join. Any aggregates are left without a type.
    pub fn new(definition: &JoinDefinition, schemas: PerSide<&Schema>) -> Result<Self> {
        Self::with_aggregation(definition, schemas, None)
    }

    pub fn with_aggregation(
        definition: &JoinDefinition,
        schemas: PerSide<&Schema>,
        aggregation: Option<Arc<Aggregation>>,
    ) -> Result<Self> {
        let mut spec = definition.spec()?;
        let mut scale = definition.time_scale(schemas)?;
        let Timing {
            rule,
            calendar_bounds,
            local_days,
            horizons,
            frames,
            calendar_zone,
        } = Timing::new(&mut spec, &mut scale, definition.rules.timezone.as_ref())?;
        let inputs = Inputs {
            roles: &definition.inputs,
            schemas,
            spec: &spec,
            aggregation: aggregation.as_deref(),
            horizons: horizons.as_deref(),
        };
        let PerSide { a, b } = inputs.roles;

        if spec.sides.iter().any(|side| side.time_unit.is_some()) && !scale.has_unit() {
            return plan_err!(
                "`time_unit` is for a time column of numbers, which {} is not",
                a.describe(&a.time)
            );
        }
        let arrivals = a.arrival.as_ref().zip(b.arrival.as_ref());
        let arrival_scale = arrivals
            .map(|(a, b)| TimeScale::new(inputs.times(a, b)?, PerSide::default(), []))
            .transpose()?;
        let valid_to = b
            .valid_to
            .as_ref()
            .map(|end| inputs.time(Side::B, end))
            .transpose()?;
        valid_to
            .iter()
            .try_for_each(|column| column.check_against(scale.column(Side::B)))?;
        inputs.check_deleted()?;
        inputs.check_interpolated()?;
        inputs.check_periods()?;

        let ends = PerSide::from_fn(|side| inputs.range_ends(side, &scale, definition));
        let key_parts = inputs.key_parts(definition)?;
        let fields = definition
            .columns
            .iter()
            .map(|column| inputs.field_of(column, &key_parts, &scale));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Ok(Self {
            has_default_policy: spec.kind == JoinKind::Window
                && !spec.policy.looks_ahead()
                && !definition.options.has("policy"),
            rule,
            calendar_bounds,
            local_days,
            horizons,
            frames,
            calendar_zone,
            aggregation,
            inputs: definition.inputs.clone(),
            columns: definition.columns.clone(),
            spec,
            key_parts,
            scale,
            arrival_scale,
            valid_to,
            ends,
            schema,
        })
    }

    /// How far a row of an input with `lateness` may leap ahead without being taken for a stray, in ticks.
    pub fn max_jump(&self, side: Side) -> Option<i128> {
        let (own, scale) = (&self.spec.sides[side], &self.scale);
        let lateness = scale.length(own.lateness?);
        match own.max_jump {
            Some(given) => Some(scale.length(given)),
            None => scale
                .counts_seconds()
                .then(|| lateness + scale.length(Amount::DAY)),
        }
    }

    /// What the user may not expect of it.
    pub fn note(&self) -> Option<&'static str> {
        calendar_note(&self.spec, &self.scale)
    }

    /// Whether the rule's pairs must be tested against the calendar. Lookups ask it themselves.
    pub fn tests_calendar_bounds(&self) -> bool {
        self.calendar_bounds.is_some() && !matches!(self.rule, RuleSpec::Lookups { .. })
    }

    /// Whether it aggregates under a condition.
    pub fn tests_windows(&self) -> bool {
        !self.frames.is_empty() && self.spec.condition.is_some()
    }

    /// The zone whose calendar it follows, if it follows any.
    pub fn calendar_zone(&self) -> Option<&ZoneRules> {
        self.calendar_zone.as_ref()
    }
}

struct Inputs<'a> {
    roles: &'a PerSide<InputRoles>,
    schemas: PerSide<&'a Schema>,
    spec: &'a JoinSpec,
    aggregation: Option<&'a Aggregation>,
    horizons: Option<&'a Moves>,
}

impl Inputs<'_> {
    fn time(&self, side: Side, named: &NamedColumn) -> Result<TimeColumn> {
        let field = self.schemas[side].field(named.column);
        TimeColumn::new(
            self.roles[side].describe(named),
            field,
            self.spec.sides[side].time_unit,
        )
    }

    fn times(&self, a: &NamedColumn, b: &NamedColumn) -> Result<PerSide<TimeColumn>> {
        Ok(PerSide::new(self.time(Side::A, a)?, self.time(Side::B, b)?))
    }

    fn range_ends(
        &self,
        side: Side,
        scale: &TimeScale,
        definition: &JoinDefinition,
    ) -> Option<RangeEnds> {
        let field = self.schemas[side].field(self.roles[side].end.as_ref()?.column);
        let column = scale.ends[side].clone()?;
        let is_included = self.spec.sides[side].end_inclusive;
        Some(match definition.compares_as_sql {
            true => RangeEnds::operand(column, is_included),
            false => RangeEnds::new(column, field, is_included, scale),
        })
    }

    fn check_deleted(&self) -> Result<()> {
        let Some(deleted) = &self.roles.b.deleted else {
            return Ok(());
        };
        match self.schemas.b.field(deleted.column).data_type() {
            DataType::Boolean | DataType::Null => Ok(()),
            number if number.is_integer() => Ok(()),
            other => plan_err!(
                "`deleted`: {} is of type {other}, but must hold true or false",
                self.roles.b.describe(deleted)
            ),
        }
    }

    fn check_interpolated(&self) -> Result<()> {
        let b = &self.roles.b;
        for role in &b.interpolated {
            let (field, column) = (self.schemas.b.field(role.column), b.describe(role));
            let data_type = values_of(field.data_type());
            if let Some(cause) = odd_cell_in(field) {
                return plan_err!("`interpolate`: {}", OddText(cause.clone()));
            }
            if b.keys.iter().any(|key| key.column == role.column) {
                return plan_err!(
                    "`interpolate`: {column} is a key; name the values to interpolate"
                );
            }
            if !data_type.is_numeric() && !data_type.is_null() {
                return plan_err!(
                    "`interpolate`: {column} is of type {data_type}, but must hold numbers; leave it out to get \
                     the value of the version before"
                );
            }
        }
        Ok(())
    }

    /// pandas stores a period as a count of its own frequency, so a month would pass for a quarter.
    fn check_periods(&self) -> Result<()> {
        let PerSide { a, b } = self.roles;
        let across = a
            .keys
            .iter()
            .zip(&b.keys)
            .chain([(&a.time, &b.time)])
            .chain(a.arrival.iter().zip(&b.arrival));
        let ends_of_a = a.end.iter().map(|end| (end, &b.time));
        let ends_of_b = b.valid_to.iter().chain(&b.end).map(|end| (&a.time, end));
        for (own, other) in across.chain(ends_of_a).chain(ends_of_b) {
            let fields = [
                self.schemas.a.field(own.column),
                self.schemas.b.field(other.column),
            ];
            let [own_frequency, other_frequency] = fields.map(|field| {
                field
                    .extension_type_metadata()
                    .filter(|_| field.extension_type_name() == Some("pandas.period"))
            });
            if own_frequency != other_frequency
                && fields.iter().all(|field| !field.data_type().is_null())
            {
                return plan_err!(
                    "{} and {} are not periods of one frequency: make times of them, as with .dt.to_timestamp()",
                    a.describe(own),
                    b.describe(other)
                );
            }
        }
        Ok(())
    }

    fn key_parts(&self, definition: &JoinDefinition) -> Result<Vec<KeyPart>> {
        let PerSide { a, b } = self.roles;
        let part = |(key, (key_a, key_b)): (usize, (&NamedColumn, &NamedColumn))| {
            let fields = PerSide::new(
                self.schemas.a.field(key_a.column),
                self.schemas.b.field(key_b.column),
            );
            fields.iter().try_for_each(|field| check_key(field))?;
            let (type_a, type_b) = (fields.a.data_type(), fields.b.data_type());
            let part = KeyPart::new(key, [type_a, type_b], definition.nulls_equal[key]);
            let part = part.map(|part| match definition.compares_as_sql {
                true => part,
                false => part.beside_text_files(fields),
            });
            part.ok_or_else(|| {
                plan_datafusion_err!(
                    "the keys have no common type: {} is {type_a} and {} is {type_b}; cast one of them",
                    a.describe(key_a),
                    b.describe(key_b)
                )
            })
        };
        let values = a
            .keys
            .iter()
            .zip(&b.keys)
            .enumerate()
            .map(part)
            .collect::<Result<Vec<_>>>()?;
        Ok(values
            .iter()
            .cloned()
            .chain(values.iter().filter_map(KeyPart::remainder))
            .collect())
    }

    fn field_of(&self, column: &OutputColumn, keys: &[KeyPart], scale: &TimeScale) -> Field {
        let may_lack = |side: Side| self.spec.how.keeps_single(side.other());
        let of_input = |side: Side, index: usize| {
            let field = self.schemas[side].field(index);
            field
                .clone()
                .with_nullable(field.is_nullable() || may_lack(side))
        };
        let is_outer = may_lack(Side::A) || may_lack(Side::B);

        let name = &column.name;
        let field = match column.origin {
            Origin::Key { index, shown } => of_input(Side::A, shown)
                .with_data_type(keys[index].data_type.clone())
                .with_nullable(true),
            Origin::A(index) => of_input(Side::A, index),
            Origin::B(index) => of_input(Side::B, index),
            Origin::WindowStart | Origin::WindowEnd => {
                Field::new(name, scale.point_type(), is_outer)
            }
            Origin::Interpolated(_) => Field::new(name, DataType::Float64, true),
            Origin::Horizon => {
                let shown = self.horizons.map(|own| own.shown.data_type().clone());
                Field::new(name, shown.unwrap_or(DataType::Null), false)
            }
            Origin::Gap => Field::new(name, scale.gap_type(), is_outer),
            Origin::Overlap => Field::new(name, scale.gap_type(), true),
            Origin::Candidates(side) => Field::new(name, DataType::Int64, may_lack(side)),
            Origin::Aggregate { item, .. } => match self.aggregation {
                Some(aggregation) => Field::clone(&aggregation.item_fields[item]),
                None => Field::new(name, DataType::Null, true),
            },
            Origin::Status => Field::new(name, DataType::Utf8, false),
        };
        field.with_name(name)
    }
}
