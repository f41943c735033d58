//! Gives each row its one status, and picks the outcomes that the join returns.
//!
//! Every row is counted exactly once. It is `matched` from its first pair on, and otherwise gets its status when it
//! leaves. `undecided` counts the rows in between, and is zero once the join has ended.

use super::tally::Tally;
use crate::columnar::RowStore;
use crate::definition::TypedJoin;
use crate::joiner::{Outcome, Outcomes, Single, WindowCounts};
use crate::spec::{How, PerSide, Side, Status};

pub(crate) struct Statuses {
    pub(super) how: How,
    pub(super) interpolates: bool,
    /// It aggregates under a condition, so a row that the rule has matched may still have no candidate.
    pub(super) tests_windows: bool,
    keeps_singles: PerSide<bool>,
    /// A row of A whose pair fails the filter may still find another.
    a_has_more_chances: bool,
    /// The rows that have come, and have no status yet.
    pub undecided: PerSide<usize>,
}

impl Statuses {
    pub fn new(join: &TypedJoin) -> Self {
        let (how, rule) = (join.spec.how, join.rule);
        Self {
            how,
            tests_windows: join.tests_windows(),
            interpolates: !join.spec.interpolate.is_empty(),
            keeps_singles: PerSide::from_fn(|side| how.keeps_single(side)),
            a_has_more_chances: rule.reuses(Side::A),
            undecided: PerSide::default(),
        }
    }

    /// `passes` says of each pair whether it is one, if they were tested.
    pub fn assign(
        &mut self,
        outcomes: &Outcomes,
        passes: Option<&[bool]>,
        stores: &mut PerSide<RowStore>,
        tally: &mut Tally,
    ) -> Vec<Outcome> {
        let all = outcomes.as_slice();
        if passes.is_none() && !self.how.returns_only_a() {
            return self.assign_in_bulk(outcomes, stores, tally);
        }

        let mut passes = passes.unwrap_or_default().iter();
        let mut returned = with_room_for(all.len());
        for outcome in all {
            let single = match outcome.single() {
                Some(single) => single,
                None if passes.next() != Some(&false) => {
                    returned.extend(self.matched(*outcome, stores, tally));
                    continue;
                }
                None if self.a_has_more_chances => continue,
                None => Single {
                    side: Side::A,
                    row: outcome.known_row(Side::A),
                    status: Status::Unmatched,
                },
            };
            if self.left_alone(single, stores, tally) {
                returned.push(Outcome::alone(single.side, single.row, single.status));
            }
        }
        returned
    }

    /// Where every pair is returned. A row leaves only after its pairs, so they can all be counted first.
    fn assign_in_bulk(
        &mut self,
        outcomes: &Outcomes,
        stores: &mut PerSide<RowStore>,
        tally: &mut Tally,
    ) -> Vec<Outcome> {
        let (pairs, singles) = outcomes.split();
        for side in Side::BOTH {
            self.count(
                side,
                Status::Matched,
                stores[side].mark_all(&pairs, side),
                tally,
            );
        }
        tally.pairs += pairs.len();

        let singles = singles.iter().filter_map(|outcome| outcome.single());
        let are_returned: Vec<bool> = singles
            .map(|single| self.left_alone(single, stores, tally))
            .collect();
        if !are_returned.contains(&false) {
            return copied(outcomes.as_slice());
        }
        if !are_returned.contains(&true) {
            return pairs.into_owned();
        }
        let mut are_returned = are_returned.into_iter();
        let is_returned =
            |outcome: &Outcome| outcome.is_pair() || are_returned.next() == Some(true);
        outcomes
            .as_slice()
            .iter()
            .copied()
            .filter(is_returned)
            .collect()
    }

    /// For a window join that counts candidates: those of the outcomes that `assign` returns.
    pub fn candidates(&self, outcomes: &Outcomes, tally: &mut Tally) -> Vec<PerSide<u32>> {
        let mut returned = Vec::new();
        for (outcome, counts) in outcomes.as_slice().iter().zip(outcomes.candidates()) {
            match outcome.single() {
                Some(single) if !self.how.keeps_single(single.side) => continue,
                Some(_) => {}
                None => tally.doubtful_pairs += usize::from(*counts != PerSide::both(1)),
            }
            returned.push(*counts);
        }
        returned
    }

    /// The aggregating join only counts the rows of B.
    pub fn count_windows(&mut self, counts: WindowCounts, tally: &mut Tally) {
        self.count(Side::B, Status::Matched, counts.matched, tally);
        self.count(Side::B, Status::Unmatched, counts.unmatched, tally);
        tally.pairs += counts.pairs;
    }

    /// Every row that has no status yet, and is not among those that wait, found no partner.
    pub fn count_unmatched(&mut self, waiting: PerSide<usize>, tally: &mut Tally) {
        for side in Side::BOTH {
            self.count(
                side,
                Status::Unmatched,
                self.undecided[side] - waiting[side],
                tally,
            );
        }
    }

    fn matched(
        &mut self,
        pair: Outcome,
        stores: &mut PerSide<RowStore>,
        tally: &mut Tally,
    ) -> Option<Outcome> {
        let is_first = PerSide::from_fn(|side| stores[side].mark(pair.known_row(side)));
        for side in Side::BOTH {
            self.count(side, Status::Matched, usize::from(is_first[side]), tally);
        }
        tally.pairs += 1;
        (self.how != How::Anti && (self.how != How::Semi || is_first.a)).then_some(pair)
    }

    /// Says whether the row is returned. One that has been in a pair stays matched, however it leaves.
    #[inline]
    pub(super) fn left_alone(
        &mut self,
        single: Single,
        stores: &PerSide<RowStore>,
        tally: &mut Tally,
    ) -> bool {
        let Single { side, row, status } = single;
        let is_undecided = !stores[side].is_marked(row);
        let is_in_doubt = self.tests_windows & (status == Status::Matched);
        self.count(
            side,
            status,
            usize::from(is_undecided & !is_in_doubt),
            tally,
        );
        is_undecided & ((status == Status::Matched) | self.keeps_singles[side])
    }

    #[inline]
    pub(super) fn count(&mut self, side: Side, status: Status, rows: usize, tally: &mut Tally) {
        self.undecided[side] -= rows;
        tally.rows[side][status] += rows;
    }
}

/// An allocator keeps pages for each size that it is asked for, and lists of outcomes would come in every size.
fn with_room_for(outcomes: usize) -> Vec<Outcome> {
    Vec::with_capacity(outcomes.next_power_of_two())
}

fn copied(outcomes: &[Outcome]) -> Vec<Outcome> {
    let mut copy = with_room_for(outcomes.len());
    copy.extend_from_slice(outcomes);
    copy
}
