//! The logical node of all the joins. It knows its inputs' columns by their places.
//!
//! [`TimeJoin`] is a DataFusion extension node. It tells the optimizer which input columns it needs, and when others
//! are pruned, it moves its places along.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, DFSchemaRef, Result, TableReference, internal_datafusion_err};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use serde::{Deserialize, Serialize};

use super::config::LateHandling;
use super::requested_order::{with_sorts_kept, without_time_sort};
use super::reserve::Reserve;
use crate::definition::{
    Aggregation, JoinDefinition, OptionExprs, Origin, Scope, SideColumn, TypedJoin, is_hidden,
};
use crate::spec::{PerSide, Side};

/// What the node holds besides plans and expressions.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct Details {
    pub definition: JoinDefinition,
    /// As in a SQL join, output columns keep the names of their tables.
    pub qualified: bool,
    pub late: LateHandling,
    /// A lateness for each side that applies only if it turns out to be unbounded.
    pub live_lateness: PerSide<Option<String>>,
    /// The side had an `ORDER BY` of its time, which is left to the join. If it is bounded, no row is late.
    pub sorted_by_time: PerSide<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct TimeJoin {
    pub inputs: PerSide<LogicalPlan>,
    pub details: Details,
    /// The rest of a SQL join's `ON`. It tests each pair that the rule has made.
    pub pair_filter: Option<Expr>,
    /// The optimizer is not shown these, since their columns have names of their own.
    pub option_exprs: OptionExprs,
    /// A filter from above that reads no column. See `with_exprs_and_inputs`.
    pub output_filter: Option<Expr>,
    schema: DFSchemaRef,
}

impl TimeJoin {
    /// The top of the plan, if that is a time join.
    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        match plan {
            LogicalPlan::Extension(Extension { node }) => node.as_any().downcast_ref(),
            _ => None,
        }
    }

    pub fn plan(
        mut inputs: PerSide<LogicalPlan>,
        mut details: Details,
        pair_filter: Option<Expr>,
        option_exprs: OptionExprs,
    ) -> Result<LogicalPlan> {
        let in_time_order = details.definition.spec()?.is_in_time_order();
        for side in Side::BOTH {
            let plan = &mut inputs[side];
            let time = details.definition.inputs[side].time.column;
            let unsorted = without_time_sort(plan, time).filter(|_| in_time_order);
            details.sorted_by_time[side] = unsorted.is_some();
            *plan = with_sorts_kept(unsorted.unwrap_or_else(|| plan.clone()))?;
        }
        Ok(LogicalPlan::Extension(Extension {
            node: Arc::new(Self::from_parts(
                inputs,
                details,
                pair_filter,
                option_exprs,
                None,
            )?),
        }))
    }

    pub fn from_parts(
        inputs: PerSide<LogicalPlan>,
        details: Details,
        pair_filter: Option<Expr>,
        option_exprs: OptionExprs,
        output_filter: Option<Expr>,
    ) -> Result<Self> {
        let schemas = inputs.each_ref().map(|input| input.schema().as_arrow());
        let scope = Scope::new(&details.definition, schemas);
        let aggregation =
            Aggregation::compile(&option_exprs.aggregates, &scope, &ConfigOptions::default())?;
        let fields = TypedJoin::with_aggregation(&details.definition, schemas, aggregation)?.schema;
        let table_of = |origin: Origin| -> Option<TableReference> {
            let SideColumn { side, index } = origin.source().filter(|_| details.qualified)?;
            inputs[side].schema().qualified_field(index).0.cloned()
        };
        let tables = details
            .definition
            .columns
            .iter()
            .map(|column| table_of(column.origin))
            .collect();
        let schema = Arc::new(DFSchema::from_field_specific_qualified_schema(
            tables, &fields,
        )?);
        Ok(Self {
            inputs,
            details,
            pair_filter,
            option_exprs,
            output_filter,
            schema,
        })
    }
}

/// Where each column of `old` stands in `new`, unless it was pruned.
fn places_in(old: &DFSchema, new: &DFSchema) -> Vec<Option<usize>> {
    let places: HashMap<_, _> = new
        .iter()
        .enumerate()
        .map(|(place, (table, field))| ((table, field.name()), place))
        .collect();
    old.iter()
        .map(|(table, field)| places.get(&(table, field.name())).copied())
        .collect()
}

impl PartialOrd for TimeJoin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let [own, others] = [self, other].map(|node| {
            (
                &node.inputs,
                &node.details,
                &node.pair_filter,
                &node.output_filter,
            )
        });
        own.partial_cmp(&others)
            .filter(|order| *order != Ordering::Equal || self == other)
    }
}

impl UserDefinedLogicalNodeCore for TimeJoin {
    fn name(&self) -> &str {
        "TimeJoin"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.pair_filter
            .iter()
            .chain(&self.output_filter)
            .cloned()
            .collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let JoinDefinition { kind, options, .. } = &self.details.definition;
        write!(f, "TimeJoin: join={kind}, {options}")?;
        self.pair_filter
            .iter()
            .try_for_each(|pair_filter| write!(f, ", pair_filter={pair_filter}"))?;
        self.output_filter
            .iter()
            .try_for_each(|filter| write!(f, ", output_filter={filter}"))
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let inputs = <[_; 2]>::try_from(inputs)
            .map_err(|_| internal_datafusion_err!("a time join has two inputs"));
        let mut inputs = PerSide::from(inputs?);
        let mut exprs = exprs.into_iter().map(Expr::unalias);
        let pair_filter = self.pair_filter.as_ref().and_then(|_| exprs.next());
        let mut output_filter = exprs.next();
        // DataFusion moves a filter that reads no column, such as `random() < 0.1`, into both inputs,
        // and cannot be told not to. That would change who pairs with whom, so it is taken back here.
        if let (LogicalPlan::Filter(pushed), LogicalPlan::Filter(_)) = (&inputs.a, &inputs.b)
            && *pushed.input == self.inputs.a
            && pushed.predicate.is_volatile()
        {
            output_filter = output_filter
                .into_iter()
                .chain([pushed.predicate.clone()])
                .reduce(Expr::and);
            inputs = self.inputs.clone();
        }
        let mut details = self.details.clone();
        let places =
            PerSide::from_fn(|side| places_in(self.inputs[side].schema(), inputs[side].schema()));
        let moved = |side: Side, column: usize| places[side][column];
        for (side, input) in Side::BOTH
            .into_iter()
            .zip(details.definition.inputs.iter_mut())
        {
            for role in input.roles_mut() {
                let lost = || {
                    internal_datafusion_err!(
                        "a time join lost the column '{}' of {side}",
                        role.name
                    )
                };
                role.column = moved(side, role.column).ok_or_else(lost)?;
            }
        }
        details.definition.columns.retain_mut(|column| {
            let Some(SideColumn { side, index: old }) = column.origin.source() else {
                return true;
            };
            let Some(new) = moved(side, old) else {
                return false;
            };
            column.origin = match column.origin {
                Origin::Key { index, .. } => Origin::Key { index, shown: new },
                _ => Origin::column(side, new),
            };
            true
        });
        Self::from_parts(
            inputs,
            details,
            pair_filter,
            self.option_exprs.clone(),
            output_filter,
        )
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        let definition = &self.details.definition;
        let shown = output_columns
            .iter()
            .filter_map(|index| definition.columns[*index].origin.source());
        let needed = |side: Side| {
            let mut needed: Vec<_> = definition.inputs[side]
                .roles()
                .map(|role| role.column)
                .collect();
            needed.extend(
                shown
                    .clone()
                    .filter(|column| column.side == side)
                    .map(|column| column.index),
            );
            let fields = self.inputs[side].schema().fields();
            needed.extend(
                (0..fields.len()).filter(|index| Reserve::Spelling.names(fields[*index].name())),
            );
            if self.details.late == LateHandling::HandedOver {
                needed.extend((0..fields.len()).filter(|index| !is_hidden(fields[*index].name())));
            }
            needed.sort_unstable();
            needed.dedup();
            needed
        };
        Some(Side::BOTH.map(needed).into())
    }
}

/// What the user may not expect of the time joins in a plan that is not yet optimized.
pub fn notes_on(plan: &LogicalPlan) -> Vec<&'static str> {
    let mut notes = Vec::new();
    _ = plan.apply_with_subqueries(|plan| {
        if let Some(join) = TimeJoin::of(plan) {
            let schemas = join
                .inputs
                .each_ref()
                .map(|input| input.schema().as_arrow());
            notes.extend(TypedJoin::new(&join.details.definition, schemas)?.note());
        }
        Ok(TreeNodeRecursion::Continue)
    });
    notes.dedup();
    notes
}

/// What A calls the keys of the time join that is nearest to the top of a plan.
pub(crate) fn key_names(plan: &LogicalPlan) -> Vec<&str> {
    if let Some(join) = TimeJoin::of(plan) {
        let keys = &join.details.definition.inputs.a.keys;
        return keys.iter().map(|key| key.name.as_str()).collect();
    }
    plan.inputs()
        .into_iter()
        .map(key_names)
        .find(|names| !names.is_empty())
        .unwrap_or_default()
}
