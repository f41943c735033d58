//! `aggregates`, from its text to what the engine evaluates.
//!
//! An *item* is one column of the output, such as `sum(x) / count(*)`. That one has two *calls*.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result, ScalarValue, plan_err};
use datafusion::functions_aggregate::approx_median::ApproxMedian;
use datafusion::functions_aggregate::approx_percentile_cont::ApproxPercentileCont;
use datafusion::functions_aggregate::approx_percentile_cont_with_weight::ApproxPercentileContWithWeight;
use datafusion::logical_expr::{Expr, lit};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Column as PhysicalColumn;
use datafusion::physical_expr::utils::collect_columns;

use super::input_roles::SideColumn;
use super::scope::{OVERLAP, Scope, prefixed};
use crate::columnar::{TRIM_ZEROS, has_spare_places, values_of};
use crate::expression::{
    Functions, OfWindows, TICK, analyzed, check_is_plain, compile, compile_call, parse_items,
};
use crate::spec::{Edition, JoinSpec, Side};

const OPTION: &str = "aggregates";

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub function: Arc<AggregateFunctionExpr>,
    pub filter: Option<Arc<dyn PhysicalExpr>>,
}

impl Call {
    /// Whether it reads the overlap or a column of A. Then a row of B has another value in each window that holds it.
    pub fn reads_pair(&self) -> bool {
        let of_a = prefixed(Side::A, "");
        (self.operands().chain(self.filter.clone()))
            .flat_map(|own| collect_columns(&own))
            .any(|column| column.name() == OVERLAP || column.name().starts_with(&of_a))
    }

    /// Which of our own functions it is, if it is one.
    pub fn of_windows(&self) -> Option<OfWindows> {
        self.function.fun().inner().downcast_ref().copied()
    }

    /// Those of its arguments and then of its `ORDER BY`, without any dictionary.
    pub fn types(&self, schema: &Schema) -> Result<Vec<DataType>> {
        let type_of = |own: Arc<dyn PhysicalExpr>| Ok(values_of(&own.data_type(schema)?).clone());
        self.operands().map(type_of).collect()
    }

    /// Its arguments, and then its `ORDER BY`.
    pub fn operands(&self) -> impl Iterator<Item = Arc<dyn PhysicalExpr>> {
        let order = self
            .function
            .order_bys()
            .iter()
            .map(|by| Arc::clone(&by.expr));
        self.function.expressions().into_iter().chain(order)
    }

    /// Some functions refuse a type only when they are about to run.
    fn check_types(&self, schema: &Schema) -> Result<()> {
        let Some(own) = self.of_windows() else {
            return self.function.create_accumulator().map(drop);
        };
        let is_taken = |data_type: &DataType| match own {
            OfWindows::TimeWeightedAvg => data_type.is_numeric(),
            _ => RowConverter::supports_fields(&[SortField::new(data_type.clone())]),
        };
        match self.types(schema)?.into_iter().find(|own| !is_taken(own)) {
            Some(other) => plan_err!(
                "{}() takes no values of type {other}",
                self.function.fun().name()
            ),
            None => Ok(()),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Aggregation {
    /// The items before they were compiled, which is how a cluster sends them.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub planned: Vec<Expr>,
    /// The calls read a batch of these columns, and after them of any overlap and tick. Those of A come first.
    pub columns: Vec<SideColumn>,
    pub columns_schema: SchemaRef,
    /// No two are the same.
    pub calls: Vec<Call>,
    /// The items read a batch of those columns of A, and after them of a column for each call.
    pub calls_schema: SchemaRef,
    pub items: Vec<Arc<dyn PhysicalExpr>>,
    pub item_fields: Vec<FieldRef>,
}

impl Aggregation {
    pub fn reads_overlap(&self) -> bool {
        self.columns_schema.column_with_name(OVERLAP).is_some()
    }

    /// Whether some call weighs its rows by time, and so needs their ticks and the bounds of its windows.
    pub fn weighs_time(&self) -> bool {
        self.columns_schema.column_with_name(TICK).is_some()
    }

    pub fn call_fields(&self) -> &[FieldRef] {
        &self.calls_schema.fields()[self.columns_of_a().len()..]
    }

    pub fn columns_of_a(&self) -> &[SideColumn] {
        &self.columns[..self.calls_schema.fields().len() - self.calls.len()]
    }

    /// Whether some call estimates a percentile. Its result would depend on when its summary was saved.
    pub fn estimates(&self) -> bool {
        self.calls
            .iter()
            .map(|call| call.function.fun().inner())
            .any(|function| {
                function.is::<ApproxMedian>()
                    || function.is::<ApproxPercentileCont>()
                    || function.is::<ApproxPercentileContWithWeight>()
            })
    }

    /// Finds every mistake in the items, while all columns are still there for the message to list.
    pub(super) fn plan(
        spec: &JoinSpec,
        scope: &Scope,
        functions: &mut Functions,
    ) -> Result<Vec<Expr>> {
        let mut items = Vec::new();
        for text in &spec.aggregates {
            for item in parse_items(text)? {
                let planned = scope.plan_item(item.expr, functions).and_then(|item| {
                    let item = item.unalias_nested().data;
                    check_item(&item)?;
                    Ok(item)
                });
                items.push(planned.map_err(|error| scope.refusal(OPTION, &error))?);
            }
        }
        if !items.is_empty() {
            Self::compile(&items, scope, &functions.config())?;
        }
        Ok(items)
    }

    /// `None` for a join that has no items.
    pub fn compile(
        items: &[Expr],
        scope: &Scope,
        config: &ConfigOptions,
    ) -> Result<Option<Arc<Self>>> {
        if items.is_empty() {
            return Ok(None);
        }
        let (columns, schema) = scope.read_by(items)?;
        let mut compiler = Compiler {
            columns_of_a: columns.iter().filter(|own| own.side == Side::A).count(),
            schema,
            config: Arc::new(config.clone()),
            calls: Vec::new(),
            places: HashMap::new(),
        };
        let compiled = items.iter().map(|item| {
            match scope
                .rules
                .apply(item.clone(), &compiler.schema)
                .and_then(|item| compiler.item(&item))
            {
                // Without rows there are no types, which not every function can take.
                Err(_)
                    if scope.is_untyped(Side::B)
                        || (scope.is_untyped(Side::A) && compiler.columns_of_a > 0) =>
                {
                    compiler.item(&lit(ScalarValue::Null))
                }
                compiled => compiled.map_err(|error| scope.refusal(OPTION, &error)),
            }
        });
        let compiled: Vec<_> = compiled.collect::<Result<_>>()?;

        let calls_schema = Arc::new(compiler.schema_of(0..compiler.calls.len()));
        let fields = compiled.iter().zip(items).map(|(compiled, item)| {
            let mut field = Field::clone(&*compiled.return_field(&calls_schema)?);
            let mut read = item.column_refs().into_iter().filter_map(|column| {
                compiler
                    .schema
                    .field_with_unqualified_name(&column.name)
                    .ok()
            });
            if field.data_type().is_decimal()
                && scope.rules.edition > Edition::First
                && matches!(item, Expr::AggregateFunction(_) | Expr::Column(_))
                && read.any(|column| has_spare_places(column))
            {
                field
                    .metadata_mut()
                    .insert(TRIM_ZEROS.to_owned(), String::new());
            }
            Ok(Arc::new(field))
        });
        Ok(Some(Arc::new(Self {
            planned: items.to_vec(),
            columns,
            columns_schema: Arc::clone(compiler.schema.inner()),
            calls: compiler.calls,
            item_fields: fields.collect::<Result<_>>()?,
            calls_schema,
            items: compiled,
        })))
    }
}

/// The columns of B stand inside calls, and nothing but calls looks beyond one row.
fn check_item(item: &Expr) -> Result<()> {
    let outside = item.clone().transform_down(|part| match part {
        Expr::AggregateFunction(_) => {
            part.apply_children(|child| check_is_plain(child).map(|()| TreeNodeRecursion::Continue))?;
            Ok(Transformed::yes(lit(ScalarValue::Null)))
        }
        Expr::Column(Column { name, .. }) if !name.starts_with(&prefixed(Side::A, "")) => plan_err!(
            "{name} must stand inside an aggregate function, as in last_value({name}), since a window has many rows"
        ),
        other => Ok(Transformed::no(other)),
    })?;
    check_is_plain(&outside.data)
}

struct Compiler {
    schema: DFSchema,
    /// So many of its first columns are A's.
    columns_of_a: usize,
    config: Arc<ConfigOptions>,
    calls: Vec<Call>,
    /// Of each call among them.
    places: HashMap<Expr, usize>,
}

impl Compiler {
    /// It is compiled against just its own calls, so that its cost does not grow with the other items.
    fn item(&mut self, item: &Expr) -> Result<Arc<dyn PhysicalExpr>> {
        let item = analyzed(item.clone(), &self.schema, &self.config)?;
        let mut own = Vec::new();
        let over_calls = item.transform_down(|part| match part {
            Expr::AggregateFunction(_) => {
                let place = self.place_of(part)?;
                own.push(place);
                Ok(Transformed::yes(Expr::Column(Column::from_name(
                    place.to_string(),
                ))))
            }
            other => Ok(Transformed::no(other)),
        })?;
        own.sort_unstable();
        own.dedup();

        let schema = self.schema_of(own.iter().copied()).try_into()?;
        let among_all = compile(over_calls.data, &schema, &self.config)?.transform_up(|part| {
            Ok(match part.downcast_ref::<PhysicalColumn>() {
                Some(call) if let Some(place) = call.index().checked_sub(self.columns_of_a) => {
                    Transformed::yes(Arc::new(PhysicalColumn::new(
                        call.name(),
                        self.columns_of_a + own[place],
                    )) as _)
                }
                _ => Transformed::no(part),
            })
        });
        Ok(among_all?.data)
    }

    fn place_of(&mut self, call: Expr) -> Result<usize> {
        if let Some(place) = self.places.get(&call) {
            return Ok(*place);
        }
        let lowered = compile_call(&call, &self.schema, &self.config)?;
        let compiled = Call {
            function: lowered.aggregate,
            filter: lowered.filter,
        };
        compiled.check_types(self.schema.as_arrow())?;
        self.places.insert(call, self.calls.len());
        self.calls.push(compiled);
        Ok(self.calls.len() - 1)
    }

    /// The columns of A, and a column for each of these calls, named by its place.
    fn schema_of(&self, places: impl Iterator<Item = usize>) -> Schema {
        let field = |place: usize| {
            Field::clone(&self.calls[place].function.field()).with_name(place.to_string())
        };
        let of_a = self.schema.fields()[..self.columns_of_a].iter();
        Schema::new(Vec::from_iter(
            of_a.map(|own| Field::clone(own)).chain(places.map(field)),
        ))
    }
}
