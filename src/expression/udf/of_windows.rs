//! The aggregate functions that only `aggregates` has, as DataFusion plans them.
//!
//! They need their rows in time order, and one also the window's bounds. Only the aggregating join has those, so it
//! computes them itself, and they have no accumulator.

use std::sync::LazyLock;

use arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature, Volatility};

use crate::columnar::values_of;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OfWindows {
    /// Of a value. What it goes by is the call's `ORDER BY`, which the rules for values know to be ordered.
    MaxBy,
    MinBy,
    /// Of a value and a constant count.
    LastN,
    /// Of a float and the tick of its row.
    TimeWeightedAvg,
}

impl OfWindows {
    pub fn named(name: &str) -> Option<Self> {
        [Self::MaxBy, Self::MinBy, Self::LastN, Self::TimeWeightedAvg]
            .into_iter()
            .find(|own| own.name() == name)
    }

    /// How it is called.
    pub fn usage(self) -> &'static str {
        match self {
            Self::MaxBy => "max_by(value, by)",
            Self::MinBy => "min_by(value, by)",
            Self::LastN => "last_n(value, 5), with a whole number above zero",
            Self::TimeWeightedAvg => "time_weighted_avg(value)",
        }
    }
}

impl AggregateUDFImpl for OfWindows {
    fn name(&self) -> &str {
        match self {
            Self::MaxBy => "max_by",
            Self::MinBy => "min_by",
            Self::LastN => "last_n",
            Self::TimeWeightedAvg => "time_weighted_avg",
        }
    }

    fn signature(&self) -> &Signature {
        static OWN: LazyLock<Signature> =
            LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
        &OWN
    }

    /// Whether a mean is of numbers is checked when it is compiled, where the message can say so plainly.
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let value = match (self, values_of(&given[0])) {
            (Self::TimeWeightedAvg, own) if own.is_numeric() || own.is_null() => DataType::Float64,
            (_, own) => own.clone(),
        };
        Ok([&[value], &given[1..]].concat())
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match self {
            Self::MaxBy | Self::MinBy => values_of(&arguments[0]).clone(),
            Self::LastN => DataType::new_list(values_of(&arguments[0]).clone(), true),
            Self::TimeWeightedAvg => DataType::Float64,
        })
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("only the aggregate join computes {}", self.name())
    }
}
