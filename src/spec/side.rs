//! The two inputs of a join, and a value for each.
//!
//! Nearly everything in a join exists twice. [`PerSide`] holds both, and is indexed by a [`Side`], so that code is
//! written once for either.

use std::fmt;
use std::hint::select_unpredictable;
use std::ops::{Index, IndexMut};

/// One of a join's two inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// The left input.
    A,
    /// The right input.
    B,
}

impl Side {
    /// How messages name this side, if it is that table.
    pub(crate) fn label(self, table: &str) -> String {
        format!("{self} ({table})")
    }

    pub(crate) const BOTH: [Self; 2] = [Self::A, Self::B];

    #[inline]
    pub(crate) fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }

    /// The name of `option` for this side alone.
    pub(crate) fn option(self, option: &str) -> String {
        format!("{}_{option}", PerSide::new("a", "b")[self])
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(PerSide::new("A", "B")[*self])
    }
}

/// A value for each input, indexed by [`Side`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Hash)]
#[cfg_attr(feature = "datafusion", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct PerSide<T> {
    pub a: T,
    pub b: T,
}

impl<T> PerSide<T> {
    pub const fn new(a: T, b: T) -> Self {
        Self { a, b }
    }

    pub fn both(value: T) -> Self
    where
        T: Clone,
    {
        Self::new(value.clone(), value)
    }

    #[inline]
    pub fn from_fn(mut value: impl FnMut(Side) -> T) -> Self {
        Self::new(value(Side::A), value(Side::B))
    }

    pub fn try_from_fn<E>(mut value: impl FnMut(Side) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self::new(value(Side::A)?, value(Side::B)?))
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> PerSide<U> {
        PerSide::new(convert(self.a), convert(self.b))
    }

    pub fn try_map<U, E>(
        self,
        mut convert: impl FnMut(T) -> Result<U, E>,
    ) -> Result<PerSide<U>, E> {
        Ok(PerSide::new(convert(self.a)?, convert(self.b)?))
    }

    pub fn each_ref(&self) -> PerSide<&T> {
        PerSide::new(&self.a, &self.b)
    }

    pub fn each_mut(&mut self) -> PerSide<&mut T> {
        PerSide::new(&mut self.a, &mut self.b)
    }

    pub fn iter(&self) -> std::array::IntoIter<&T, 2> {
        [&self.a, &self.b].into_iter()
    }

    pub fn iter_mut(&mut self) -> std::array::IntoIter<&mut T, 2> {
        [&mut self.a, &mut self.b].into_iter()
    }
}

impl<T> From<[T; 2]> for PerSide<T> {
    fn from([a, b]: [T; 2]) -> Self {
        Self { a, b }
    }
}

impl<T> From<PerSide<T>> for [T; 2] {
    fn from(PerSide { a, b }: PerSide<T>) -> Self {
        [a, b]
    }
}

/// Without a branch, since the side of a rule's next row is a coin flip.
impl<T> Index<Side> for PerSide<T> {
    type Output = T;

    #[inline]
    fn index(&self, side: Side) -> &T {
        select_unpredictable(side == Side::A, &self.a, &self.b)
    }
}

impl<T> IndexMut<Side> for PerSide<T> {
    #[inline]
    fn index_mut(&mut self, side: Side) -> &mut T {
        select_unpredictable(side == Side::A, &mut self.a, &mut self.b)
    }
}
