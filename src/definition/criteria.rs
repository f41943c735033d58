//! `condition` and `rank`, from their text to what the engine evaluates.
//!
//! Each is planned once, to a logical expression that a cluster can send, and then compiled against the inputs' types.
//! The condition says whether two rows are candidates, and the rank which candidate is best.

use std::sync::Arc;

use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Expr, lit};
use serde::{Deserialize, Serialize};

use super::pair_expr::PairExpr;
use super::scope::Scope;
use crate::columnar::values_of;
use crate::expression::{Functions, check_is_plain, compile, order_key, parse_one};
use crate::spec::{JoinSpec, Policy, Side};

/// The two expressions, in any of the forms that they take on their way.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct Criteria<E> {
    pub condition: Option<E>,
    pub rank: Option<E>,
}

impl<E> Default for Criteria<E> {
    fn default() -> Self {
        Self {
            condition: None,
            rank: None,
        }
    }
}

impl<E> Criteria<E> {
    pub fn iter(&self) -> impl Iterator<Item = &E> {
        self.condition.iter().chain(&self.rank)
    }

    /// `convert` also gets the name of the option.
    pub fn try_map<F>(
        &self,
        mut convert: impl FnMut(&str, &E) -> Result<F>,
    ) -> Result<Criteria<F>> {
        let mut converted =
            |option, expr: &Option<E>| expr.as_ref().map(|expr| convert(option, expr)).transpose();
        Ok(Criteria {
            condition: converted("condition", &self.condition)?,
            rank: converted("rank", &self.rank)?,
        })
    }
}

impl Criteria<Expr> {
    /// Finds every mistake in them, while all columns are still there for the message to list.
    pub fn plan(spec: &JoinSpec, scope: &Scope, functions: &mut Functions) -> Result<Self> {
        let texts = Criteria {
            condition: spec.condition.as_ref(),
            rank: spec.rank.as_ref(),
        };
        texts.try_map(|option, text| {
            let planned = parse_one(text).and_then(|parsed| scope.plan(parsed, functions));
            let checked = planned.and_then(|expr| {
                check_is_plain(&expr)?;
                compiled(option, &expr, scope, &functions.config())?;
                Ok(expr)
            });
            checked.map_err(|error| scope.refusal(option, &error))
        })
    }

    pub fn compile(&self, scope: &Scope, config: &ConfigOptions) -> Result<Criteria<PairExpr>> {
        self.try_map(|option, expr| {
            compiled(option, expr, scope, &Arc::new(config.clone()))
                .map_err(|error| scope.refusal(option, &error))
        })
    }
}

fn compiled(
    option: &str,
    expr: &Expr,
    scope: &Scope,
    config: &Arc<ConfigOptions>,
) -> Result<PairExpr> {
    let expr = if Side::BOTH.into_iter().any(|side| scope.is_untyped(side)) {
        lit(ScalarValue::Null)
    } else {
        expr.clone()
    };
    let (columns, schema) = scope.read_by(std::slice::from_ref(&expr))?;
    let expr = match scope.rules.apply(expr, &schema)? {
        rank if option == "rank" => {
            let key = order_key(rank.clone(), &schema)?;
            if scope.definition.spec()?.policy == Policy::Optimal {
                check_can_be_added(&compile(rank, &schema, config)?.data_type(schema.as_arrow())?)?;
            }
            key
        }
        condition => condition,
    };
    let expr = compile(expr, &schema, config)?;

    let data_type = expr.data_type(schema.as_arrow())?;
    let is_truth = matches!(values_of(&data_type), DataType::Boolean | DataType::Null);
    if option == "condition" && !is_truth {
        return plan_err!("it must be true or false, but is of type {data_type}");
    }
    if !RowConverter::supports_fields(&[SortField::new(data_type.clone())]) {
        return plan_err!("values of type {data_type} have no order");
    }
    Ok(PairExpr { expr, columns })
}

fn check_can_be_added(rank: &DataType) -> Result<()> {
    match values_of(rank) {
        DataType::Null | DataType::Duration(_) => Ok(()),
        number if number.is_numeric() => Ok(()),
        other => plan_err!(
            "`policy` optimal adds the ranks up, so they must be numbers, but are of type {other}. Give each case a \
             number, as in CASE WHEN a.ref = b.ref THEN 0 ELSE 1 END"
        ),
    }
}
