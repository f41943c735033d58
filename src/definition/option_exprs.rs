//! All the SQL in a join's options, once it is planned.
//!
//! That is the `condition`, the `rank` and the `aggregates`. They stay together on their way from the logical node to
//! the operator, and the type parameter lets a codec hold them as bytes.

use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use serde::{Deserialize, Serialize};

use super::aggregation::Aggregation;
use super::criteria::Criteria;
use super::scope::Scope;
use crate::expression::Functions;
use crate::spec::JoinSpec;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct OptionExprs<E = Expr> {
    pub criteria: Criteria<E>,
    pub aggregates: Vec<E>,
}

impl OptionExprs {
    pub fn none() -> Self {
        Self {
            criteria: Criteria::default(),
            aggregates: Vec::new(),
        }
    }

    pub fn plan(spec: &JoinSpec, scope: &Scope, functions: &mut Functions) -> Result<Self> {
        // A fault in the times would otherwise be blamed on the first expression that is planned.
        scope.overlap_type()?;
        Ok(Self {
            criteria: Criteria::plan(spec, scope, functions)?,
            aggregates: Aggregation::plan(spec, scope, functions)?,
        })
    }
}

#[cfg(feature = "cluster")]
impl<E> OptionExprs<E> {
    pub fn try_map<F>(&self, convert: impl Fn(&E) -> Result<F>) -> Result<OptionExprs<F>> {
        Ok(OptionExprs {
            criteria: self.criteria.try_map(|_, expr| convert(expr))?,
            aggregates: self.aggregates.iter().map(convert).collect::<Result<_>>()?,
        })
    }
}
