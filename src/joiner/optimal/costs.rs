//! All aims of the best matching as one whole number, so that the cheapest matching is the best.
//!
//! Each aim has a field of bits. A field is wide enough for a sum over the whole group, so no amount of a lesser aim
//! outweighs one unit of a greater:
//!
//! ```text
//! rows alone │ uneven spread │ missing ranks │ infinite ranks │ rank │ distance in time
//! ```
//!
//! Ranks are brought to the group's finest decimal place, and nothing is rounded. So 0.1 + 0.2 ties with 0.3, and a
//! rank of 1e30 for the pairs of last resort hides no difference between the others.

use super::group::Group;
use super::wide::Wide;
use crate::joiner::verdicts::{Score, ScoreKind};

/// A search compares sums of a few paths, each of which passes every seeker twice at most.
const SPARE_BITS: u32 = 5;

/// The lowest bit of each field.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    rank: u32,
    infinite: u32,
    missing: u32,
    spread: u32,
    alone: u32,
    /// The rank's field counts ten to this power.
    finest: i16,
}

fn bits_of(value: u128) -> u32 {
    u128::BITS - value.leading_zeros()
}

impl Fields {
    pub fn of(group: &Group) -> Self {
        let for_sums = bits_of(group.rows[group.seekers].len() as u128) + SPARE_BITS;
        let width = |bits: u32| if bits == 0 { 0 } else { bits + for_sums };
        let any = |kind| u32::from(group.scores.iter().any(|score| score.kind == kind));

        let numbers = group
            .scores
            .iter()
            .filter(|score| score.kind == ScoreKind::Number && score.digits != 0);
        let finest = numbers
            .clone()
            .map(|score| score.exponent)
            .min()
            .unwrap_or(0);
        // A decimal digit takes less than 10/3 bits.
        let rank_bits = |score: &Score| {
            bits_of(score.digits.unsigned_abs())
                + (10 * u32::from(score.exponent.abs_diff(finest))).div_ceil(3)
        };
        let furthest = group.pairs.iter().map(|pair| group.distance(*pair)).max();

        let rank = width(bits_of(furthest.unwrap_or(0).into()));
        let infinite = rank + width(numbers.map(rank_bits).max().unwrap_or(0));
        let missing = infinite + width(any(ScoreKind::Infinite));
        let spread = missing + width(any(ScoreKind::Missing));
        let alone = spread + width(bits_of((group.capacity - 1).into()));
        Self {
            rank,
            infinite,
            missing,
            spread,
            alone,
            finest,
        }
    }

    /// How many bits a cost takes. A path leaves one row alone at most.
    pub fn bits(self) -> u32 {
        self.alone + SPARE_BITS
    }

    /// What a seeker costs that gets no partner.
    pub fn alone<const WORDS: usize>(self) -> Wide<WORDS> {
        Wide::of(1).scaled(2, self.alone)
    }

    /// What a target's next partner costs for each that it has already.
    pub fn spread<const WORDS: usize>(self) -> Wide<WORDS> {
        Wide::of(1).scaled(2, self.spread)
    }

    #[inline]
    pub fn pair<const WORDS: usize>(self, distance: u64, score: Option<Score>) -> Wide<WORDS> {
        let rank = score.map_or(
            Wide::ZERO,
            |Score {
                 kind,
                 digits,
                 exponent,
             }| match kind {
                ScoreKind::Number if digits == 0 => Wide::ZERO,
                ScoreKind::Number => Wide::of(digits)
                    .scaled(10, exponent.abs_diff(self.finest).into())
                    .scaled(2, self.rank),
                ScoreKind::Infinite => Wide::of(digits).scaled(2, self.infinite),
                ScoreKind::Missing => Wide::of(1).scaled(2, self.missing),
            },
        );
        rank + Wide::of(distance.into())
    }
}
