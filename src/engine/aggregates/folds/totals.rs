//! `count`, `sum` and `avg`.
//!
//! Integers and decimals are added exactly, in a wider type. A summary remembers an overflow, so that it is an error
//! only for a window that really holds those rows.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, Int64Array, PrimitiveArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{
    ArrowNativeType, DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Decimal128Type,
    Int64Type,
};
use datafusion::common::{DataFusionError, Result};

use super::fold::Fold;
use crate::columnar::{scale_of, strict_cast};
use crate::engine::aggregates::arguments::Arguments;
use crate::error::Overflow;
use crate::joiner::Stretch;

pub(in crate::engine::aggregates) struct Counting;

impl Fold for Counting {
    type Summary = i64;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<i64>> {
        Ok(match arguments.complete() {
            Some(complete) => complete.iter().map(i64::from).collect(),
            None => vec![1; arguments.len()],
        })
    }

    #[inline]
    fn combine(&self, earlier: &i64, later: &i64) -> i64 {
        earlier + later
    }

    fn values(&self, counts: Vec<i64>, _: &[Stretch]) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(counts)))
    }

    fn to_parts(&self, counts: Vec<i64>) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.values(counts, &[])?])
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<i64>> {
        Ok(parts[0].as_primitive::<Int64Type>().values().to_vec())
    }
}

#[derive(Clone, Copy, Default)]
pub(in crate::engine::aggregates) struct Total<N> {
    sum: N,
    count: usize,
    has_overflowed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine::aggregates) enum Adding {
    Sum,
    Mean,
}

/// Adds in `Wide`: floats as they are, and all else as decimals, so that nothing wraps.
pub(in crate::engine::aggregates) struct Totals<Wide> {
    adding: Adding,
    /// The decimal places of the argument.
    scale: i8,
    result: DataType,
    wide: PhantomData<fn() -> Wide>,
}

impl<Wide: ArrowPrimitiveType> Totals<Wide> {
    pub fn new(adding: Adding, argument: &DataType, result: &DataType) -> Self {
        Self {
            adding,
            scale: scale_of(argument),
            result: result.clone(),
            wide: PhantomData,
        }
    }

    fn wide_type(scale: i8) -> DataType {
        match Wide::DATA_TYPE {
            DataType::Decimal128(..) => DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale),
            DataType::Decimal256(..) => DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale),
            float => float,
        }
    }

    fn widened(&self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(match values.data_type() {
            DataType::Int64 | DataType::Duration(_) => {
                let values = strict_cast(values, &DataType::Int64)?;
                Arc::new(
                    values
                        .as_primitive::<Int64Type>()
                        .unary::<_, Decimal128Type>(i128::from),
                )
            }
            _ => strict_cast(values, &Self::wide_type(self.scale))?,
        })
    }

    /// `None` if a value does not fit.
    fn narrowed(&self, wide: ArrayRef) -> Option<ArrayRef> {
        if let DataType::Int64 | DataType::Duration(_) = self.result {
            let wide = wide.as_primitive::<Decimal128Type>();
            let fits = wide
                .values()
                .iter()
                .fold(true, |all, value| all & i64::try_from(*value).is_ok());
            let narrow = wide.unary::<_, Int64Type>(|value| value as i64);
            return strict_cast(&narrow, &self.result).ok().filter(|_| fits);
        }
        if let Some(decimals) = wide.as_primitive_opt::<Decimal128Type>() {
            // Arrow's own check branches on each value, and so takes several times as long.
            let limit = 10_u128.pow(decimals.precision().into());
            let fits = (decimals.values().iter())
                .fold(true, |all, value| all & (value.unsigned_abs() < limit));
            fits.then_some(())?;
        }
        strict_cast(&wide, &self.result).ok()
    }

    fn overflow(&self) -> DataFusionError {
        Overflow(format!("`aggregates`: arithmetic overflow: the total of a window does not fit {}; cast the argument to DOUBLE", self.result)).into()
    }
}

impl<Wide: ArrowPrimitiveType> Fold for Totals<Wide> {
    type Summary = Total<Wide::Native>;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Self::Summary>> {
        let (values, complete) = (self.widened(&arguments.first()?)?, arguments.complete());
        let total = |(row, value): (usize, &Wide::Native)| match &complete {
            Some(complete) if complete.is_null(row) => Total::default(),
            _ => Total {
                sum: *value,
                count: 1,
                has_overflowed: false,
            },
        };
        Ok(values
            .as_primitive::<Wide>()
            .values()
            .iter()
            .enumerate()
            .map(total)
            .collect())
    }

    #[inline(always)]
    fn combine(&self, earlier: &Self::Summary, later: &Self::Summary) -> Self::Summary {
        let sum = earlier.sum.add_checked(later.sum).ok();
        Total {
            sum: sum.unwrap_or_default(),
            count: earlier.count + later.count,
            has_overflowed: earlier.has_overflowed | later.has_overflowed | sum.is_none(),
        }
    }

    /// The sum, which is NULL after an overflow, and the count.
    fn to_parts(&self, totals: Vec<Self::Summary>) -> Result<Vec<ArrayRef>> {
        let sums = totals
            .iter()
            .map(|total| (!total.has_overflowed).then_some(total.sum));
        let sums =
            PrimitiveArray::<Wide>::from_iter(sums).with_data_type(Self::wide_type(self.scale));
        let counts = Int64Array::from_iter_values(totals.iter().map(|total| total.count as i64));
        Ok(vec![Arc::new(sums), Arc::new(counts)])
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Self::Summary>> {
        let total = |(sum, count): (Option<Wide::Native>, &i64)| Total {
            sum: sum.unwrap_or_default(),
            count: *count as usize,
            has_overflowed: sum.is_none(),
        };
        let counts = parts[1].as_primitive::<Int64Type>().values();
        Ok(parts[0]
            .as_primitive::<Wide>()
            .iter()
            .zip(counts)
            .map(total)
            .collect())
    }

    fn values(&self, totals: Vec<Self::Summary>, _: &[Stretch]) -> Result<ArrayRef> {
        // As in DataFusion, a mean of decimals has more places than they have, and is cut off there.
        let scale = scale_of(&self.result);
        let shift =
            Wide::Native::usize_as(10).pow_wrapping((scale - self.scale).unsigned_abs().into());
        let mut has_overflowed = totals
            .iter()
            .fold(false, |any, total| any | total.has_overflowed);
        let mut mean = |total: &Self::Summary| {
            let shifted = total.sum.mul_checked(shift).ok();
            has_overflowed |= shifted.is_none();
            shifted
                .unwrap_or_default()
                .div_wrapping(Wide::Native::usize_as(total.count.max(1)))
        };
        let values: Vec<_> = match self.adding {
            Adding::Sum => totals.iter().map(|total| total.sum).collect(),
            Adding::Mean => totals.iter().map(&mut mean).collect(),
        };

        let present = BooleanBuffer::collect_bool(totals.len(), |row| totals[row].count > 0);
        let wide = PrimitiveArray::<Wide>::new(values.into(), Some(present.into()));
        self.narrowed(Arc::new(wide.with_data_type(Self::wide_type(scale))))
            .filter(|_| !has_overflowed)
            .ok_or_else(|| self.overflow())
    }
}
