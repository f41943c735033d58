//! In an inner interval join, a bound on one side's time is also a bound on the other's.
//!
//! If `tA >= x` and `tB - tA >= lower`, then `tB >= x + lower`. With that filter on B, a scan can skip the files and
//! row groups that hold no partner.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal, lit};

use crate::columnar::TimeScale;
use crate::exec::join_input::JoinInput;
use crate::spec::{Bounds, Side};

type Expr = Arc<dyn PhysicalExpr>;

/// `expr op value`.
#[derive(Debug, Clone)]
pub(super) struct Comparison {
    pub expr: Expr,
    op: Operator,
    value: ScalarValue,
}

impl Comparison {
    pub fn of(condition: &Expr) -> Option<Self> {
        use Operator::*;
        let binary = condition
            .downcast_ref::<BinaryExpr>()
            .filter(|binary| matches!(binary.op(), Eq | Lt | LtEq | Gt | GtEq))?;
        let (expr, op, value) = match binary.right().downcast_ref::<Literal>() {
            Some(value) => (binary.left(), *binary.op(), value),
            None => (
                binary.right(),
                binary.op().swap()?,
                binary.left().downcast_ref::<Literal>()?,
            ),
        };
        Some(Self {
            expr: Arc::clone(expr),
            op,
            value: value.value().clone(),
        })
    }

    /// The same comparison of another expression.
    pub fn applied_to(&self, expr: &Expr) -> Expr {
        Arc::new(BinaryExpr::new(
            Arc::clone(expr),
            self.op,
            lit(self.value.clone()),
        ))
    }

    /// For a comparison of the time of `side`: what follows for the time of its partners in `other`.
    pub fn for_partners(
        &self,
        side: Side,
        other: &JoinInput,
        bounds: Bounds,
        scale: &TimeScale,
    ) -> Vec<Expr> {
        let (Some(tick), Ok(data_type)) = (
            scale.exact_tick(side, &self.value),
            other.time.data_type(&other.plan.schema()),
        ) else {
            return Vec::new();
        };
        let Bounds { lower, upper } = bounds.seen_from(side);
        let from =
            (!matches!(self.op, Operator::Lt | Operator::LtEq)).then_some((Operator::GtEq, lower));
        let until =
            (!matches!(self.op, Operator::Gt | Operator::GtEq)).then_some((Operator::LtEq, upper));

        let bound = |(op, distance)| {
            let value = scale.value_until(side.other(), i128::from(tick) + distance, &data_type)?;
            Some(Arc::new(BinaryExpr::new(Arc::clone(&other.time), op, lit(value))) as Expr)
        };
        from.into_iter().chain(until).filter_map(bound).collect()
    }
}
