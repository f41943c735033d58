//! A join tied to the columns of its inputs. The logical node, the operator and the codecs share it.
//!
//! A [`JoinDefinition`] is plain data, and needs only the names of the columns. The types come later, in `typed`, so
//! that it can outlast the optimizer's changes to its inputs.

use arrow::datatypes::{DataType, Schema};
use datafusion::common::{Result, plan_err};
use serde::{Deserialize, Serialize};

use super::input_roles::{InputRoles, NamedColumn};
use super::output_columns::{OutputColumn, standard_columns};
use crate::columnar::{TimeColumn, TimeScale, ZoneRules, names_of, values_of};
use crate::expression::ValueRules;
use crate::spec::{JoinKind, JoinOptions, JoinSpec, PerSide, Side, WireKind, WireOptions, counted};

/// What a join needs to know of an input to find its columns. No type is needed for that.
pub(crate) struct InputNames<'a> {
    pub columns: Vec<&'a str>,
    /// For messages.
    pub table: Option<&'a str>,
}

impl<'a> InputNames<'a> {
    pub fn of(schema: &'a Schema) -> Self {
        Self {
            columns: names_of(schema.fields()),
            table: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct JoinDefinition {
    #[serde(with = "WireKind")]
    pub kind: JoinKind,
    #[serde(with = "WireOptions")]
    pub options: JoinOptions,
    pub inputs: PerSide<InputRoles>,
    /// For each key, whether NULL is one of its values.
    pub nulls_equal: Vec<bool>,
    pub columns: Vec<OutputColumn>,
    pub rules: ValueRules,
    /// It stands in for an ordinary SQL join, and so compares text and the ends of ranges as SQL does.
    pub compares_as_sql: bool,
}

impl JoinDefinition {
    /// Finds the columns that the options name, and gives the join its usual output.
    pub fn new(kind: JoinKind, options: JoinOptions, names: &PerSide<InputNames>) -> Result<Self> {
        let mut definition = Self::without_output(kind, options, names)?;
        let names = names.each_ref().map(|names| &names.columns[..]);
        definition.columns = standard_columns(&definition.spec()?, &definition.inputs, names)?;
        Ok(definition)
    }

    pub fn without_output(
        kind: JoinKind,
        options: JoinOptions,
        names: &PerSide<InputNames>,
    ) -> Result<Self> {
        let spec = options.validate(kind)?;
        let inputs = PerSide::try_from_fn(|side| {
            let label = names[side]
                .table
                .map_or(side.to_string(), |table| side.label(table));
            InputRoles::resolve(
                side,
                label,
                &options,
                &spec,
                names.each_ref().map(|own| &own.columns[..]),
            )
        })?;

        let (a, b) = (inputs.a.keys.len(), inputs.b.keys.len());
        if a != b {
            return plan_err!(
                "`key` names {} of A and {b} of B: give both sides the same number",
                counted(a, "column")
            );
        }
        Ok(Self {
            kind,
            options,
            inputs,
            nulls_equal: vec![spec.nulls_equal; a],
            columns: Vec::new(),
            rules: ValueRules::default(),
            compares_as_sql: false,
        })
    }

    pub fn with_rules(self, rules: ValueRules) -> Self {
        Self { rules, ..self }
    }

    pub fn spec(&self) -> Result<JoinSpec> {
        Ok(self.options.validate(self.kind)?)
    }

    /// The unit in which the times are compared. It fails if their types do not go together.
    pub(super) fn time_scale(&self, schemas: PerSide<&Schema>) -> Result<TimeScale> {
        let spec = self.spec()?;
        let type_of = |side: Side, named: &NamedColumn| {
            values_of(schemas[side].field(named.column).data_type())
        };
        let has_zoned = Side::BOTH.into_iter().any(|side| {
            let InputRoles { time, end, .. } = &self.inputs[side];
            let mut columns = end.iter().chain([time]);
            columns.any(|named| matches!(type_of(side, named), DataType::Timestamp(_, Some(_))))
        });
        // A reader leaves the dates of a typed file as they are, since they may only be passed on.
        let zone = self
            .rules
            .timezone
            .as_deref()
            .filter(|_| has_zoned)
            .and_then(ZoneRules::of);
        let column = |side: Side, named: &NamedColumn| -> Result<_> {
            let column = TimeColumn::new(
                self.inputs[side].describe(named),
                schemas[side].field(named.column),
                spec.sides[side].time_unit,
            )?;
            Ok(match (type_of(side, named), &zone) {
                (DataType::Date32 | DataType::Date64, Some(zone)) => column.placed_in(zone),
                _ => column,
            })
        };
        let end = |side: Side| {
            let named = self.inputs[side].end.as_ref();
            named.map(|named| column(side, named)).transpose()
        };
        TimeScale::new(
            PerSide::try_from_fn(|side| column(side, &self.inputs[side].time))?,
            PerSide::try_from_fn(end)?,
            self.options.lengths(),
        )
    }
}
