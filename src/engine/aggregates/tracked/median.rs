//! `median`, with a heap for the lower half of the window's values and one for the upper half.
//!
//! The middle values are then the two tops. Each value's place in its heap is noted under its position, so that it can
//! be removed from there when it leaves. Every step costs at most the logarithm of the window's rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray};
use arrow::buffer::NullBuffer;
use arrow::compute::binary;
use arrow::datatypes::{ArrowNativeType, DataType, Decimal128Type, Decimal256Type, Float64Type};
use datafusion::common::Result;

use super::tracker::Tracker;
use crate::engine::aggregates::keeping::Keeping;

const LOWER: usize = 0;
const UPPER: usize = 1;

#[derive(Default)]
pub(in crate::engine::aggregates) struct Halves<Value> {
    /// Each value with its position. The lower half has its greatest on top, and is as long as the upper or one longer.
    heaps: [Vec<(Value, u64)>; 2],
    /// Twice a value's place in its heap, plus that heap's number. The positions are consecutive, so their last bits
    /// find it here.
    places: Vec<usize>,
}

impl<Value: Ord + Clone> Halves<Value> {
    fn add(&mut self, position: u64, value: &Value) {
        if self.heaps[LOWER].len() + self.heaps[UPPER].len() == self.places.len() {
            self.grow();
        }
        match self.heaps[LOWER].first() {
            Some((middle, _)) if value > middle => self.push::<UPPER>((value.clone(), position)),
            _ => self.push::<LOWER>((value.clone(), position)),
        }
        self.balance();
    }

    fn remove(&mut self, position: u64) {
        let place = *self.place_of(position);
        match place % 2 {
            LOWER => self.take::<LOWER>(place / 2),
            _ => self.take::<UPPER>(place / 2),
        };
        self.balance();
    }

    /// The two middle values, which are the same one if their number is odd.
    fn middle(&self) -> Option<[&Value; 2]> {
        let [lower, upper] = &self.heaps;
        let second = if lower.len() > upper.len() {
            lower
        } else {
            upper
        };
        Some([&lower.first()?.0, &second.first()?.0])
    }

    fn balance(&mut self) {
        let [lower, upper] = self.heaps.each_ref().map(Vec::len);
        if lower > upper + 1 {
            let top = self.take::<LOWER>(0);
            self.push::<UPPER>(top);
        } else if upper > lower {
            let top = self.take::<UPPER>(0);
            self.push::<LOWER>(top);
        }
    }

    fn push<const HALF: usize>(&mut self, entry: (Value, u64)) {
        self.heaps[HALF].push(entry);
        self.sift_up::<HALF>(self.heaps[HALF].len() - 1);
    }

    fn take<const HALF: usize>(&mut self, mut at: usize) -> (Value, u64) {
        let taken = self.heaps[HALF].swap_remove(at);
        let len = self.heaps[HALF].len();
        // What has taken its place was a leaf, so it is quickest to move it all the way down, and then up again.
        while 2 * at + 1 < len {
            let first = 2 * at + 1;
            let child =
                first + usize::from(first + 1 < len && self.is_above::<HALF>(first + 1, first));
            self.heaps[HALF].swap(at, child);
            self.note_place(HALF, at);
            at = child;
        }
        if at < len {
            self.sift_up::<HALF>(at);
        }
        taken
    }

    fn sift_up<const HALF: usize>(&mut self, mut at: usize) {
        while at > 0 && self.is_above::<HALF>(at, (at - 1) / 2) {
            self.heaps[HALF].swap(at, (at - 1) / 2);
            self.note_place(HALF, at);
            at = (at - 1) / 2;
        }
        self.note_place(HALF, at);
    }

    #[inline]
    fn is_above<const HALF: usize>(&self, one: usize, other: usize) -> bool {
        let (one, other) = (&self.heaps[HALF][one].0, &self.heaps[HALF][other].0);
        if HALF == LOWER {
            one > other
        } else {
            one < other
        }
    }

    #[inline]
    fn note_place(&mut self, half: usize, at: usize) {
        *self.place_of(self.heaps[half][at].1) = 2 * at + half;
    }

    #[inline]
    fn place_of(&mut self, position: u64) -> &mut usize {
        let mask = self.places.len() - 1;
        &mut self.places[position as usize & mask]
    }

    #[cold]
    fn grow(&mut self) {
        self.places = vec![0; (2 * self.places.len()).max(4)];
        for half in [LOWER, UPPER] {
            (0..self.heaps[half].len()).for_each(|at| self.note_place(half, at));
        }
    }
}

/// Of floats or of decimals, which is what DataFusion makes of any numbers.
pub(in crate::engine::aggregates) struct Median;

impl<K: Keeping<Value: Ord>> Tracker<K> for Median {
    type State = Halves<K::Value>;
    /// The two middle values of each window, and whether it has any.
    type Found = ([Vec<K::Value>; 2], Vec<bool>);

    fn add(halves: &mut Self::State, position: u64, value: &K::Value) {
        halves.add(position, value);
    }

    fn remove(halves: &mut Self::State, position: u64, _: &K::Value) {
        halves.remove(position);
    }

    fn heap_bytes(halves: &Self::State) -> usize {
        let entries = halves.heaps[LOWER].capacity() + halves.heaps[UPPER].capacity();
        entries * size_of::<(K::Value, u64)>() + size_of_val(halves.places.as_slice())
    }

    fn note(
        halves: &Self::State,
        _: impl Iterator<Item = Option<K::Value>>,
        (middles, are_present): &mut Self::Found,
    ) {
        let middle = halves.middle();
        for (place, own) in middles.iter_mut().enumerate() {
            own.push(middle.map(|both| both[place].clone()).unwrap_or_default());
        }
        are_present.push(middle.is_some());
    }

    fn column(&self, ([lower, upper], are_present): Self::Found, keeping: &K) -> Result<ArrayRef> {
        let nulls = NullBuffer::from(are_present);
        let both = [
            keeping.write(lower, nulls.clone())?,
            keeping.write(upper, nulls)?,
        ];
        match both[0].data_type() {
            DataType::Float64 => midpoints::<Float64Type>(both, f64::midpoint),
            DataType::Decimal128(..) => midpoints::<Decimal128Type>(both, i128::midpoint),
            // Two numbers of 76 digits add up within 256 bits.
            _ => midpoints::<Decimal256Type>(both, |one, other| {
                one.add_wrapping(other)
                    .div_wrapping(ArrowNativeType::usize_as(2))
            }),
        }
    }
}

fn midpoints<T: ArrowPrimitiveType>(
    [lower, upper]: [ArrayRef; 2],
    midpoint: impl Fn(T::Native, T::Native) -> T::Native,
) -> Result<ArrayRef> {
    let middles = binary::<T, T, _, T>(lower.as_primitive(), upper.as_primitive(), midpoint)?;
    Ok(Arc::new(middles.with_data_type(lower.data_type().clone())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_is_that_of_a_sort_however_the_window_moves() {
        let mut rng = fastrand::Rng::with_seed(7);
        for spread in [3, 1000] {
            let values = Vec::from_iter((0..400).map(|_| rng.i32(0..spread)));
            let (mut halves, mut window) = (Halves::default(), 100..100);
            for _ in 0..5000 {
                match rng.u8(..9) {
                    0 | 1 if window.start > 0 => {
                        window.start -= 1;
                        halves.add(window.start as u64, &values[window.start]);
                    }
                    2..=4 if window.end < values.len() => {
                        halves.add(window.end as u64, &values[window.end]);
                        window.end += 1;
                    }
                    5 | 6 => window
                        .next()
                        .into_iter()
                        .for_each(|own| halves.remove(own as u64)),
                    _ => window
                        .next_back()
                        .into_iter()
                        .for_each(|own| halves.remove(own as u64)),
                }
                let mut sorted = Vec::from_iter(&values[window.clone()]);
                sorted.sort_unstable();
                let rows = sorted.len();
                assert_eq!(
                    halves.middle(),
                    (rows > 0).then(|| [sorted[(rows - 1) / 2], sorted[rows / 2]])
                );
            }
        }
    }
}
