//! The engine itself: batches and a clock in, decided rows out.
//!
//! The caller drives it in a loop, and does all the waiting itself:
//!
//! ```text
//! push ─▶ next_output ─▶ Rows, SetAside or Working: ask again
//!  ▲          ├────────▶ NeedsRoom: make_room, and ask again
//!  ╰── tidy ──┴────────▶ NeedsInput: push more, or finish and ask until Done
//! ```
//!
//! Each call does about a batch's worth of work, even where one row has a million partners.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::Result;

use super::aggregates::{Selected, Summaries};
use super::budget::memory::{MemoryKeeper, Room};
use super::budget::resources::Resources;
use super::evaluator::Evaluator;
use super::inputs::hashed_keys::HashedKeys;
use super::inputs::layout::{Extras, Layout};
use super::pair_filter::PairFilter;
use super::ranks::{sortable, summable};
use super::results::batching::{Batching, Ungathered};
use super::results::gather::{Details, Gather};
use super::results::late_rows::SetAside;
use super::results::lengths::gap_ticks;
use super::results::lookups::pairs_by_horizon;
use super::results::output::DecidedRows;
use super::results::statuses::Statuses;
use super::results::tally::Tally;
use super::saved_rows::HeldRows;
use super::state::JoinState;
use crate::definition::TypedJoin;
use crate::joiner::{Marks, Outcome, Outcomes, Verdicts};
use crate::spec::{PerSide, Policy, RuleSpec, Side, Status};

const USUAL_BATCH_ROWS: usize = 8192;

pub(crate) struct EngineConfig<'a> {
    pub join: Arc<TypedJoin>,
    pub inputs: PerSide<&'a Schema>,
    pub extras: Extras<'a>,
    pub resources: Resources,
    pub batch_size: usize,
    /// A live join can stop at any time, so it gives each row its status as soon as that is known.
    pub is_live: bool,
}

/// Prepared rows, each side in order, that no row still to come precedes.
pub(crate) struct OrderedRows {
    pub rows: PerSide<Option<RecordBatch>>,
    /// No later row has an order below this.
    pub watermark: i64,
}

pub(crate) enum Output {
    Rows(DecidedRows),
    SetAside(SetAside),
    /// The engine has worked, and has nothing to show yet.
    Working,
    /// Its state has outgrown its memory in the middle of a batch: make room.
    NeedsRoom,
    /// Tidy it, and then push rows or finish.
    NeedsInput,
    Done,
}

/// What is to happen once the rule has had the rows that were pushed.
#[derive(Debug, Clone, Copy)]
enum Then {
    Wait,
    AdvanceTo(i64),
    Finish,
    Done,
}

/// Late or overflowed rows of one side.
struct Rejected {
    side: Side,
    reason: Status,
    rows: Ungathered,
}

pub(crate) struct Engine {
    join: Arc<TypedJoin>,
    state: JoinState,
    memory: MemoryKeeper,
    filter: Option<PairFilter>,
    rank: Option<Evaluator>,
    statuses: Statuses,
    batching: Batching,
    wants_late_rows: bool,
    wants_gaps: bool,
    follows_watermark: bool,
    then: Then,
    outcomes: Outcomes,
    rejected: VecDeque<Rejected>,
    returned: Ungathered,
    tally: Tally,
}

impl Engine {
    pub fn new(config: EngineConfig) -> Result<Self> {
        let EngineConfig {
            join,
            inputs,
            extras,
            resources,
            batch_size,
            is_live,
        } = config;
        let (layouts, thresholds) = (Layout::of_both(&join, inputs, extras), resources.thresholds);
        Ok(Self {
            state: JoinState::new(&join, layouts.clone(), extras, &resources, is_live)?,
            memory: MemoryKeeper::new(resources),
            filter: PairFilter::new(&join, extras, inputs),
            rank: extras
                .rank
                .map(|rank| Evaluator::new(Some("rank"), rank, inputs)),
            statuses: Statuses::new(&join),
            batching: Batching {
                layouts,
                // Outcomes take memory too, so no batch size lets them outgrow a batch's bytes by much.
                most_rows: batch_size
                    .min((thresholds.batch_bytes / size_of::<Outcome>()).max(USUAL_BATCH_ROWS)),
                most_bytes: thresholds.batch_bytes,
            },
            wants_late_rows: extras.late_rows,
            wants_gaps: extras.gaps,
            // Where a push ends depends on batch sizes, so over bounded inputs only rows move the clock.
            follows_watermark: is_live && join.spec.is_in_time_order(),
            then: Then::Wait,
            outcomes: Outcomes::reporting(PerSide::from_fn(|side| {
                is_live || join.spec.how.keeps_single(side)
            })),
            rejected: VecDeque::new(),
            returned: Ungathered::default(),
            tally: Tally::default(),
            join,
        })
    }

    /// How the rows that it takes are to be prepared.
    pub fn layouts(&self) -> &PerSide<Arc<Layout>> {
        &self.batching.layouts
    }

    /// The last step of their preparation.
    pub fn hashed_keys(&self, side: Side) -> Arc<HashedKeys> {
        Arc::clone(&self.state.hashed_keys[side])
    }

    /// Only at the start, or after [`Output::NeedsInput`].
    pub fn push(
        &mut self,
        OrderedRows {
            mut rows,
            watermark,
        }: OrderedRows,
    ) -> Result<()> {
        for side in Side::BOTH {
            if let Some(rows) = rows[side].take() {
                self.statuses.undecided[side] += rows.num_rows();
                self.state.admit(side, rows, Vec::new())?;
            }
        }
        if self.follows_watermark {
            self.then = Then::AdvanceTo(watermark);
        }
        Ok(())
    }

    /// Like a push, for rows that an earlier engine held. They go before all others, in time order.
    pub fn restore(&mut self, side: Side, rows: RecordBatch, marks: Vec<Marks>) -> Result<()> {
        self.statuses.undecided[side] += marks.iter().filter(|marks| !marks.is_matched).count();
        self.state.admit(side, rows, marks)
    }

    /// Before any row is restored. The first rows of B are then the stand-ins of their keys.
    pub fn restore_summaries(&mut self, summaries: Summaries) {
        self.statuses.undecided.b += summaries.undecided();
        self.state.restore_summaries(summaries);
    }

    /// Like a push of no rows, but it moves the clock of any join.
    pub fn advance_to(&mut self, watermark: i64) {
        self.then = Then::AdvanceTo(watermark);
    }

    /// After [`Output::NeedsInput`] or [`Output::Done`]: all that a new engine needs to go on from here.
    pub fn held_rows(&mut self) -> Result<HeldRows> {
        let summaries = match self.then {
            Then::Done => None,
            _ => self.state.summaries()?,
        };
        let (stores, mut rows) = (&self.state.stores, PerSide::<Vec<_>>::default());
        let listed = match self.then {
            Then::Done => Vec::new(),
            _ => self.state.driver.list_held(),
        };
        for mut held in listed {
            // The rule does not know which rows have met a condition on its windows.
            held.marks.is_matched &= !self.join.tests_windows();
            held.marks.is_matched |= stores[held.side].is_marked(held.row);
            rows[held.side].push(held);
        }
        let Batching {
            layouts,
            most_bytes,
            ..
        } = &self.batching;
        let held = HeldRows {
            stored: PerSide::from_fn(|side| {
                stores[side].snapshot(rows[side].iter().map(|held| Some(held.row)))
            }),
            batch_rows: stores
                .each_ref()
                .map(|store| (most_bytes / (store.widest_row() + size_of::<Marks>())).max(1)),
            layouts: layouts.clone(),
            rows,
            summaries,
        };
        self.statuses.count_unmatched(
            PerSide::from_fn(|side| held.undecided(side)),
            &mut self.tally,
        );
        Ok(held)
    }

    /// No more rows will come.
    pub fn finish(&mut self) {
        self.then = Then::Finish;
    }

    /// After [`Output::Done`]: rows of other keys may come, from any time on.
    pub fn restart(&mut self) -> Result<()> {
        self.then = Then::Wait;
        self.tally.keys_in_turn += 1;
        self.state.restart()
    }

    /// Does about a batch's worth of work.
    pub fn next_output(&mut self) -> Result<Output> {
        if let Some(output) = self.next_decided()? {
            return Ok(output);
        }

        self.outcomes.clear();
        match self.then {
            // Candidates can grow with the square of the rows, so they are counted as they come.
            _ if self.state.chooses && !self.memory.reserve(&self.state, &mut self.tally) => {
                return Ok(Output::NeedsRoom);
            }
            _ if self.state.driver.has_backlog() => self.state.driver.work_off(&mut self.outcomes),
            _ if self.state.has_rows_to_feed() => {
                self.state.feed(self.batching.most_rows, &mut self.outcomes)
            }
            Then::Wait => return Ok(Output::NeedsInput),
            Then::AdvanceTo(time) => {
                self.state.driver.advance(Some(time), &mut self.outcomes);
                self.then = Then::Wait;
            }
            Then::Finish => {
                self.state.driver.advance(None, &mut self.outcomes);
                self.then = Then::Done;
            }
            Then::Done => {
                self.statuses
                    .count_unmatched(PerSide::default(), &mut self.tally);
                return Ok(Output::Done);
            }
        }
        self.tally.peak_waiting_rows = self.tally.peak_waiting_rows.max(self.waiting_rows());
        self.decide()?;
        Ok(self.next_decided()?.unwrap_or(Output::Working))
    }

    /// After [`Output::NeedsInput`]: frees the rows that have left. `outside_bytes` are held for the
    /// join elsewhere, and count against its memory.
    pub fn tidy(&mut self, outside_bytes: usize) -> Result<Room> {
        self.memory
            .tidy(&mut self.state, outside_bytes, &mut self.tally)
    }

    pub fn make_room(&mut self) -> Result<()> {
        self.memory.make_room(&mut self.state, &mut self.tally)
    }

    /// Until then, only `make_room` touches the disk.
    pub fn has_spilled(&self) -> bool {
        self.memory.has_spilled
    }

    pub fn waiting_rows(&self) -> usize {
        self.state.driver.waiting()
    }

    pub fn take_tally(&mut self) -> Tally {
        self.tally.was_hasty = self.state.driver.was_hasty();
        std::mem::take(&mut self.tally)
    }

    fn next_decided(&mut self) -> Result<Option<Output>> {
        while let Some(Rejected { side, reason, rows }) = self.rejected.front_mut() {
            if let Some(selection) = self.batching.next(rows, &self.state.stores) {
                return Ok(Some(Output::SetAside(SetAside {
                    side: *side,
                    reason: *reason,
                    selection,
                })));
            }
            self.rejected.pop_front();
        }
        let (condition, allowance) = (self.filter.as_ref(), &self.memory.allowance);
        let selected =
            (self.state).select(&mut self.returned, condition, &self.batching, allowance)?;
        let (statuses, rows_of_b) = (&mut self.statuses, &mut self.state.stores.b);
        let selection = match selected {
            Selected::Rows(all, None) => all,
            Selected::Rows(all, Some(candidates)) => {
                statuses.assign_by_candidates(all, candidates, rows_of_b, &mut self.tally)?
            }
            Selected::End(left) => {
                statuses.count_left(&left, rows_of_b, &mut self.tally);
                return Ok(None);
            }
        };
        Ok(Some(match selection.range.is_empty() {
            true => Output::Working,
            false => Output::Rows(DecidedRows {
                join: Arc::clone(&self.join),
                selection,
            }),
        }))
    }

    /// Gives the rule's outcomes their meaning.
    fn decide(&mut self) -> Result<()> {
        let mut passes = None;
        // The aggregating join makes no pairs, and tests its windows as it computes them.
        if let Some(filter) = self.filter.as_ref().filter(|_| !self.join.tests_windows()) {
            let pairs = self.pairs(self.state.chooses);
            passes = Some(self.for_each(pairs, |pairs| filter.test(pairs))?);
        }
        if self.state.chooses {
            self.choose(passes.take().as_deref())?;
        }
        if self.wants_gaps {
            let mut passes = passes.iter().flatten();
            let gaps = self.for_each(self.pairs(false), |pairs| gap_ticks(pairs, &self.join))?;
            let passing = gaps.into_iter().filter(|_| passes.next() != Some(&false));
            self.tally.gaps.extend(passing.flatten());
        }
        if self.wants_late_rows && !self.outcomes.only_pairs() {
            self.list_rejected();
        }

        let counts =
            self.state
                .aggregate(self.filter.as_ref(), &self.batching, &self.memory.allowance)?;
        self.statuses.count_windows(counts, &mut self.tally);
        self.returned = self.assign_statuses(passes.as_deref());
        Ok(())
    }

    /// Returns the outcomes that go into the output.
    fn assign_statuses(&mut self, passes: Option<&[bool]>) -> Ungathered {
        let Self {
            join,
            outcomes,
            statuses,
            state,
            tally,
            ..
        } = self;
        if let RuleSpec::Lookups { .. } = join.rule {
            let horizons = join.spec.horizons.len().max(1);
            return statuses.assign_by_horizon(
                outcomes,
                horizons,
                passes,
                &mut state.stores,
                tally,
            );
        }
        let returned = statuses.assign(outcomes, passes, &mut state.stores, tally);
        let returned = match Side::BOTH
            .into_iter()
            .any(|side| join.spec.how.keeps_single(side))
        {
            true => Ungathered::new(returned),
            false => Ungathered::pairs(returned),
        };
        match join.spec.candidates {
            Some(_) => returned.with_details(Details {
                candidates: statuses.candidates(outcomes, tally),
                ..Details::default()
            }),
            None => returned,
        }
    }

    /// Only candidates are ranked, so a rank can rely on the condition.
    fn choose(&mut self, passes: Option<&[bool]>) -> Result<()> {
        let mut verdicts = Verdicts::unranked(passes);
        let (mut parts, mut scores) = (Vec::new(), Vec::new());
        if let Some(rank) = &self.rank {
            let mut candidates = self.outcomes.as_slice().to_vec();
            verdicts.keep_passing(&mut candidates);
            let candidates = Ungathered::pairs(candidates);
            if self.join.spec.policy == Policy::Optimal {
                scores = self.for_each(candidates, |pairs| summable(&rank.evaluate(pairs)?))?;
            } else {
                let ranks = |pairs: &Gather| sortable(rank.evaluate(pairs)?);
                parts = self
                    .batching
                    .map_pairs(candidates, &self.state.stores, ranks)?;
            }
        }
        let ranks: Vec<_> = parts.iter().flatten().map(|rank| rank.data()).collect();
        (verdicts.ranks, verdicts.scores) = (&ranks, &scores);
        self.state.driver.choose(verdicts, &mut self.outcomes);
        Ok(())
    }

    /// Those among the outcomes. A pair that is only proposed has no horizon yet.
    fn pairs(&self, are_proposed: bool) -> Ungathered {
        if self.join.horizons.is_some() && !are_proposed {
            return pairs_by_horizon(&self.outcomes, self.join.spec.horizons.len());
        }
        let mut pairs = self.outcomes.as_slice().to_vec();
        if !self.outcomes.only_pairs() {
            pairs.retain(|outcome| outcome.is_pair());
        }
        Ungathered::pairs(pairs)
    }

    fn for_each<T: Clone>(
        &self,
        pairs: Ungathered,
        compute: impl Fn(&Gather) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        Ok(self
            .batching
            .map_pairs(pairs, &self.state.stores, compute)?
            .concat())
    }

    fn list_rejected(&mut self) {
        for side in Side::BOTH {
            for reason in [Status::Late, Status::Overflow] {
                let is_wanted = |outcome: &Outcome| {
                    outcome
                        .single()
                        .is_some_and(|single| single.side == side && single.status == reason)
                };
                let mut rows =
                    Vec::from_iter(self.outcomes.as_slice().iter().copied().filter(is_wanted));
                // A row has an outcome for each horizon.
                rows.dedup();
                self.rejected.push_back(Rejected {
                    side,
                    reason,
                    rows: Ungathered::new(rows),
                });
            }
        }
    }
}
