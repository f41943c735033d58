//! What a join is: options as plain data, validated once for every front end.

mod choices;
mod edition;
mod option_types;
mod options;
mod rule;
mod side;
mod size;
mod span;
mod spelling;
mod table;
mod table_macros;
mod validate;
#[cfg(feature = "datafusion")]
mod wire;

pub use choices::{Direction, How, Order, Policy, Status, TimeUnit};
pub(crate) use edition::Edition;
pub use option_types::{OptionInfo, Takes};
pub use options::JoinOptions;
pub(crate) use rule::{Bounds, LONGEST_TICKS, RuleSpec};
pub(crate) use side::PerSide;
pub use side::Side;
pub use size::parse_size;
pub(crate) use span::Amount;
pub use span::Span;
pub(crate) use spelling::{counted, counted_with_verb, in_backticks, with_options};
pub use table::{JOIN_KINDS, JOIN_OPTIONS, JoinKind, JoinOption};
pub(crate) use table::{JoinSpec, with_joins};
#[cfg(feature = "datafusion")]
pub(crate) use wire::{WireKind, WireOptions, WireSide};
