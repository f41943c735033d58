//! What a join is: options as plain data, validated once for every front end.

mod choices;
#[cfg(feature = "datafusion")]
mod options;
#[cfg(feature = "io")]
mod size;
#[cfg(feature = "datafusion")]
mod span;
#[cfg(feature = "datafusion")]
mod validate;
#[cfg(feature = "datafusion")]
mod wire;

pub use choices::{Direction, How, JoinKind, Order, Policy, Side, Status, TimeUnit};
#[cfg(feature = "io")]
pub use size::parse_size;
#[cfg(feature = "datafusion")]
pub use {options::JoinOptions, span::Span};
#[cfg(feature = "datafusion")]
pub(crate) use {
    span::Amount,
    validate::{JoinSpec, Rule, Sequence},
    wire::{WireKind, WireOptions},
};
