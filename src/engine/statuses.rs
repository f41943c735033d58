//! Gives each row its one status, and picks the outcomes that the join returns.

use super::tally::Tally;
use crate::columnar::RowStore;
use crate::joiner::{Outcome, Outcomes, Single, WindowCounts};
use crate::spec::{How, PerSide, RuleSpec, Side, Status};

pub(super) struct Statuses {
    how: How,
    /// A row of A whose pair fails the filter may still find another.
    a_has_more_chances: bool,
    /// The rows that have come, and have no status yet.
    pub undecided: PerSide<usize>,
}

impl Statuses {
    pub fn new(how: How, rule: RuleSpec) -> Self {
        Self {
            how,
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
        if outcomes.only_pairs() && passes.is_none() && !self.how.returns_only_a() {
            for side in Side::BOTH {
                self.count(
                    side,
                    Status::Matched,
                    stores[side].mark_all(all, side),
                    tally,
                );
            }
            tally.pairs += all.len();
            return all.to_vec();
        }

        let mut passes = passes.unwrap_or_default().iter();
        let mut returned = Vec::with_capacity(all.len());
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
            returned.extend(self.left_alone(single, stores, tally));
        }
        returned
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

    /// A row that has been in a pair stays matched, however it leaves.
    fn left_alone(
        &mut self,
        single: Single,
        stores: &PerSide<RowStore>,
        tally: &mut Tally,
    ) -> Option<Outcome> {
        let Single { side, row, status } = single;
        if stores[side].is_marked(row) {
            return None;
        }
        self.count(side, status, 1, tally);
        (status == Status::Matched || self.how.keeps_single(side))
            .then(|| Outcome::alone(side, row, status))
    }

    #[inline]
    fn count(&mut self, side: Side, status: Status, rows: usize, tally: &mut Tally) {
        self.undecided[side] -= rows;
        tally.rows[side][status] += rows;
    }
}
