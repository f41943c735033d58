//! Takes all of a join's calls through the rounds.
//!
//! The [`Aggregator`] gathers the new rows of B once for all calls and frames. It cuts the
//! decided windows into batches that fit in memory with everything that is gathered for them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::{Result, exec_err, internal_err};

use super::aggregate::{Aggregate, Entering, Wanted};
use super::arguments::RowsOfB;
use super::by_pairs::Pairs;
use super::choice::{Method, Way, way_of};
use super::summaries::{Summaries, names_of_calls};
use crate::columnar::{count_fitting, strict_cast};
use crate::definition::{Aggregation, TypedJoin};
use crate::engine::results::batching::Ungathered;
use crate::engine::results::candidates::Candidates;
use crate::engine::results::gather::Selection;
use crate::engine::results::lengths::window_spans;
use crate::joiner::{Left, Outcome, Reads, Rounds, Serial, WindowCounts, Windows};
use crate::spec::{Side, Status};

/// About what a call's value for one window takes.
const VALUE_BYTES: usize = 16;

/// What is next in a round.
pub(in crate::engine) enum Selected {
    /// Some of the rows that it returns. Under a condition, their statuses follow from their candidates.
    Rows(Selection, Option<Candidates>),
    /// It has ended. Under a condition, these rows of B can now get their statuses.
    End(Vec<Left>),
}

pub(super) struct Aggregator<W> {
    aggregation: Arc<Aggregation>,
    /// One for each call.
    ways: Vec<Way<W>>,
    /// What they read of the rule's windows.
    pub reads: Reads,
    /// Whether the pairs of each window are listed.
    lists_pairs: bool,
    /// Those of the first rows to enter.
    restored: Option<Summaries>,
}

impl Aggregator<Windows> {
    /// Whether some call cannot do with a summary of the earlier rows.
    pub fn needs_all_rows(&self, is_resumable: bool) -> bool {
        self.reads.rows || (is_resumable && self.aggregation.estimates())
    }

    /// `None` if the rule still holds every row that matters. Otherwise no call goes by pairs.
    pub fn summaries(&mut self, windows: &Windows) -> Result<Option<Summaries>> {
        let (ids, keys): (Vec<_>, Vec<_>) = windows.summarized().into_iter().unzip();
        if keys.is_empty() {
            return Ok(None);
        }
        let calls = names_of_calls(&self.aggregation)
            .into_iter()
            .zip(self.shared());
        let calls = calls.map(|(names, aggregate)| Ok((names, aggregate.summaries(&ids)?)));
        Ok(Some(Summaries {
            keys,
            calls: calls.collect::<Result<_>>()?,
        }))
    }

    pub fn restore(&mut self, summaries: Summaries) {
        self.restored = Some(summaries);
    }
}

impl<W: Rounds + Method> Aggregator<W> {
    pub fn new(aggregation: &Arc<Aggregation>, join: &TypedJoin) -> Result<Self> {
        let ways = aggregation
            .calls
            .iter()
            .map(|call| way_of(call, join, aggregation));
        let (ways, has_condition) = (
            ways.collect::<Result<Vec<_>>>()?,
            join.spec.condition.is_some(),
        );
        let shared = ways.iter().filter_map(|way| match way {
            Way::Shared(own) => Some(own.reads()),
            Way::ByPairs(_) => None,
        });
        let lists_pairs = has_condition || shared.clone().count() < ways.len();
        Ok(Self {
            aggregation: Arc::clone(aggregation),
            reads: Reads {
                entering: shared.clone().any(|own| own.entering),
                rows: shared.clone().any(|own| own.rows) || lists_pairs,
                leaving: shared.clone().any(|own| own.leaving) || has_condition,
            },
            lists_pairs,
            ways,
            restored: None,
        })
    }

    fn shared(&mut self) -> impl Iterator<Item = &mut Box<dyn Aggregate<W>>> {
        self.ways.iter_mut().filter_map(|way| match way {
            Way::Shared(own) => Some(own),
            Way::ByPairs(_) => None,
        })
    }

    fn by_pairs(&mut self) -> impl Iterator<Item = &mut Box<dyn Aggregate<Pairs>>> {
        self.ways.iter_mut().filter_map(|way| match way {
            Way::Shared(_) => None,
            Way::ByPairs(own) => Some(own),
        })
    }

    /// Lets the calls catch up with the rule. Returns what it has found out about the rows of B.
    pub fn catch_up(&mut self, windows: &mut W, rows: RowsOfB) -> Result<WindowCounts> {
        if self.reads.entering {
            let start = self.enter_stand_ins(windows, rows)?;
            let entered = (start..windows.entered().end)
                .map(|own| Outcome::alone(Side::B, windows.entered_row(own).row, Status::Matched));
            let aggregation = Arc::clone(&self.aggregation);
            enter(
                self.shared().collect(),
                rows.gather(&aggregation, entered),
                start,
                windows,
                rows,
            )?;
        }
        let counts = windows.take_counts();
        // The rule knows nothing of a condition.
        Ok(rows.condition.map_or(counts, |_| WindowCounts::default()))
    }

    /// Returns the first serial of this round that is no stand-in.
    fn enter_stand_ins(&mut self, windows: &W, rows: RowsOfB) -> Result<Serial> {
        let Range { start, end } = windows.entered();
        let Some(restored) = self.restored.take() else {
            return Ok(start);
        };
        // Serials count from zero, so a stand-in's is its row among the summaries.
        let all = restored.keys.len() as Serial;
        let (first, count) = (start as usize, (end.min(all) - start) as usize);
        for (aggregate, (_, parts)) in self.shared().zip(&restored.calls) {
            let parts = Vec::from_iter(parts.iter().map(|part| part.slice(first, count)));
            aggregate.enter(Entering::Summaries(&parts), start, windows, rows.allowance)?;
        }
        self.restored = (end < all).then_some(restored);
        Ok(end.min(all))
    }

    /// The next batch of the rows that this round returns, with their aggregates. After the last, it ends the round.
    pub fn select(
        &mut self,
        returned: &mut Ungathered,
        windows: &mut W,
        rows: RowsOfB,
    ) -> Result<Selected> {
        let rest = windows.decided() - returned.as_slice().len()..windows.decided();
        let most_rows = self.count_fitting(rest, windows, rows);
        let Some(mut selection) = (rows.batching).next_of_at_most(most_rows, returned, rows.stores)
        else {
            self.shared().for_each(|own| own.end_round(windows));
            let left = windows.end_round();
            self.shared().for_each(|own| own.forget(&left));
            return Ok(Selected::End(left));
        };

        let mut candidates = rows.condition.map(|_| Candidates::default());
        for frame in 0..rows.join.frames.len() {
            let spans = match self.aggregation.weighs_time() {
                true => selection
                    .gather(|own| window_spans(own, rows.join, frame))?
                    .concat(),
                false => Vec::new(),
            };
            let wanted = Wanted {
                frame,
                windows: selection.range.clone(),
                spans: &spans,
            };
            let pairs = self
                .lists_pairs
                .then(|| Pairs::of(&wanted, windows, rows))
                .transpose()?;
            selection
                .calls
                .push(self.values(&wanted, windows, pairs.as_ref(), rows)?);
            if let Some(pairs) = pairs {
                rows.allowance.give_back(pairs.heap_bytes());
                candidates
                    .iter_mut()
                    .for_each(|all| all.add(&pairs.all, &pairs.starts));
            }
        }
        Ok(Selected::Rows(selection, candidates))
    }

    /// How many of these rows make a batch, with all that is gathered for their windows.
    fn count_fitting(&mut self, rest: Range<usize>, windows: &W, rows: RowsOfB) -> usize {
        let (frames, batching) = (rows.join.frames.len(), rows.batching);
        let row_bytes = rows.stores.b.widest_row() + size_of::<usize>();
        let own_bytes = row_bytes + VALUE_BYTES * frames * self.ways.len();
        let most_held = match self.lists_pairs {
            true => usize::MAX,
            false => self
                .shared()
                .map(|own| own.most_rows_held())
                .max()
                .unwrap_or(0),
        };
        if most_held == 0 {
            return (batching.most_bytes / own_bytes).clamp(1, batching.most_rows);
        }
        let bytes = rest.take(batching.most_rows).map(|window| {
            let held = (0..frames).map(|frame| windows.size_of(frame, window).min(most_held));
            own_bytes + row_bytes * held.sum::<usize>()
        });
        count_fitting(bytes, batching.most_bytes)
    }

    /// A column for each call, with a row for each of these windows.
    fn values(
        &mut self,
        wanted: &Wanted,
        windows: &W,
        pairs: Option<&Pairs>,
        rows: RowsOfB,
    ) -> Result<Vec<ArrayRef>> {
        let (aggregation, taken_before) = (Arc::clone(&self.aggregation), rows.allowance.taken());
        let (mut of_pairs, fields) = (Vec::new(), aggregation.call_fields());
        if let Some(pairs) = pairs {
            let entering = Vec::from_iter(self.by_pairs().filter(|own| own.reads().entering));
            if !entering.is_empty() {
                enter(
                    entering,
                    rows.gather(&aggregation, pairs.all.iter().copied()),
                    0,
                    pairs,
                    rows,
                )?;
            }
            for own in self.by_pairs() {
                of_pairs.push(own.values(&pairs.wanted(), pairs, rows)?);
                own.forget(&[Pairs::ALL_LEFT]);
            }
            rows.allowance
                .give_back(rows.allowance.taken() - taken_before);
        }

        let mut of_pairs = of_pairs.into_iter();
        let columns = self.ways.iter_mut().zip(fields).map(|(way, field)| {
            let values = match way {
                Way::Shared(own) => own.values(wanted, windows, rows)?,
                Way::ByPairs(_) if let Some(values) = of_pairs.next() => values,
                Way::ByPairs(_) => return internal_err!("the pairs were not listed"),
            };
            Ok(strict_cast(&values, field.data_type())?)
        });
        columns.collect()
    }

    pub fn heap_bytes(&self) -> usize {
        let bytes = |way: &Way<W>| match way {
            Way::Shared(own) => own.heap_bytes(),
            Way::ByPairs(own) => own.heap_bytes(),
        };
        self.ways.iter().map(bytes).sum()
    }
}

/// Gives each aggregate the rows from the number `start` on, which are all that have entered.
fn enter<W>(
    mut aggregates: Vec<&mut Box<dyn Aggregate<W>>>,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut start: Serial,
    windows: &W,
    rows: RowsOfB,
) -> Result<()> {
    for batch in batches {
        let batch = batch?;
        for aggregate in &mut aggregates {
            aggregate.enter(Entering::Rows(&batch), start, windows, rows.allowance)?;
        }
        start += batch.num_rows() as Serial;
    }
    (aggregates.iter_mut()).try_for_each(|own| own.catch_up(windows, rows.allowance))
}

/// Saved summaries, in the types that this join has for them.
///
/// # Errors
///
/// If B's types have changed so that the join cannot go on from them.
pub(crate) fn summaries_for(join: &TypedJoin, saved: &RecordBatch) -> Result<Summaries> {
    let Some(aggregation) = &join.aggregation else {
        return internal_err!("only an aggregating join has summaries");
    };
    let mut aggregator = Aggregator::<Windows>::new(aggregation, join)?;
    if aggregator.needs_all_rows(true) {
        return exec_err!(
            "`aggregates` would need the earlier rows for these types, and has only their summaries"
        );
    }
    let calls = names_of_calls(aggregation)
        .into_iter()
        .zip(aggregator.shared());
    let wanted = calls.map(|(names, aggregate)| Ok((names, aggregate.summary_types()?)));
    Summaries::of_batch(saved, wanted.collect::<Result<_>>()?)
}
