//! What an aggregating join without a lower bound knows of all earlier rows, as plain values for a checkpoint.
//!
//! There is one summary for each key: a count, a total, the least value and so on. The key itself is not in it. That
//! is in the key's last row of B, which the rule keeps as a *stand-in*, and which is saved and restored like any other
//! row. The summaries stand in the order of their stand-ins.
//!
//! A column's name says which call it belongs to, in words that stay the same when the types of B widen.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, UInt64Type};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;

use crate::columnar::same_values_as;
use crate::definition::{Aggregation, Call};
use crate::joiner::Summarized;

const COUNTS: [&str; 2] = ["rows", "unseen"];

pub(crate) struct Summaries {
    pub(in crate::engine) keys: Vec<Summarized>,
    /// For each call, its names and the parts of its summary.
    pub(super) calls: Vec<(Vec<String>, Vec<ArrayRef>)>,
}

impl Summaries {
    /// The rows of B in them that have no status yet.
    pub fn undecided(&self) -> usize {
        self.keys.iter().map(|key| key.unseen).sum()
    }

    pub fn to_batch(&self) -> Result<RecordBatch> {
        let count = |name: &str, of: fn(&Summarized) -> usize| {
            let counts = UInt64Array::from_iter_values(self.keys.iter().map(|key| of(key) as u64));
            (name.to_owned(), Arc::new(counts) as ArrayRef)
        };
        let mut columns = vec![
            count(COUNTS[0], |key| key.rows),
            count(COUNTS[1], |key| key.unseen),
        ];
        for (names, parts) in &self.calls {
            for name in names {
                let named = |(part, values)| (part_name(name, part), Arc::clone(values));
                columns.extend((0..).zip(parts).map(named));
            }
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }

    /// `wanted` has each call's names, and the types of the parts of its summary.
    pub(super) fn of_batch(
        saved: &RecordBatch,
        wanted: Vec<(Vec<String>, Vec<DataType>)>,
    ) -> Result<Self> {
        let column = |name: &str, data_type: &DataType| {
            let refusal = |cause: String| {
                exec_datafusion_err!(
                    "`aggregates` cannot go on with other types for '{name}': {cause}"
                )
            };
            let values = saved
                .column_by_name(name)
                .ok_or_else(|| refusal("it is then computed in another way".into()))?;
            same_values_as(values, data_type).map_err(|error| refusal(error.to_string()))
        };
        let [rows, unseen] = [
            column(COUNTS[0], &DataType::UInt64)?,
            column(COUNTS[1], &DataType::UInt64)?,
        ];
        let [rows, unseen] =
            [&rows, &unseen].map(|counts| counts.as_primitive::<UInt64Type>().values());
        let key = |(rows, unseen): (&u64, &u64)| Summarized {
            rows: *rows as usize,
            unseen: *unseen as usize,
        };
        let call = |(names, types): (Vec<String>, Vec<DataType>)| {
            let call = names.first().map_or("", String::as_str);
            let parts = (0..)
                .zip(&types)
                .map(|(part, data_type)| column(&part_name(call, part), data_type));
            let parts = parts.collect::<Result<_>>()?;
            Ok((names, parts))
        };
        Ok(Self {
            keys: rows.iter().zip(unseen).map(key).collect(),
            calls: wanted.into_iter().map(call).collect::<Result<_>>()?,
        })
    }
}

fn part_name(call: &str, part: usize) -> String {
    format!("{call}, part {}", part + 1)
}

/// The names of each call, such as `item 2: total(amount), 1 of 1`.
///
/// The types decide which calls an item has: `avg` of exact numbers is a sum and a count, and of floats one call. They
/// thus also decide which items share a call. So a call has a name for each of its items, made of what it reads.
pub(super) fn names_of_calls(aggregation: &Aggregation) -> Vec<Vec<String>> {
    let descriptions = Vec::from_iter(aggregation.calls.iter().map(described));
    let mut names = vec![Vec::new(); descriptions.len()];
    for (number, item) in (1..).zip(&aggregation.items) {
        let mut calls = Vec::new();
        add_calls_as_written(item, aggregation.columns_of_a().len(), &mut calls);
        for (place, &call) in calls.iter().enumerate() {
            let own = &descriptions[call];
            let alike = |calls: &[usize]| {
                calls
                    .iter()
                    .filter(|other| descriptions[**other] == *own)
                    .count()
            };
            let (nth, of) = (alike(&calls[..=place]), alike(&calls));
            names[call].push(format!("item {number}: {own}, {nth} of {of}"));
        }
    }
    names
}

/// An item's columns are its calls, from the place `first` on.
fn add_calls_as_written(item: &Arc<dyn PhysicalExpr>, first: usize, calls: &mut Vec<usize>) {
    let own = item
        .downcast_ref::<Column>()
        .and_then(|own| own.index().checked_sub(first));
    calls.extend(own.filter(|call| !calls.contains(call)));
    for child in item.children() {
        add_calls_as_written(child, first, calls);
    }
}

fn described(call: &Call) -> String {
    let read = |exprs: &[Arc<dyn PhysicalExpr>]| {
        let names = exprs
            .iter()
            .flat_map(collect_columns)
            .map(|column| column.name().to_owned());
        Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
    };
    let is_distinct = call.function.is_distinct();
    let function = match call.function.fun().name() {
        "sum" | "avg" if !is_distinct => "total",
        other => other,
    };
    let distinct = if is_distinct { "distinct " } else { "" };
    let filter = call
        .filter
        .as_ref()
        .map(|filter| format!(" where {}", read(std::slice::from_ref(filter))));
    format!(
        "{function}({distinct}{}){}",
        read(&call.function.expressions()),
        filter.unwrap_or_default()
    )
}
