//! `WindowJoiner` on Python objects.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion_timejoin::{Dropped, Value, WindowJoiner};
use pyo3::prelude::*;

type Object = Py<PyAny>;

#[derive(Clone)]
struct Key {
    hash: isize,
    object: Arc<Object>,
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl PartialEq for Key {
    /// As a `dict` compares. Keys whose comparison raises are different.
    fn eq(&self, other: &Self) -> bool {
        let are_equal = |py: Python<'_>| self.object.bind(py).eq(&*other.object).unwrap_or(false);
        self.hash == other.hash && (self.object.is(&*other.object) || Python::attach(are_equal))
    }
}

impl Eq for Key {}

type Pair = (Object, i64, Object, i64, Object);
type Event = (&'static str, Object, i64, Object, String);

fn event(py: Python<'_>, dropped: Dropped<Key, Object, Object>) -> Event {
    let (side, value) = match dropped.value {
        Value::A(value) => ("A", value),
        Value::B(value) => ("B", value),
    };
    (
        side,
        dropped.key.object.clone_ref(py),
        dropped.t,
        value,
        dropped.status.to_string(),
    )
}

#[pyclass]
pub struct Joiner(WindowJoiner<Key, Object, Object>);

#[pymethods]
impl Joiner {
    #[new]
    fn new(window: u64, keep_dropped: bool) -> Self {
        let joiner = WindowJoiner::new(window);
        Self(if keep_dropped {
            joiner.keep_dropped()
        } else {
            joiner
        })
    }

    fn push(
        &mut self,
        is_a: bool,
        key: Bound<'_, PyAny>,
        t: i64,
        value: Object,
    ) -> PyResult<Option<Pair>> {
        let py = key.py();
        let key = Key {
            hash: key.hash()?,
            object: Arc::new(key.unbind()),
        };
        let pair = if is_a {
            self.0.push_a(key, t, value)
        } else {
            self.0.push_b(key, t, value)
        };
        Ok(pair.map(|pair| {
            (
                pair.key.object.clone_ref(py),
                pair.t_a,
                pair.a_val,
                pair.t_b,
                pair.b_val,
            )
        }))
    }

    fn advance_to(&mut self, t: i64) {
        self.0.advance_to(t);
    }

    fn take_dropped(&mut self, py: Python<'_>) -> Vec<Event> {
        self.0
            .take_dropped()
            .map(|dropped| event(py, dropped))
            .collect()
    }

    fn drain(&mut self, py: Python<'_>) -> Vec<Event> {
        self.0.drain().map(|dropped| event(py, dropped)).collect()
    }

    /// The current time, and the events waiting, evicted and late.
    fn state(&self) -> (Option<i64>, usize, u64, u64) {
        (
            self.0.current_time(),
            self.0.waiting(),
            self.0.evicted(),
            self.0.late(),
        )
    }
}
