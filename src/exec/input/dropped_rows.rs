//! Runs the filters and projections above a live source, and keeps the times of the rows they drop.
//!
//! Where one source feeds both sides, a side whose rows stop coming still sees time pass in the rows
//! that are meant for the other. DataFusion's filter would discard that knowledge.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{filter, filter_record_batch};
use arrow::datatypes::UInt32Type;
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;

use super::row_steps::{Step, evaluate};
use crate::engine::Unfiltered;

type Plan = Arc<dyn ExecutionPlan>;
type Expr = Arc<dyn PhysicalExpr>;

pub(crate) struct FilteredSource {
    pub source: Plan,
    /// From the top down.
    steps: Vec<Step>,
    /// For each of them, the ordering column as an expression over its input.
    times: Vec<Expr>,
    /// The ordering column, as an expression over the source's own columns.
    pub time: Expr,
}

pub(crate) struct Filtered {
    pub kept: RecordBatch,
    pub unfiltered: Unfiltered,
}

impl FilteredSource {
    /// `time` is the place of the plan's ordering column.
    pub fn of(plan: &Plan, time: usize) -> Result<Self> {
        let time = Arc::new(Column::new(plan.schema().field(time).name(), time));
        let mut filtered = Self {
            source: Arc::clone(plan),
            steps: Vec::new(),
            times: Vec::new(),
            time,
        };
        while let Some(step) = Step::of(&filtered.source) {
            let below = |expr: Expr| match expr.downcast_ref::<Column>() {
                Some(column) => Ok(Transformed::yes(Arc::clone(&step.columns[column.index()]))),
                None => Ok(Transformed::no(expr)),
            };
            filtered.time = filtered.time.transform_up(below)?.data;
            filtered.source = Arc::clone(filtered.source.children()[0]);
            filtered.times.push(Arc::clone(&filtered.time));
            filtered.steps.push(step);
        }
        Ok(filtered)
    }

    /// Each with the ordering column as it would read it.
    pub fn predicates(&self) -> impl Iterator<Item = (&Expr, &Expr)> {
        self.steps
            .iter()
            .zip(&self.times)
            .filter_map(|(step, time)| Some((step.predicate.as_ref()?, time)))
    }

    pub fn drops_rows(&self) -> bool {
        self.predicates().next().is_some()
    }

    pub fn apply(
        &self,
        batch: &RecordBatch,
        ticks_of: &dyn Fn(&ArrayRef) -> Result<Int64Array>,
    ) -> Result<Filtered> {
        let mut kept = batch.clone();
        let mut places: ArrayRef =
            Arc::new(UInt32Array::from_iter_values(0..batch.num_rows() as u32));
        for step in self.steps.iter().rev() {
            if let Some(predicate) = &step.predicate {
                let passes = evaluate(predicate, &kept)?;
                kept = filter_record_batch(&kept, as_boolean_array(&passes)?)?;
                places = filter(&places, as_boolean_array(&passes)?)?;
            }
            kept = step.projected(&kept)?;
        }

        let mut ticks = Vec::with_capacity(batch.num_rows());
        self.add_ticks(batch, ticks_of, &mut ticks);
        let places = places.as_primitive::<UInt32Type>().values().to_vec();
        Ok(Filtered {
            kept,
            unfiltered: Unfiltered {
                ticks,
                kept: places,
            },
        })
    }

    /// A row may be dropped just because its time cannot be worked out. Such a row has none.
    fn add_ticks(
        &self,
        rows: &RecordBatch,
        ticks_of: &dyn Fn(&ArrayRef) -> Result<Int64Array>,
        all: &mut Vec<Option<i64>>,
    ) {
        let ticks = match (
            evaluate(&self.time, rows).and_then(|times| ticks_of(&times)),
            rows.num_rows(),
        ) {
            (Ok(ticks), _) => ticks,
            (Err(_), count @ (0 | 1)) => Int64Array::new_null(count),
            (Err(_), count) => {
                self.add_ticks(&rows.slice(0, count / 2), ticks_of, all);
                return self.add_ticks(&rows.slice(count / 2, count - count / 2), ticks_of, all);
            }
        };
        all.extend(&ticks);
    }
}
