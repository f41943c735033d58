//! What a join is: options as plain data, validated once for every front end.
//!
//! `table` lists every join and every option. The builder methods, the SQL arguments, the flags and the help are all
//! made from it. `JoinOptions` holds what the user gave, as text, and validating that gives a `JoinSpec` with typed
//! values. Nothing here uses Arrow.

mod edition;
mod error;
#[cfg(feature = "io")]
mod named;
mod option_types;
mod options;
mod rule;
mod side;
mod spelling;
mod table;
mod table_macros;
mod validate;
mod values;
#[cfg(feature = "datafusion")]
mod wire;

pub(crate) use edition::Edition;
pub(crate) use error::OptionError;
#[cfg(feature = "io")]
pub(crate) use named::NamedOptions;
#[cfg(feature = "datafusion")]
pub(crate) use option_types::Listed;
pub use option_types::{OptionInfo, Takes};
pub use options::JoinOptions;
pub(crate) use rule::{Bounds, LONGEST_TICKS, RuleSpec};
pub(crate) use side::PerSide;
pub use side::Side;
pub(crate) use spelling::{counted, counted_with_verb, in_backticks, with_options};
pub use table::{JOIN_KINDS, JOIN_OPTIONS, JoinKind, JoinOption};
pub(crate) use table::{JoinSpec, with_joins};
#[cfg(feature = "io")]
pub(crate) use values::choices::Choice;
pub use values::choices::{Direction, How, Order, Policy, Status, TimeUnit};
pub use values::size::parse_size;
pub use values::span::Span;
pub(crate) use values::span::{Amount, CalendarSteps};
#[cfg(feature = "datafusion")]
pub(crate) use wire::{WireKind, WireOptions, WireSide};
