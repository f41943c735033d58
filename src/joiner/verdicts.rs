//! What the caller tells a rule that chooses among candidates.
//!
//! A rule cannot read a payload, so it cannot evaluate a `condition` or a `rank`. The engine does that for the pairs
//! that the rule has proposed, and gives the results back in the same order.

use super::outcomes::Outcome;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ScoreKind {
    Number,
    /// Its digits are 1 or -1.
    Infinite,
    /// NULL or NaN.
    Missing,
}

/// A rank that can be added up: its digits times ten to its exponent. It is packed, since each candidate keeps one.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Score {
    pub digits: i128,
    pub exponent: i16,
    pub kind: ScoreKind,
}

/// What the caller has found out about the pairs that a rule proposed.
#[derive(Clone, Copy)]
pub(crate) struct Verdicts<'a> {
    /// Whether each is a candidate. `None` if all are.
    pub passes: Option<&'a [bool]>,
    /// Of each candidate, as bytes that sort the best first. Empty if pairs are not ranked.
    pub ranks: &'a [&'a [u8]],
    /// In place of those, for the policy that adds ranks up.
    pub scores: &'a [Score],
}

impl<'a> Verdicts<'a> {
    pub fn unranked(passes: Option<&'a [bool]>) -> Self {
        Self {
            passes,
            ranks: &[],
            scores: &[],
        }
    }

    pub fn keep_passing(self, pairs: &mut Vec<Outcome>) {
        let Some(passes) = self.passes else {
            return;
        };
        debug_assert_eq!(passes.len(), pairs.len());
        // Whether a pair passes can be a coin flip, so each is copied and only some are kept.
        let mut kept = 0;
        for (at, passes) in passes.iter().enumerate() {
            pairs[kept] = pairs[at];
            kept += usize::from(*passes);
        }
        pairs.truncate(kept);
    }

    pub(super) fn rank(self, candidate: usize) -> &'a [u8] {
        self.ranks.get(candidate).copied().unwrap_or_default()
    }
}
