//! Gives their statuses to rows that have an outcome for each horizon.
//!
//! The outcomes of such a row stand together, in the order of the horizons. It is counted once, and is `matched` if any
//! of them is a pair. A row of B that leaves has one outcome, as in any join.

use super::batching::Ungathered;
use super::gather::Details;
use super::statuses::Statuses;
use super::tally::Tally;
use crate::columnar::RowStore;
use crate::joiner::{Outcome, Outcomes, Single};
use crate::spec::{How, PerSide, Side, Status};

/// The outcomes of each row.
fn by_row(mut outcomes: &[Outcome], horizons: usize) -> impl Iterator<Item = &[Outcome]> {
    std::iter::from_fn(move || {
        let count = match outcomes.first()?.row(Side::A) {
            Some(_) => horizons,
            None => 1,
        };
        outcomes.split_off(..count)
    })
}

/// The pairs, each with its horizon.
pub(in crate::engine) fn pairs_by_horizon(outcomes: &Outcomes, horizons: usize) -> Ungathered {
    let numbered = by_row(outcomes.as_slice(), horizons).flat_map(|own| (0..).zip(own));
    let (horizons, pairs) = numbered.filter(|(_, outcome)| outcome.is_pair()).unzip();
    Ungathered::pairs(pairs).with_details(Details {
        horizons,
        ..Details::default()
    })
}

impl Statuses {
    /// Like [`assign`](Self::assign), for so many horizons.
    pub fn assign_by_horizon(
        &mut self,
        outcomes: &Outcomes,
        horizons: usize,
        passes: Option<&[bool]>,
        stores: &mut PerSide<RowStore>,
        tally: &mut Tally,
    ) -> Ungathered {
        let tested = passes.map(|passes| without_failed(outcomes.as_slice(), passes));
        let all = tested.as_deref().unwrap_or(outcomes.as_slice());
        if tested.is_none() && outcomes.only_pairs() && self.how != How::Anti {
            let matched = PerSide::new(all.len() / horizons, stores.b.mark_all(all, Side::B));
            for side in Side::BOTH {
                self.count(side, Status::Matched, matched[side], tally);
            }
            tally.pairs += all.len();
            return Ungathered::pairs(all.to_vec()).with_details(Details {
                horizons: Vec::from_iter(0..horizons as u32).repeat(matched.a),
                next_versions: outcomes.next_versions().to_vec(),
                ..Details::default()
            });
        }

        let (mut returned, mut details) = (Vec::with_capacity(all.len()), Details::default());
        let mut next_versions = outcomes.next_versions().iter().copied();
        let interpolates = self.interpolates;
        let mut keep = |outcome: Outcome, horizon: usize, next: Option<Outcome>| {
            returned.push(outcome);
            details.horizons.push(horizon as u32);
            if interpolates {
                details.next_versions.push(next.unwrap_or(outcome));
            }
        };
        for own in by_row(all, horizons) {
            let has_asked = |own: &Single| own.side == Side::A && own.status == Status::Unmatched;
            if let Some(single) = own[0].single().filter(|own| !has_asked(own)) {
                if self.left_alone(single, stores, tally) {
                    (0..own.len()).for_each(|horizon| keep(own[0], horizon, None));
                }
                continue;
            }
            let status = match own.iter().any(|outcome| outcome.is_pair()) {
                true => Status::Matched,
                false => Status::Unmatched,
            };
            self.count(Side::A, status, 1, tally);
            for (horizon, outcome) in own.iter().enumerate() {
                if outcome.is_pair() {
                    let is_first = stores.b.mark(outcome.known_row(Side::B));
                    self.count(Side::B, Status::Matched, is_first.into(), tally);
                    tally.pairs += 1;
                    let next = next_versions.next();
                    if self.how != How::Anti {
                        keep(*outcome, horizon, next);
                    }
                } else if self.how.keeps_single(Side::A) {
                    let row = outcome.known_row(Side::A);
                    keep(Outcome::alone(Side::A, row, status), horizon, None);
                }
            }
        }
        Ungathered::new(returned).with_details(details)
    }
}

/// A horizon whose version has ended has none.
fn without_failed(outcomes: &[Outcome], passes: &[bool]) -> Vec<Outcome> {
    let mut passes = passes.iter();
    let tested = |outcome: &Outcome| match outcome.is_pair() && passes.next() == Some(&false) {
        true => Outcome::alone(Side::A, outcome.known_row(Side::A), Status::Unmatched),
        false => *outcome,
    };
    outcomes.iter().map(tested).collect()
}
