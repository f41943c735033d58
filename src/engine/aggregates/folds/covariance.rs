//! `covar_samp`, `covar_pop` and `corr`.
//!
//! As for the variance, the summary of some rows is their count, their means, and sums over their distances from those.
//! Only rows with both values count. The results for too few rows, for constants and for NaN are DataFusion's.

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
    means: [f64; 2],
    /// Of the distances from the means.
    squares: [f64; 2],
    products: f64,
}

#[derive(Clone, Copy)]
pub(in crate::engine::aggregates) enum Covariance {
    OfSample,
    OfPopulation,
    Correlation,
}

impl Covariance {
    fn value(self, own: Moments) -> Option<f64> {
        match (self, own.means.map(f64::is_nan)) {
            (Self::OfSample, _) => (own.count > 1.0).then(|| own.products / (own.count - 1.0)),
            (Self::OfPopulation, _) => (own.count > 0.0).then(|| own.products / own.count),
            (Self::Correlation, [true, true]) => Some(f64::NAN),
            (Self::Correlation, [false, false]) if !own.squares.contains(&0.0) => {
                let [x, y] = own.squares.map(f64::sqrt);
                // Rounding could take it just past the ends of its range.
                Some((own.products / x / y).clamp(-1.0, 1.0))
            }
            (Self::Correlation, _) => None,
        }
    }
}

impl Fold for Covariance {
    type Summary = Moments;

    fn summaries(&self, arguments: &Arguments) -> Result<Vec<Moments>> {
        let (both, complete) = (
            [arguments.plain(0)?, arguments.plain(1)?],
            arguments.complete(),
        );
        let both = both
            .each_ref()
            .map(|own| own.as_primitive::<Float64Type>().values());
        let moments = |row: usize| match &complete {
            Some(complete) if complete.is_null(row) => Moments::default(),
            _ => Moments {
                count: 1.0,
                means: both.map(|own| own[row]),
                ..Moments::default()
            },
        };
        Ok((0..arguments.len()).map(moments).collect())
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
        let count = earlier.count + later.count;
        let steps = [0, 1].map(|own| later.means[own] - earlier.means[own]);
        let share = later.count / count;
        let weight = earlier.count * share;
        Moments {
            count,
            means: [0, 1].map(|own| earlier.means[own] + steps[own] * share),
            squares: [0, 1].map(|own| {
                earlier.squares[own] + later.squares[own] + steps[own] * steps[own] * weight
            }),
            products: earlier.products + later.products + steps[0] * steps[1] * weight,
        }
    }

    fn values(&self, summaries: Vec<Moments>, _: &[Stretch]) -> Result<ArrayRef> {
        let values = summaries.into_iter().map(|own| self.value(own));
        Ok(Arc::new(Float64Array::from_iter(values)))
    }

    fn to_parts(&self, summaries: Vec<Moments>) -> Result<Vec<ArrayRef>> {
        let listed = |own: &Moments| {
            [
                own.count,
                own.means[0],
                own.means[1],
                own.squares[0],
                own.squares[1],
                own.products,
            ]
        };
        let part = |place: usize| {
            let values = summaries.iter().map(|own| listed(own)[place]);
            Arc::new(Float64Array::from_iter_values(values)) as ArrayRef
        };
        Ok((0..6).map(part).collect())
    }

    fn of_parts(&self, parts: &[ArrayRef]) -> Result<Vec<Moments>> {
        let moments = |row| {
            let part = |place: usize| parts[place].as_primitive::<Float64Type>().value(row);
            Moments {
                count: part(0),
                means: [part(1), part(2)],
                squares: [part(3), part(4)],
                products: part(5),
            }
        };
        Ok((0..parts[0].len()).map(moments).collect())
    }
}
