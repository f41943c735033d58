//! A time join in the place of an ordinary SQL join: all columns of both sides, under their own names.
//!
//! The as-of syntax and the rewriting of ordinary joins both build their node with this. Keys, times and ends may be
//! any expressions, which become hidden columns under the join.

use std::sync::Arc;

use datafusion::common::{DFSchema, JoinType, Result, internal_err};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::config::LateHandling;
use super::dataframe::names_in;
use super::deletes::with_deletes_of;
use super::node::{Details, TimeJoin};
use super::readings::with_readings_for_sql;
use crate::definition::{HIDDEN, JoinDefinition, OptionExprs, Origin, OutputColumn};
use crate::spec::{How, JoinKind, JoinOptions, PerSide, Side};

/// The input that all of an expression's columns come from, if it has any.
pub(crate) fn side_of(expr: &Expr, schemas: PerSide<&DFSchema>) -> Option<Side> {
    let columns = expr.column_refs();
    let reads_only = |side: &Side| {
        columns
            .iter()
            .all(|column| schemas[*side].has_column(column))
    };
    Side::BOTH
        .into_iter()
        .find(reads_only)
        .filter(|_| !columns.is_empty())
}

pub(crate) struct SqlJoin {
    pub inputs: PerSide<LogicalPlan>,
    pub join_type: JoinType,
    pub keys: Vec<(Expr, Expr)>,
    /// Further keys, for which NULL equals NULL.
    pub null_safe_keys: Vec<(Expr, Expr)>,
    pub times: PerSide<Expr>,
    /// For a side whose rows are ranges.
    pub ends: PerSide<Option<Expr>>,
    pub pair_filter: Option<Expr>,
    pub kind: JoinKind,
    pub options: JoinOptions,
    /// As it is declared on the tables.
    pub lateness: PerSide<Option<String>>,
    pub late: LateHandling,
}

impl SqlJoin {
    pub fn plan(self) -> Result<LogicalPlan> {
        let how = match self.join_type {
            JoinType::Inner => How::Inner,
            JoinType::Left => How::Left,
            JoinType::Right => How::Right,
            JoinType::Full => How::Full,
            JoinType::LeftSemi => How::Semi,
            JoinType::LeftAnti => How::Anti,
            other => return internal_err!("a time join cannot stand in for a {other} join"),
        };
        let is_as_of = self.kind == JoinKind::Temporal;
        let mut options = self.options.how(how);
        let (mut inputs, mut columns, mut live_lateness) =
            (self.inputs, Vec::new(), PerSide::both(None));
        let nulls_equal = [
            vec![false; self.keys.len()],
            vec![true; self.null_safe_keys.len()],
        ]
        .concat();
        let (a_keys, b_keys): (Vec<_>, Vec<_>) =
            self.keys.into_iter().chain(self.null_safe_keys).unzip();
        let key_count = a_keys.len();
        let mut names: PerSide<Vec<String>> = Default::default();
        for ((side, keys), time) in Side::BOTH
            .into_iter()
            .zip([a_keys, b_keys])
            .zip(<[_; 2]>::from(self.times))
        {
            let input = &mut inputs[side];
            if side == Side::A || !how.returns_only_a() {
                let fields = input.schema().fields().iter().enumerate();
                columns.extend(fields.map(|(i, field)| OutputColumn {
                    name: field.name().clone(),
                    origin: Origin::column(side, i),
                }));
            }
            if side == Side::B {
                options = with_deletes_of(input, self.kind, options)?;
            }
            match self.lateness[side].clone() {
                // In an ordinary join, all rows of a bounded input count.
                Some(lateness) if !is_as_of => live_lateness[side] = Some(lateness),
                Some(lateness) => options = options.with(&side.option("lateness"), vec![lateness]),
                None => {}
            }
            let end = self.ends[side].clone();
            let compared = keys.iter().chain([&time]).chain(&end);
            names[side] = compared.map(Expr::to_string).collect();
            // A rewritten join must mean just what the SQL did.
            let time = if is_as_of {
                with_readings_for_sql(input, &keys, time)?
            } else {
                time
            };
            let mut exprs: Vec<Expr> = input
                .schema()
                .columns()
                .into_iter()
                .map(Expr::Column)
                .collect();
            let mut hidden = Vec::new();
            for (number, expr) in keys.into_iter().chain([time]).chain(end).enumerate() {
                hidden.push(format!("{HIDDEN}{}", side.option(&number.to_string())));
                exprs.push(expr.alias(&hidden[number]));
            }
            options = with_roles(options, side, hidden, key_count);
            *input = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(input.clone()))?);
        }
        let mut definition =
            JoinDefinition::without_output(self.kind, options, &inputs.each_ref().map(names_in))?;
        (definition.columns, definition.nulls_equal) = (columns, nulls_equal);
        definition.compares_as_sql = !is_as_of;
        // The columns are found by now, so plans and messages can show what the user wrote.
        for (side, names) in Side::BOTH.into_iter().zip(<[_; 2]>::from(names)) {
            definition.inputs[side]
                .roles_mut()
                .zip(&names)
                .for_each(|(role, name)| role.name = name.clone());
            definition.options = with_roles(definition.options, side, names, key_count);
        }
        TimeJoin::plan(
            inputs,
            Details {
                definition,
                qualified: true,
                late: self.late,
                live_lateness,
                sorted_by_time: PerSide::default(),
            },
            self.pair_filter,
            OptionExprs::none(),
        )
    }
}

/// `names` are those of a side's keys, then of its time, and then of any end.
fn with_roles(
    mut options: JoinOptions,
    side: Side,
    mut names: Vec<String>,
    keys: usize,
) -> JoinOptions {
    for (option, name) in ["time", "end"].into_iter().zip(names.split_off(keys)) {
        options = options.with(&side.option(option), vec![name]);
    }
    options.with(&side.option("key"), names)
}
