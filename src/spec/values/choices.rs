//! The options that take one of a few words.
//!
//! Each is a public enum that prints as the word by which SQL and the command know it. [`Status`] is no option, but is
//! made the same way, since it is written to the output as a word.

use std::fmt;

use crate::spec::side::Side;

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* $variant,)+
        }

        impl Choice for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }
    };
}

pub(crate) use choice;

pub(crate) trait Choice: Copy + fmt::Display + 'static {
    const ALL: &[Self];

    fn named(word: &str) -> Option<Self> {
        let is_named = |choice: &Self| choice.to_string().eq_ignore_ascii_case(word);
        Self::ALL.iter().copied().find(is_named)
    }
}

choice! {
    /// Which rows a join returns.
    How {
        /// The pairs.
        Inner = "inner",
        /// The pairs, and the rows of A that have none.
        Left = "left",
        /// The pairs, and the rows of B that have none.
        Right = "right",
        /// The pairs, and the rows of either side that have none.
        Full = "full",
        /// The rows of A that have a pair.
        Semi = "semi",
        /// The rows of A that have no pair.
        Anti = "anti",
    }
}

choice! {
    /// How the window join picks a partner.
    Policy {
        /// An arriving row takes the nearest row that is waiting.
        NearestWaiting = "nearest_waiting",
        /// An arriving row takes the earliest row that is waiting.
        OldestWaiting = "oldest_waiting",
        /// The closest of all possible pairs is taken first, then the next closest.
        ClosestFirst = "closest_first",
        /// Of all ways to pair the rows, one with the most pairs; among those, the least total rank, and then the least
        /// total distance.
        Optimal = "optimal",
    }
}

choice! {
    /// The sequence in which the window join takes rows.
    Order {
        /// By time; at equal times A before B; then row order.
        Time = "time",
        /// Each side in its row order; the side whose next row is earlier goes first.
        Stream = "stream",
    }
}

choice! {
    /// Where the temporal join looks for a version.
    Direction {
        /// The latest version at or before the row's time.
        Backward = "backward",
        /// The earliest version at or after the row's time.
        Forward = "forward",
        /// The closer of the two, backward on a tie.
        Nearest = "nearest",
    }
}

choice! {
    /// What a numeric time column counts.
    TimeUnit {
        /// Seconds.
        Second = "s",
        /// Milliseconds.
        Millisecond = "ms",
        /// Microseconds.
        Microsecond = "us",
        /// Nanoseconds.
        Nanosecond = "ns",
    }
}

choice! {
    /// What became of an input row. The first that applies is the row's status.
    Status {
        /// Its key or time is NULL, its time is NaN or infinite, or it ends before it starts.
        Invalid = "invalid",
        /// It came too late to be joined.
        Late = "late",
        /// It is in at least one pair.
        Matched = "matched",
        /// `max_buffer_per_side` pushed it out.
        Overflow = "overflow",
        /// It found no partner.
        Unmatched = "unmatched",
    }
}

impl Policy {
    /// Whether it waits to see a row's later candidates before it pairs the row.
    pub(crate) fn looks_ahead(self) -> bool {
        matches!(self, Self::ClosestFirst | Self::Optimal)
    }
}

impl Status {
    pub(crate) const EVERY: &[Self] = Self::ALL;
}

impl TimeUnit {
    /// The unit is a second divided by ten to this power.
    pub(crate) fn places(self) -> i32 {
        3 * self as i32
    }
}

impl How {
    /// Whether rows of `side` without a pair are returned.
    pub(crate) fn keeps_single(self, side: Side) -> bool {
        match side {
            Side::A => matches!(self, Self::Left | Self::Full | Self::Anti),
            Side::B => matches!(self, Self::Right | Self::Full),
        }
    }

    pub(crate) fn returns_only_a(self) -> bool {
        matches!(self, Self::Semi | Self::Anti)
    }
}
