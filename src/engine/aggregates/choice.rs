//! Picks the way to compute a call.
//!
//! In order of preference: the windows' sizes; summaries of their parts, or single values that are tracked, which cost
//! the same for any width; one running accumulator for each key, where windows have no lower bound; and else a fresh
//! accumulator for each window, which works for any function.
//!
//! The same choice is made for each kind of windows, which says how it keeps summaries. A call whose rows differ from
//! window to window is made over [`Pairs`] instead.

use std::sync::Arc;

use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::bool_and_or::{BoolAnd, BoolOr};
use datafusion::functions_aggregate::correlation::Correlation;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::covariance::{CovariancePopulation, CovarianceSample};
use datafusion::functions_aggregate::first_last::{FirstValue, LastValue};
use datafusion::functions_aggregate::median;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::stddev::{Stddev, StddevPop};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::functions_aggregate::variance::{VariancePopulation, VarianceSample};
use datafusion::logical_expr::AggregateUDFImpl;
use datafusion::physical_expr::expressions::Literal;

use super::accumulators::{Afresh, Running};
use super::aggregate::Aggregate;
use super::by_end::ByEnd;
use super::by_pairs::{PairByPair, Pairs};
use super::folds::{
    Adding, Counting, Covariance, Fold, Pick, Picks, PicksBy, Spread, TimeWeighted, Totals,
};
use super::keeping::{AsBytes, AsNumbers, AsWords, Keeping, fits_int64};
use super::sizes::Sizes;
use super::sliding::Sliding;
use super::tracked::{Cursors, Distinct, LastN, Median, Tracker};
use crate::definition::{Aggregation, Call, TypedJoin};
use crate::expression::OfWindows;
use crate::joiner::{RangeWindows, WindowRows, Windows};

type Boxed<W> = Box<dyn Aggregate<W>>;

/// How a call is computed.
pub(super) enum Way<W> {
    /// Over the rule's own windows, which share what they know of a row.
    Shared(Boxed<W>),
    ByPairs(Boxed<Pairs>),
}

/// A kind of windows.
pub(super) trait Method: WindowRows + Sized + 'static {
    /// Keeps the summaries of a function that folds.
    fn folding(choice: &Choice, fold: impl Fold) -> Boxed<Self>;

    /// How many frames it has, and whether each window has all of its key's earlier rows.
    fn frames(join: &TypedJoin) -> (usize, bool) {
        (join.frames.len(), false)
    }

    /// An accumulator for each key, where that is the better way.
    fn running(_choice: &Choice) -> Result<Option<Boxed<Self>>> {
        Ok(None)
    }
}

impl Method for Windows {
    fn folding(choice: &Choice, fold: impl Fold) -> Boxed<Self> {
        Box::new(Sliding::new(choice.call, fold, choice.join.frames.len()))
    }

    fn frames(join: &TypedJoin) -> (usize, bool) {
        (join.frames.len(), join.spec.aggregates_all_earlier())
    }

    fn running(choice: &Choice) -> Result<Option<Boxed<Self>>> {
        let (call, argument) = (choice.call, &choice.types[0]);
        // A list or a text holds all the rows anyway, and an accumulator may hand over its state with it.
        let is_plain = call.function.order_bys().is_empty()
            && call.function.field().data_type().is_primitive();
        Ok(
            match choice.counts_distinct() && (argument.is_string() || argument.is_binary()) {
                _ if !is_plain || !choice.join.spec.aggregates_all_earlier() => None,
                true => Some(Box::new(Running::counting_texts(call, argument)?)),
                false => Some(Box::new(Running::new(call))),
            },
        )
    }
}

impl Method for RangeWindows {
    fn folding(choice: &Choice, fold: impl Fold) -> Boxed<Self> {
        Box::new(ByEnd::new(choice.call, fold))
    }
}

impl Method for Pairs {
    fn folding(choice: &Choice, fold: impl Fold) -> Boxed<Self> {
        Box::new(PairByPair::new(choice.call, fold))
    }

    fn frames(_: &TypedJoin) -> (usize, bool) {
        (1, false)
    }
}

/// Evaluates `$then` with the way to keep values of a type. `None` if there is none.
macro_rules! with_keeping {
    ($data_type:expr, |$keeping:ident| $then:expr) => {
        match AsWords::new($data_type) {
            Some($keeping) => Some($then),
            None => AsBytes::new($data_type).map(|$keeping| $then),
        }
    };
}

/// A call, with all that its way depends on.
pub(super) struct Choice<'a> {
    call: &'a Call,
    /// Of its arguments and then of its `ORDER BY`, without any dictionary.
    types: Vec<DataType>,
    join: &'a TypedJoin,
    aggregation: &'a Arc<Aggregation>,
}

pub(super) fn way_of<W: Method>(
    call: &Call,
    join: &TypedJoin,
    aggregation: &Arc<Aggregation>,
) -> Result<Way<W>> {
    let choice = Choice {
        call,
        types: call.types(&aggregation.columns_schema)?,
        join,
        aggregation,
    };
    if join.spec.condition.is_none() && !call.reads_pair() {
        let shared = choice.best()?;
        if join.ends.b.is_none() || choice.can_share_ranges(&shared) {
            return Ok(Way::Shared(shared));
        }
    }
    Ok(Way::ByPairs(choice.best()?))
}

impl Choice<'_> {
    fn best<W: Method>(&self) -> Result<Boxed<W>> {
        if self.counts_all_rows() {
            return Ok(Box::new(Sizes));
        }
        let mut best = self.folding();
        // Where no row leaves, it is enough to keep each distinct value once.
        if best.is_none() && !(self.counts_distinct() && W::frames(self.join).1) {
            best = self.tracking();
        }
        if best.is_none() {
            best = W::running(self)?;
        }
        Ok(best.unwrap_or_else(|| Box::new(Afresh::new(self.call, self.aggregation))))
    }

    /// The ranges in a window are not consecutive in time order. Their summaries serve only a function for which that
    /// order does not matter, and only the frame that ends last.
    fn can_share_ranges<W>(&self, way: &Boxed<W>) -> bool {
        let ends_differ = self.join.frames.len() > 1 && self.join.spec.lower.is_some();
        let needs_order =
            way.reads().leaving || self.call.of_windows() == Some(OfWindows::TimeWeightedAvg);
        !way.reads().entering || !(ends_differ || needs_order)
    }

    /// By its type, since a user's own function can have any name.
    fn is<Function: AggregateUDFImpl>(&self) -> bool {
        self.call.function.fun().inner().is::<Function>()
    }

    fn constant(&self, place: usize) -> Option<ScalarValue> {
        let arguments = self.call.function.expressions();
        Some(arguments[place].downcast_ref::<Literal>()?.value().clone())
    }

    /// DataFusion plans `count(*)` as the count of a constant.
    fn counts_all_rows(&self) -> bool {
        let is_plain = !self.call.function.is_distinct() && self.call.filter.is_none();
        self.is::<Count>()
            && is_plain
            && self.types.len() == 1
            && self.constant(0).is_some_and(|own| !own.is_null())
    }

    fn counts_distinct(&self) -> bool {
        self.is::<Count>() && self.call.function.is_distinct()
    }

    fn folding<W: Method>(&self) -> Option<Boxed<W>> {
        let of_floats = self.types.iter().all(|own| *own == DataType::Float64);
        let spread = |of_sample, takes_root| {
            of_floats.then(|| {
                W::folding(
                    self,
                    Spread {
                        of_sample,
                        takes_root,
                    },
                )
            })
        };
        let covariance = |kind: Covariance| of_floats.then(|| W::folding(self, kind));
        let is_ordered = !self.call.function.order_bys().is_empty();
        match () {
            _ if is_ordered => self.picks_by(),
            _ if self.is::<Min>() || self.is::<BoolAnd>() => self.picks(Pick::Least),
            _ if self.is::<Max>() || self.is::<BoolOr>() => self.picks(Pick::Greatest),
            _ if self.call.function.is_distinct() => None,
            _ if self.is::<FirstValue>() => self.picks(Pick::First),
            _ if self.is::<LastValue>() => self.picks(Pick::Last),
            _ if self.is::<Count>() => Some(W::folding(self, Counting)),
            _ if self.is::<Sum>() => self.totals(Adding::Sum),
            _ if self.is::<Avg>() => self.totals(Adding::Mean),
            _ if self.is::<VarianceSample>() => spread(true, false),
            _ if self.is::<VariancePopulation>() => spread(false, false),
            _ if self.is::<Stddev>() => spread(true, true),
            _ if self.is::<StddevPop>() => spread(false, true),
            _ if self.is::<CovarianceSample>() => covariance(Covariance::OfSample),
            _ if self.is::<CovariancePopulation>() => covariance(Covariance::OfPopulation),
            _ if self.is::<Correlation>() => covariance(Covariance::Correlation),
            _ if self.call.of_windows() == Some(OfWindows::TimeWeightedAvg) => Some(W::folding(
                self,
                TimeWeighted::new(self.join.scale.places()),
            )),
            _ => None,
        }
    }

    fn totals<W: Method>(&self, adding: Adding) -> Option<Boxed<W>> {
        let (field, argument) = (self.call.function.field(), &self.types[0]);
        let result = field.data_type();
        Some(match argument {
            DataType::Float64 => {
                W::folding(self, Totals::<Float64Type>::new(adding, argument, result))
            }
            DataType::Decimal256(..) => W::folding(
                self,
                Totals::<Decimal256Type>::new(adding, argument, result),
            ),
            DataType::Int64
            | DataType::UInt64
            | DataType::Duration(_)
            | DataType::Decimal32(..)
            | DataType::Decimal64(..)
            | DataType::Decimal128(..) => W::folding(
                self,
                Totals::<Decimal128Type>::new(adding, argument, result),
            ),
            _ => return None,
        })
    }

    fn picks<W: Method>(&self, pick: Pick) -> Option<Boxed<W>> {
        Some(match &self.types[0] {
            whole if fits_int64(whole) => W::folding(
                self,
                self.picks_of(0, pick, AsNumbers::<Int64Type>::new(DataType::Int64)),
            ),
            float if float.is_floating() => W::folding(
                self,
                self.picks_of(0, pick, AsNumbers::<Float64Type>::new(DataType::Float64)),
            ),
            decimal @ DataType::Decimal128(..) => W::folding(
                self,
                self.picks_of(0, pick, AsNumbers::<Decimal128Type>::new(decimal.clone())),
            ),
            // DataFusion has rules of its own for the NULLs in them.
            nested if nested.is_nested() && matches!(pick, Pick::Least | Pick::Greatest) => {
                return None;
            }
            other => W::folding(self, self.picks_of(0, pick, AsBytes::new(other)?)),
        })
    }

    fn picks_by<W: Method>(&self) -> Option<Boxed<W>> {
        let pick = match self.call.of_windows()? {
            OfWindows::MaxBy => Pick::Greatest,
            _ => Pick::Least,
        };
        with_keeping!(&self.types[0], |values| with_keeping!(
            &self.types[1],
            |keys| {
                let (values, keys) = (
                    self.picks_of(0, Pick::First, values),
                    self.picks_of(1, pick, keys),
                );
                W::folding(self, PicksBy { values, keys })
            }
        ))
        .flatten()
    }

    /// For the argument at this place.
    fn picks_of<K>(&self, place: usize, pick: Pick, keeping: K) -> Picks<K> {
        Picks {
            pick,
            ignores_nulls: self.call.function.ignore_nulls()
                || matches!(pick, Pick::Least | Pick::Greatest),
            keeping,
            data_type: self.types[place].clone(),
        }
    }

    fn tracking<W: Method>(&self) -> Option<Boxed<W>> {
        let is_median = self.is::<median::Median>() && !self.call.function.is_distinct();
        match &self.types[..] {
            [item, _] if self.call.of_windows() == Some(OfWindows::LastN) => {
                let count = i64::try_from(self.constant(1)?).ok()?.try_into().ok()?;
                let item = item.clone();
                with_keeping!(&item, |keeping| self
                    .tracked(keeping, LastN { count, item }))
            }
            // The counts are read in no order, so it pays that they take half the room.
            [own] if self.counts_distinct() && fits_int64(own) => {
                Some(self.tracked(AsNumbers::<Int64Type>::new(DataType::Int64), Distinct))
            }
            [own] if self.counts_distinct() => {
                with_keeping!(own, |keeping| self.tracked(keeping, Distinct))
            }
            [wide @ DataType::Decimal256(..)] if is_median => {
                Some(self.tracked(AsNumbers::<Decimal256Type>::new(wide.clone()), Median))
            }
            [own]
                if is_median && (own.is_floating() || matches!(own, DataType::Decimal128(..))) =>
            {
                Some(self.tracked(AsWords::new(own)?, Median))
            }
            _ => None,
        }
    }

    fn tracked<W: Method, K: Keeping>(&self, keeping: K, tracker: impl Tracker<K>) -> Boxed<W> {
        let (frames, has_all_earlier) = W::frames(self.join);
        Box::new(Cursors::new(
            self.call,
            &self.types[0],
            keeping,
            tracker,
            frames,
            has_all_earlier,
        ))
    }
}
