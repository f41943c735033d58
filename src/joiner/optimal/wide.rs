//! Signed integers of a fixed number of words, with just the operations that costs need.
//!
//! They wrap. Whoever chooses the width makes sure that nothing does.

use std::cmp::Ordering;
use std::ops::{Add, Sub};

/// In two's complement, with the lowest word first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Wide<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Wide<WORDS> {
    pub const ZERO: Self = Self([0; WORDS]);

    #[inline]
    pub fn of(value: i128) -> Self {
        Self(std::array::from_fn(|word| {
            (value >> (64 * word).min(127)) as u64
        }))
    }

    #[inline]
    pub fn times(self, factor: u64) -> Self {
        let mut carry = 0;
        Self(self.0.map(|word| {
            let low;
            (low, carry) = word.carrying_mul(factor, carry);
            low
        }))
    }

    /// Times `base` to the power of `exponent`.
    #[inline]
    pub fn scaled(mut self, base: u64, mut exponent: u32) -> Self {
        while exponent > 0 {
            let step = exponent.min(u64::MAX.ilog(base));
            (self, exponent) = (self.times(base.pow(step)), exponent - step);
        }
        self
    }

    #[inline]
    fn word_by_word(self, other: Self, combine: impl Fn(u64, u64, bool) -> (u64, bool)) -> Self {
        let mut carry = false;
        Self(std::array::from_fn(|place| {
            let word;
            (word, carry) = combine(self.0[place], other.0[place], carry);
            word
        }))
    }
}

impl<const WORDS: usize> Add for Wide<WORDS> {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.word_by_word(other, u64::carrying_add)
    }
}

impl<const WORDS: usize> Sub for Wide<WORDS> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.word_by_word(other, u64::borrowing_sub)
    }
}

impl<const WORDS: usize> Ord for Wide<WORDS> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let difference = *self - *other;
        match difference.0[WORDS - 1].cast_signed() {
            ..0 => Ordering::Less,
            _ if difference == Self::ZERO => Ordering::Equal,
            _ => Ordering::Greater,
        }
    }
}

impl<const WORDS: usize> PartialOrd for Wide<WORDS> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_and_order_hold_across_words() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [a, b] = [(); 2].map(|()| rng.i128(..) >> rng.u32(2..127));
            let (base, exponent) = ([2, 10][rng.usize(..2)], rng.u32(0..50));
            let wide = |value| Wide::<5>::of(value).scaled(base, exponent);
            assert_eq!(wide(a) + wide(b), wide(a + b));
            assert_eq!(wide(a) - wide(b), wide(a - b));
            assert_eq!(wide(a).cmp(&wide(b)), a.cmp(&b));
        }
        assert_eq!(
            Wide::<3>::of(-7).scaled(10, 30),
            Wide::of(-7 * 10_i128.pow(30))
        );
    }
}
