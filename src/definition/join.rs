//! A join tied to the columns of its two inputs. The logical node, the operator and the codecs share it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::physical_expr::PhysicalExpr;
use serde::{Deserialize, Serialize};

use super::output_columns::{Origin, OutputColumn, find_column, is_hidden, shown_name, standard_columns};
use crate::columnar::{KeyPart, TimeColumn, TimeScale, names_of};
use crate::spec::RuleSpec;
use crate::spec::{JoinKind, JoinOptions, JoinSpec, Side, WireKind, WireOptions};

/// A column with a part in the join, and what the user calls it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct NamedColumn {
    pub column: usize,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct InputColumns {
    /// How messages name it, such as `A (clicks.csv)`.
    pub label: String,
    pub keys: Vec<NamedColumn>,
    pub time: NamedColumn,
    pub arrival: Option<NamedColumn>,
    pub valid_to: Option<NamedColumn>,
    pub deleted: Option<NamedColumn>,
}

impl InputColumns {
    pub fn resolve(side: Side, label: String, spec: &JoinSpec, names: &[&str]) -> Result<Self> {
        let role = |option: &str, wanted: &String| {
            let column = find_column(names, wanted, option, &label)?;
            let name = match shown_name(names[column]) {
                None if is_hidden(names[column]) => format!("{option} expression"),
                shown => shown.unwrap_or(names[column]).to_owned(),
            };
            Ok(NamedColumn { column, name })
        };
        let own = &spec.sides[side];
        let time = own.time.as_ref().ok_or_else(|| {
            plan_datafusion_err!(
                "`time` is missing: name the time column of {label}, one of: {}",
                names.join(", ")
            )
        })?;
        let of_b = |option, name: &Option<String>| {
            name.as_ref().filter(|_| side == Side::B).map(|n| role(option, n))
        };
        Ok(Self {
            keys: own.key.iter().map(|key| role("key", key)).collect::<Result<_>>()?,
            time: role("time", time)?,
            arrival: spec.arrival.as_ref().map(|name| role("arrival", name)).transpose()?,
            valid_to: of_b("valid_to", &spec.valid_to).transpose()?,
            deleted: of_b("deleted", &spec.deleted).transpose()?,
            label,
        })
    }

    pub fn roles_mut(&mut self) -> impl Iterator<Item = &mut NamedColumn> {
        let optional = [&mut self.arrival, &mut self.valid_to, &mut self.deleted];
        self.keys.iter_mut().chain([&mut self.time]).chain(optional.into_iter().flatten())
    }

    pub fn describe(&self, role: &NamedColumn) -> String {
        format!("column '{}' of {}", role.name, self.label)
    }
}

/// A further test of each pair. The expression reads a batch of just `columns`.
#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub expr: Arc<dyn PhysicalExpr>,
    pub columns: Vec<(Side, usize)>,
}

impl Condition {
    pub fn schema(columns: &[(Side, usize)], inputs: [&Schema; 2]) -> SchemaRef {
        let field = |(side, column): &(Side, usize)| inputs[*side as usize].field(*column).clone();
        Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct JoinDefinition {
    #[serde(with = "WireKind")]
    pub kind: JoinKind,
    #[serde(with = "WireOptions")]
    pub options: JoinOptions,
    pub inputs: [InputColumns; 2],
    /// For each key, whether NULL is one of its values.
    pub nulls_equal: Vec<bool>,
    pub columns: Vec<OutputColumn>,
}

/// What follows from a definition and its inputs' types.
#[derive(Debug, Clone)]
pub(crate) struct TypedJoin {
    pub spec: JoinSpec,
    pub rule: RuleSpec,
    /// One for each key, and then any that only refine those.
    pub key_parts: Vec<KeyPart>,
    pub scale: TimeScale,
    pub arrival_scale: Option<TimeScale>,
    pub valid_to: Option<TimeColumn>,
    pub schema: SchemaRef,
}

impl JoinDefinition {
    /// Finds the columns that the options name. `tables` name the inputs in messages.
    pub fn new(
        kind: JoinKind,
        options: JoinOptions,
        schemas: [&Schema; 2],
        tables: [Option<&str>; 2],
    ) -> Result<Self> {
        let names = schemas.map(|schema| names_of(schema.fields()));
        Self::by_names(kind, options, [&names[0], &names[1]], tables)
    }

    /// As [`new`](Self::new). No type is needed for that.
    pub fn by_names(
        kind: JoinKind,
        options: JoinOptions,
        names: [&[&str]; 2],
        tables: [Option<&str>; 2],
    ) -> Result<Self> {
        let mut definition = Self::of_roles(kind, options, names, tables)?;
        definition.columns = standard_columns(&definition.spec()?, &definition.inputs, names)?;
        Ok(definition)
    }

    pub fn without_columns(
        kind: JoinKind,
        options: JoinOptions,
        schemas: [&Schema; 2],
        tables: [Option<&str>; 2],
    ) -> Result<Self> {
        let names = schemas.map(|schema| names_of(schema.fields()));
        Self::of_roles(kind, options, [&names[0], &names[1]], tables)
    }

    fn of_roles(
        kind: JoinKind,
        options: JoinOptions,
        names: [&[&str]; 2],
        tables: [Option<&str>; 2],
    ) -> Result<Self> {
        let spec = options.validate(kind).map_err(DataFusionError::Plan)?;
        let [a, b] = Side::BOTH.map(|side| {
            let label = tables[side as usize].map_or(side.to_string(), |table| format!("{side} ({table})"));
            InputColumns::resolve(side, label, &spec, names[side as usize])
        });
        let inputs = [a?, b?];
        let (a, b) = (inputs[0].keys.len(), inputs[1].keys.len());
        if a != b {
            return plan_err!("`key` names {a} columns of A and {b} of B: give both sides the same number");
        }
        Ok(Self { kind, options, inputs, nulls_equal: vec![spec.nulls_equal; a], columns: Vec::new() })
    }

    pub fn spec(&self) -> Result<JoinSpec> {
        self.options.validate(self.kind).map_err(DataFusionError::Plan)
    }

    pub fn typed(&self, schemas: [&Schema; 2]) -> Result<TypedJoin> {
        let spec = self.spec()?;
        let time_column = |side: usize, role: &NamedColumn, unit| {
            TimeColumn::new(self.inputs[side].describe(role), schemas[side].field(role.column), unit)
        };
        let [a, b] = &self.inputs;
        let units = [spec.sides.a.time_unit, spec.sides.b.time_unit];
        let times = [time_column(0, &a.time, units[0])?, time_column(1, &b.time, units[1])?];
        let scale = TimeScale::new(times, self.options.lengths())?;
        if units != [None, None] && !scale.has_unit() {
            return plan_err!(
                "`time_unit` is for a time column of numbers, which {} is not",
                a.describe(&a.time)
            );
        }
        let arrival_scale = match (&a.arrival, &b.arrival) {
            (Some(a), Some(b)) => {
                Some(TimeScale::new([time_column(0, a, units[0])?, time_column(1, b, units[1])?], [])?)
            }
            _ => None,
        };
        let valid_to = b.valid_to.as_ref().map(|role| time_column(1, role, units[1])).transpose()?;
        valid_to.iter().try_for_each(|column| column.check_against(scale.column(Side::B)))?;
        if let Some(role) = &b.deleted {
            let found = schemas[1].field(role.column).data_type();
            if !matches!(found, DataType::Boolean | DataType::Null) && !found.is_integer() {
                return plan_err!(
                    "`deleted`: {} is of type {found}, but must hold true or false",
                    b.describe(role)
                );
            }
        }
        self.check_periods(schemas)?;
        let key_parts = self.key_parts(schemas)?;
        let fields = self.columns.iter().map(|column| field_of(column, &spec, &key_parts, &scale, schemas));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let rule = RuleSpec::of(&spec).and_then(|rule| rule.in_ticks(|length| scale.length(length)));
        Ok(TypedJoin {
            rule: rule.map_err(DataFusionError::Plan)?,
            spec,
            key_parts,
            scale,
            arrival_scale,
            valid_to,
            schema,
        })
    }

    /// pandas stores a period as a count of its own frequency, so a month would pass for a quarter.
    fn check_periods(&self, schemas: [&Schema; 2]) -> Result<()> {
        let [a, b] = &self.inputs;
        let across =
            a.keys.iter().zip(&b.keys).chain([(&a.time, &b.time)]).chain(a.arrival.iter().zip(&b.arrival));
        for (own, other) in across.chain(b.valid_to.iter().map(|end| (&a.time, end))) {
            let fields = [schemas[0].field(own.column), schemas[1].field(other.column)];
            let [own_frequency, other_frequency] = fields.map(|field| {
                field
                    .extension_type_metadata()
                    .filter(|_| field.extension_type_name() == Some("pandas.period"))
            });
            if own_frequency != other_frequency && fields.iter().all(|field| !field.data_type().is_null()) {
                return plan_err!(
                    "{} and {} are not periods of one frequency: make times of them, as with .dt.to_timestamp()",
                    a.describe(own),
                    b.describe(other)
                );
            }
        }
        Ok(())
    }

    fn key_parts(&self, schemas: [&Schema; 2]) -> Result<Vec<KeyPart>> {
        let [a, b] = &self.inputs;
        let part = |(key, (key_a, key_b)): (usize, (&NamedColumn, &NamedColumn))| {
            let (type_a, type_b) =
                (schemas[0].field(key_a.column).data_type(), schemas[1].field(key_b.column).data_type());
            KeyPart::new(key, [type_a, type_b], self.nulls_equal[key]).ok_or_else(|| {
                plan_datafusion_err!(
                    "the keys have no common type: {} is {type_a} and {} is {type_b}; cast one of them",
                    a.describe(key_a),
                    b.describe(key_b)
                )
            })
        };
        let values = a.keys.iter().zip(&b.keys).enumerate().map(part).collect::<Result<Vec<_>>>()?;
        Ok(values.iter().cloned().chain(values.iter().filter_map(KeyPart::remainder)).collect())
    }
}

fn field_of(
    column: &OutputColumn,
    spec: &JoinSpec,
    keys: &[KeyPart],
    scale: &TimeScale,
    inputs: [&Schema; 2],
) -> Field {
    let may_lack = |side: Side| spec.how.keeps_single(side.other());
    let outer = may_lack(Side::A) || may_lack(Side::B);
    let name = &column.name;
    match column.origin {
        Origin::Key { index, shown } => {
            inputs[0].field(shown).clone().with_data_type(keys[index].data_type.clone()).with_nullable(true)
        }
        Origin::A(index) => inputs[0]
            .field(index)
            .clone()
            .with_nullable(inputs[0].field(index).is_nullable() || may_lack(Side::A)),
        Origin::B(index) => inputs[1]
            .field(index)
            .clone()
            .with_nullable(inputs[1].field(index).is_nullable() || may_lack(Side::B)),
        Origin::WindowStart | Origin::WindowEnd => Field::new(name, scale.point_type(), outer),
        Origin::Gap => Field::new(name, scale.gap_type(), outer),
        Origin::Status => Field::new(name, DataType::Utf8, false),
    }
    .with_name(name)
}
