//! Filters and projections, taken out of a plan and applied to one batch at a time.
//!
//! DataFusion's own operators gather and drop batches as they see fit. That is no good where a batch stands for a
//! place in a stream: below a join, for a source's position, and above it, for a checkpoint's barrier.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;

use crate::columnar::batch_of;

type Plan = Arc<dyn ExecutionPlan>;
type Expr = Arc<dyn PhysicalExpr>;

/// A filter, a projection or both.
pub(super) struct Step {
    pub predicate: Option<Expr>,
    pub columns: Vec<Expr>,
    schema: SchemaRef,
}

impl Step {
    pub fn of(plan: &Plan) -> Option<Self> {
        let (input, schema) = (plan.children().first()?.schema(), plan.schema());
        let column = |index: usize| Arc::new(Column::new(input.field(index).name(), index)) as Expr;
        let all = || (0..input.fields().len()).map(column).collect();
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let columns = projection
                .expr()
                .iter()
                .map(|output| Arc::clone(&output.expr))
                .collect();
            return Some(Self {
                predicate: None,
                columns,
                schema,
            });
        }
        if let Some(filter) = plan
            .downcast_ref::<FilterExec>()
            .filter(|_| plan.fetch().is_none())
        {
            let columns = filter
                .projection()
                .as_ref()
                .map_or_else(all, |kept| kept.iter().copied().map(column).collect());
            return Some(Self {
                predicate: Some(Arc::clone(filter.predicate())),
                columns,
                schema,
            });
        }
        plan.is::<CooperativeExec>().then(|| Self {
            predicate: None,
            columns: all(),
            schema,
        })
    }

    pub fn projected(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        batch_of(
            &self.schema,
            self.columns.iter().map(|column| evaluate(column, rows)),
            rows.num_rows(),
        )
    }
}

pub(super) fn evaluate(expr: &Expr, rows: &RecordBatch) -> Result<ArrayRef> {
    expr.evaluate(rows)?.into_array(rows.num_rows())
}

/// The steps at the top of a plan.
pub(crate) struct RowSteps {
    /// From the bottom up.
    steps: Vec<Step>,
    /// The first operator that is no such step.
    pub below: Plan,
}

impl RowSteps {
    pub fn of(plan: &Plan) -> Self {
        let (mut steps, mut below) = (Vec::new(), plan);
        loop {
            match Step::of(below) {
                Some(step) => steps.insert(0, step),
                // These only spread the steps over threads.
                None if below.is::<RepartitionExec>() || below.is::<CoalescePartitionsExec>() => {}
                None => {
                    return Self {
                        steps,
                        below: Arc::clone(below),
                    };
                }
            }
            below = below.children()[0];
        }
    }

    pub fn apply(&self, mut rows: RecordBatch) -> Result<RecordBatch> {
        for step in &self.steps {
            if let Some(predicate) = &step.predicate {
                rows = filter_record_batch(&rows, as_boolean_array(&evaluate(predicate, &rows)?)?)?;
            }
            rows = step.projected(&rows)?;
        }
        Ok(rows)
    }

    /// The column from below that a column of the result is, unless it is computed.
    pub fn origin_of(&self, column: usize) -> Option<usize> {
        self.steps.iter().rev().try_fold(column, |column, step| {
            step.columns[column].downcast_ref().map(Column::index)
        })
    }
}
