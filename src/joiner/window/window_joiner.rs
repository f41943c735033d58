//! The window join on plain Rust values, one event at a time.
//!
//! [`WindowJoiner`] keeps the keys and values, and gives the operator's own rules their ids and handles. So it makes
//! the same pairs as the operator, and needs neither Arrow nor DataFusion.

use std::collections::VecDeque;
use std::fmt;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;

use super::lines::Stack;
use super::one_sided::OneSided;
use super::waiting::{RowOrder, Waiting};
use crate::joiner::event::{END_OF_TIME, Event, KeyId, RowRef};
use crate::joiner::outcomes::{Outcomes, Single};
use crate::joiner::rule::Rule;
use crate::spec::{Bounds, PerSide, Policy, Side, Status};

/// Two events that joined. It prints as `key tA a_val tB b_val`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Match<K, A, B> {
    /// The key of both events.
    pub key: K,
    /// The time of the event of A.
    pub t_a: i64,
    /// The value of the event of A.
    pub a_val: A,
    /// The time of the event of B.
    pub t_b: i64,
    /// The value of the event of B.
    pub b_val: B,
}

impl<K: fmt::Display, A: fmt::Display, B: fmt::Display> fmt::Display for Match<K, A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {} {}",
            self.key, self.t_a, self.a_val, self.t_b, self.b_val
        )
    }
}

/// The value of an event of either side.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value<A, B> {
    /// It was pushed with [`WindowJoiner::push_a`].
    A(A),
    /// It was pushed with [`WindowJoiner::push_b`].
    B(B),
}

/// An event that left a [`WindowJoiner`] without a partner.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped<K, A, B> {
    /// Its key.
    pub key: K,
    /// Its time.
    pub t: i64,
    /// Its side and value.
    pub value: Value<A, B>,
    /// [`Status::Late`] if it came behind the window, [`Status::Unmatched`] if it waited in vain.
    pub status: Status,
}

struct WaitingEvent<K, A, B> {
    key: K,
    key_id: KeyId,
    t: i64,
    value: Value<A, B>,
}

struct KeyUse<K> {
    key: K,
    events: usize,
}

enum Core {
    InOrder(Box<OneSided<Stack>>),
    AnyOrder(Box<Waiting>),
}

impl Core {
    fn in_order(window: u64) -> Self {
        Self::InOrder(Box::new(OneSided::new(PerSide::both(window))))
    }
}

/// Pairs each event with at most one event of the other side: the nearest one waiting under the
/// same key, no further than the window away.
///
/// The clock is the greatest time seen. An event more than the window behind it is evicted if it
/// waits, and late if it is just arriving. A push costs O(1) in time order, O(log n) out of order.
///
/// ```
/// use datafusion_timejoin::WindowJoiner;
///
/// let mut joiner = WindowJoiner::new(5);
/// assert!(joiner.push_a("ad", 10, "view").is_none());
/// assert_eq!(joiner.push_b("ad", 12, "click").unwrap().to_string(), "ad 10 view 12 click");
/// assert!(joiner.push_b("ad", 13, "second click").is_none());
/// assert_eq!(joiner.waiting(), 1);
/// ```
pub struct WindowJoiner<K, A, B> {
    window: u64,
    now: Option<i64>,
    core: Core,
    outcomes: Outcomes,
    events: Slab<WaitingEvent<K, A, B>>,
    keys: Slab<KeyUse<K>>,
    key_ids: HashTable<KeyId>,
    hasher: RandomState,
    evicted: u64,
    late: u64,
    dropped: Option<VecDeque<Dropped<K, A, B>>>,
}

impl<K: Hash + Eq + Clone, A, B> WindowJoiner<K, A, B> {
    /// A joiner for events at most `window` apart.
    pub fn new(window: u64) -> Self {
        Self {
            window,
            now: None,
            core: Core::in_order(window),
            outcomes: Outcomes::reporting(PerSide::both(true)),
            events: Slab::new(),
            keys: Slab::new(),
            key_ids: HashTable::new(),
            hasher: RandomState::default(),
            evicted: 0,
            late: 0,
            dropped: None,
        }
    }

    /// Keeps evicted and late events until [`take_dropped`](Self::take_dropped) collects them.
    ///
    /// ```
    /// use datafusion_timejoin::{Value, WindowJoiner};
    ///
    /// let mut joiner = WindowJoiner::<_, _, ()>::new(5).keep_dropped();
    /// joiner.push_a("ad", 10, "view");
    /// joiner.advance_to(16);
    /// assert_eq!(joiner.take_dropped().next().unwrap().value, Value::A("view"));
    /// ```
    #[must_use]
    pub fn keep_dropped(mut self) -> Self {
        self.dropped.get_or_insert_default();
        self
    }

    /// Adds an event of A, and returns the pair that it completes.
    pub fn push_a(&mut self, key: K, t: i64, a_val: A) -> Option<Match<K, A, B>> {
        self.push(Side::A, key, t, Value::A(a_val))
    }

    /// Adds an event of B, and returns the pair that it completes.
    pub fn push_b(&mut self, key: K, t: i64, b_val: B) -> Option<Match<K, A, B>> {
        self.push(Side::B, key, t, Value::B(b_val))
    }

    /// Moves the clock forward to `t` without an event. An earlier `t` changes nothing.
    pub fn advance_to(&mut self, t: i64) {
        if self.now < Some(t) {
            self.now = Some(t);
            self.expire_until(t.into());
            while let Some(event) = self.next_expired() {
                self.evicted += 1;
                self.note_dropped(event);
            }
        }
    }

    /// Removes and returns the events that still wait, earliest first. The clock stays.
    pub fn drain(&mut self) -> impl Iterator<Item = Dropped<K, A, B>> + use<K, A, B> {
        self.expire_until(END_OF_TIME);
        let mut events: Vec<_> = std::iter::from_fn(|| self.next_expired()).collect();
        events.sort_by_key(|event| event.t);
        self.core = Core::in_order(self.window);
        events.into_iter()
    }

    /// The events dropped since the last call. It is empty without [`keep_dropped`](Self::keep_dropped).
    pub fn take_dropped(&mut self) -> impl Iterator<Item = Dropped<K, A, B>> {
        self.dropped
            .iter_mut()
            .flat_map(|dropped| dropped.drain(..))
    }

    /// The greatest time seen so far.
    pub fn current_time(&self) -> Option<i64> {
        self.now
    }

    /// How many events wait for a partner.
    pub fn waiting(&self) -> usize {
        self.events.len()
    }

    /// How many events waited until the window had passed them.
    pub fn evicted(&self) -> u64 {
        self.evicted
    }

    /// How many events came behind the window.
    pub fn late(&self) -> u64 {
        self.late
    }

    fn push(&mut self, side: Side, key: K, t: i64, value: Value<A, B>) -> Option<Match<K, A, B>> {
        self.advance_to(t);
        let behind = self.now.map_or(0, |now| now.abs_diff(t));
        if behind > self.window {
            self.late += 1;
            self.note_dropped(Dropped {
                key,
                t,
                value,
                status: Status::Late,
            });
            return None;
        }
        self.choose_core(behind == 0);
        let key_id = self.id_of(&key);
        let event = Event {
            side,
            key: key_id,
            tick: t,
            row: self.events.vacant_key() as RowRef,
        };
        let (keys, outcomes) = (self.keys.capacity(), &mut self.outcomes);
        let partner = match &mut self.core {
            Core::InOrder(rule) => {
                rule.prepare(keys, 1, outcomes);
                rule.push_next(event)
            }
            Core::AnyOrder(rule) => {
                rule.prepare(keys, 1, outcomes);
                rule.push(event, outcomes);
                outcomes.pop().map(|pair| pair.known_row(side.other()))
            }
        };
        let Some(partner) = partner else {
            self.keys[key_id as usize].events += 1;
            self.events.insert(WaitingEvent {
                key,
                key_id,
                t,
                value,
            });
            return None;
        };
        let partner = self.release(partner);
        let (key, t_a, a_val, t_b, b_val) = match (value, partner.value) {
            (Value::A(a_val), Value::B(b_val)) => (key, t, a_val, partner.t, b_val),
            (Value::B(b_val), Value::A(a_val)) => (partner.key, partner.t, a_val, t, b_val),
            _ => unreachable!("a pair has one event of each side"),
        };
        Some(Match {
            key,
            t_a,
            a_val,
            t_b,
            b_val,
        })
    }

    /// The quick core serves until an event comes out of order, and again once nothing waits.
    fn choose_core(&mut self, in_order: bool) {
        match &self.core {
            Core::InOrder(nearest) if !in_order => {
                let bounds = Bounds {
                    lower: -i128::from(self.window),
                    upper: self.window.into(),
                };
                let mut general = Waiting::new(bounds, Policy::NearestWaiting, None, RowOrder::Any);
                general.prepare(self.keys.capacity(), 0, &mut self.outcomes);
                nearest
                    .rows()
                    .for_each(|event| general.push(event, &mut self.outcomes));
                self.core = Core::AnyOrder(Box::new(general));
            }
            // Rebuilding the tables must not cost more than the pushes since the last change.
            Core::AnyOrder(general)
                if in_order
                    && self.events.is_empty()
                    && general.arrivals() > self.keys.capacity() + 64 =>
            {
                self.core = Core::in_order(self.window);
            }
            _ => {}
        }
    }

    #[inline]
    fn expire_until(&mut self, time: i128) {
        match &mut self.core {
            Core::InOrder(rule) => rule.advance(time, &mut self.outcomes),
            Core::AnyOrder(rule) => rule.advance(time, &mut self.outcomes),
        }
        self.outcomes.reverse_from(0);
    }

    fn next_expired(&mut self) -> Option<Dropped<K, A, B>> {
        let Single { row, status, .. } = self.outcomes.pop()?.single()?;
        let WaitingEvent { key, t, value, .. } = self.release(row);
        Some(Dropped {
            key,
            t,
            value,
            status,
        })
    }

    fn note_dropped(&mut self, event: Dropped<K, A, B>) {
        if let Some(dropped) = &mut self.dropped {
            dropped.push_back(event);
        }
    }

    /// A key that is new has no partner for its event, which will then hold it.
    fn id_of(&mut self, key: &K) -> KeyId {
        let Self {
            keys,
            key_ids,
            hasher,
            ..
        } = self;
        let key_of = |id: &KeyId| &keys[*id as usize].key;
        let entry = key_ids.entry(
            hasher.hash_one(key),
            |id| key_of(id) == key,
            |id| hasher.hash_one(key_of(id)),
        );
        *entry
            .or_insert_with(|| {
                keys.insert(KeyUse {
                    key: key.clone(),
                    events: 0,
                }) as KeyId
            })
            .get()
    }

    fn release(&mut self, row: RowRef) -> WaitingEvent<K, A, B> {
        let event = self.events.remove(row as usize);
        let id = event.key_id;
        self.keys[id as usize].events -= 1;
        if self.keys[id as usize].events == 0 {
            let hash = self.hasher.hash_one(self.keys.remove(id as usize).key);
            if let Ok(entry) = self.key_ids.find_entry(hash, |other| *other == id) {
                entry.remove();
            }
        }
        event
    }
}

impl<K, A, B> fmt::Debug for WindowJoiner<K, A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WindowJoiner")
            .field("window", &self.window)
            .field("current_time", &self.now)
            .field("waiting", &self.events.len())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_never_return_leave_nothing_behind() {
        let mut joiner = WindowJoiner::<i64, (), ()>::new(10);
        for t in 0..100_000 {
            joiner.push_a(t, if t > 50_000 { t - t % 3 } else { t } - t % 2, ());
        }
        let tables = joiner.keys.capacity() + joiner.events.capacity() + joiner.key_ids.capacity();
        assert!(tables < 200, "{tables}");
        let bytes = match &joiner.core {
            Core::InOrder(rule) => rule.heap_bytes(),
            Core::AnyOrder(rule) => rule.heap_bytes(),
        };
        assert!(bytes < 20_000);
    }
}
