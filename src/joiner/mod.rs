//! The matching rules. They see a side, a key id, a tick and a row handle, and never a payload.

mod all_pairs;
mod choose;
mod driver;
mod event;
mod outcomes;
mod ring;
mod rule;
mod temporal;
mod window;

pub use window::{Dropped, Match, Value, WindowJoiner};
#[cfg(feature = "datafusion")]
pub(crate) use {
    choose::{Settings, driver_for},
    driver::{Driver, Events, LATE, NO_KEY, NO_TIME},
    event::{KeyId, RowRef},
    outcomes::{Outcome, Outcomes},
};
