//! Refuses a `/` of whole numbers where it was surely meant to make groups.
//!
//! In many engines `t / 60` is the minute of `t`. Here it is a float, so each second would be a group of its own.

use arrow::datatypes::Field;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::{Expr, ExprSchemable};

use crate::columnar::{Operation, WHOLE_DIVISION};
use crate::expression::udf::{Step, Udf};

/// For a column that is grouped by, or is a key.
pub(crate) fn check_key(field: &Field) -> Result<()> {
    if field.data_type().is_floating() && field.metadata().contains_key(WHOLE_DIVISION) {
        return plan_err!(
            "a / of whole numbers gives a float, so it makes no groups or keys: write // for the whole quotient. \
             To group by the exact ratio, cast the dividend to DOUBLE"
        );
    }
    Ok(())
}

/// The same for an expression that has been rewritten. It may hold such a `/` only to round or to test it.
pub(crate) fn check_group(expr: &Expr, schema: &DFSchema) -> Result<()> {
    let check = |part: &Expr| {
        let Ok((_, field)) = part.to_field(schema) else {
            return Ok(TreeNodeRecursion::Continue);
        };
        check_key(&field)?;
        let settles_it = match (part, Udf::called_by(part)) {
            (_, Some((Udf::Arithmetic(call), _))) => {
                call.steps.contains(&Step::Apply(Operation::Quotient))
            }
            (Expr::ScalarFunction(call), _) => {
                ["floor", "ceil", "round", "trunc"].contains(&call.name())
            }
            _ => false,
        };
        let data_type = field.data_type();
        let is_rounded = data_type.is_integer()
            || data_type.is_decimal()
            || data_type.is_null()
            || *data_type == arrow::datatypes::DataType::Boolean;
        Ok(
            match settles_it || (is_rounded && !matches!(part, Expr::GroupingSet(_))) {
                true => TreeNodeRecursion::Jump,
                false => TreeNodeRecursion::Continue,
            },
        )
    };
    expr.apply(check).map(drop)
}
