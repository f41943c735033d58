//! What the caller tells a rule that chooses among candidates.
//!
//! A rule cannot read a payload, so it cannot evaluate a `condition` or a `rank`. The engine does that for the pairs
//! that the rule has proposed, and gives the results back in the same order.

use super::outcomes::Outcome;

/// What the caller has found out about the pairs that a rule proposed.
#[derive(Clone, Copy)]
pub(crate) struct Verdicts<'a> {
    /// Whether each is a candidate. `None` if all are.
    pub passes: Option<&'a [bool]>,
    /// Of each candidate, as bytes that sort the best first. Empty if pairs are not ranked.
    pub ranks: &'a [&'a [u8]],
}

impl<'a> Verdicts<'a> {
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
