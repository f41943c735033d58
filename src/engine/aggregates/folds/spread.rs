//! `var` and `stddev`, of a sample or of a population.
//!
//! The summary of some rows is their count, their mean, and the sum of their squared distances from it. Two of those
//! combine without the loss of digits that a sum of squares would have.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use datafusion::common::Result;

use super::fold::Fold;
use crate::engine::aggregates::arguments::Arguments;
use crate::joiner::Stretch;

#[derive(Clone, Copy, Default)]
pub(in crate::engine::aggregates) struct Moments {
    count: f64,
    mean: f64,
    /// Of the distances from the mean. Unlike the squares of the values, these do not cancel.
    squares: f64,
}

pub(in crate::engine::aggregates) struct Spread {
    pub of_sample: bool,
    pub takes_root: bool,
}

impl Fold for Spread {
    type Summary = Moments;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Moments>> {
        let values = arguments.first()?;
        let moments = |(row, value): (usize, Option<f64>)| match value {
            Some(mean) if arguments.is_kept(row) => Moments {
                count: 1.0,
                mean,
                squares: 0.0,
            },
            _ => Moments::default(),
        };
        Ok(values
            .as_primitive::<Float64Type>()
            .iter()
            .enumerate()
            .map(moments)
            .collect())
    }

    /// By the formula of Chan, Golub and LeVeque.
    #[inline]
    fn combine(&self, earlier: &Moments, later: &Moments) -> Moments {
        if earlier.count == 0.0 {
            return *later;
        }
        if later.count == 0.0 {
            return *earlier;
        }
        let (count, step) = (earlier.count + later.count, later.mean - earlier.mean);
        let share = later.count / count;
        Moments {
            count,
            mean: earlier.mean + step * share,
            squares: earlier.squares + later.squares + step * step * earlier.count * share,
        }
    }

    fn to_parts(&self, summaries: Vec<Moments>) -> Result<Vec<ArrayRef>> {
        let part = |of: fn(&Moments) -> f64| {
            Arc::new(Float64Array::from_iter_values(summaries.iter().map(of))) as ArrayRef
        };
        Ok(vec![
            part(|own| own.count),
            part(|own| own.mean),
            part(|own| own.squares),
        ])
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Moments>> {
        let moments = |row| {
            let [count, mean, squares] =
                [0, 1, 2].map(|part| parts[part].as_primitive::<Float64Type>().value(row));
            Moments {
                count,
                mean,
                squares,
            }
        };
        Ok((0..parts[0].len()).map(moments).collect())
    }

    fn values(&self, summaries: Vec<Moments>, _: &[Stretch]) -> Result<ArrayRef> {
        let value = |moments: Moments| {
            let freedom = moments.count - f64::from(self.of_sample);
            let variance = (freedom > 0.0).then(|| moments.squares / freedom)?;
            Some(if self.takes_root {
                variance.sqrt()
            } else {
                variance
            })
        };
        Ok(Arc::new(Float64Array::from_iter(
            summaries.into_iter().map(value),
        )))
    }
}
