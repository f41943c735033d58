//! How the kind of a column of text widens when a cell does not fit it.
//!
//! The steps are those by which one run over all the cells would have come to its kind:
//!
//! ```text
//!            ╭─ whole numbers ─ decimals ─ more places ─ floats ─╮
//! nothing ───┼─ dates ─ timestamps ─ another unit ───────────────┼─▶ text
//!            ╰─ true or false, JSON ─────────────────────────────╯
//! ```

use crate::source::schema::kind::{Kind, Spelling, TimeShape, common_shape};
use crate::source::schema::saved_types::ColumnType;
use crate::source::schema::type_options::TypeOptions;

const MOST_DIGITS: u8 = 38;

/// The kind for the cells so far, and for some that did not fit them. `found` is what just those have shown.
pub(super) fn wider(earlier: Kind, found: Kind) -> Kind {
    use Kind::{Decimal, Float, Integer, Null, Text, Time};
    match (earlier, found) {
        (Null, _) | (Integer { .. }, Integer { .. } | Float { .. }) => found,
        // Whole numbers are to be written as they were.
        (
            Integer { .. },
            Decimal {
                mark,
                precision,
                places,
                ..
            },
        ) => Decimal {
            mark,
            precision,
            places,
            trim: true,
        },
        (Decimal { mark, .. }, Float { mark: other }) if mark == other => found,
        (
            Decimal {
                mark,
                places: before,
                ..
            },
            Decimal {
                mark: other,
                places,
                ..
            },
        ) if mark == other && places >= before => Decimal {
            mark,
            precision: MOST_DIGITS,
            places,
            trim: true,
        },
        (
            Decimal {
                mark, places, trim, ..
            },
            Integer { .. } | Decimal { .. },
        ) if found.mark() == Some(mark) => Decimal {
            mark,
            precision: MOST_DIGITS,
            places,
            trim,
        },
        (
            Time {
                shape, spelling, ..
            },
            Time {
                shape: other,
                unit,
                spelling: shown,
            },
        ) if spelling == shown || [spelling, shown].contains(&Spelling::Plain) => {
            let spelling = if spelling == Spelling::Plain {
                shown
            } else {
                spelling
            };
            common_shape(shape, other).map_or(Text, |shape| Time {
                shape,
                unit,
                spelling,
            })
        }
        _ => Text,
    }
}

/// The next kind, where [`wider`] has found no change though a cell does not fit. Its digits are then too many.
pub(super) fn beyond(kind: Kind) -> Kind {
    match kind {
        Kind::Integer { mark } => Kind::Decimal {
            mark,
            precision: MOST_DIGITS,
            places: 0,
            trim: false,
        },
        _ => Kind::Text,
    }
}

/// A stored kind under the options for reading of this run, which hold for what is read from now on.
pub(super) fn under_options(
    earlier: &ColumnType,
    is_time: bool,
    types: &TypeOptions,
    time_format_is_new: bool,
) -> Kind {
    let mut kind = earlier.kind;
    match &mut kind {
        Kind::DeclaredText => return Kind::Text,
        Kind::Decimal {
            mark, places: 1.., ..
        } if types.floats => {
            return Kind::Float {
                mark: types.mark.unwrap_or(*mark),
            };
        }
        Kind::Integer { mark } | Kind::Decimal { mark, .. } | Kind::Float { mark } => {
            *mark = types.mark.unwrap_or(*mark)
        }
        Kind::Time {
            shape, spelling, ..
        } => {
            *shape = match *shape {
                own if types.zone.is_none() || own == TimeShape::TimeOfDay => own,
                TimeShape::Date | TimeShape::ZonedDate
                    if types.roles.is_included_end(&earlier.name) =>
                {
                    TimeShape::ZonedDate
                }
                _ => TimeShape::Zoned,
            };
            if time_format_is_new {
                *spelling = match (*spelling, &types.pattern, types.spelling) {
                    (Spelling::Plain, Some(_), _) if !is_time => Spelling::Plain,
                    (_, Some(_), _) => Spelling::Pattern,
                    (own @ (Spelling::DayFirst | Spelling::MonthFirst), None, Spelling::Plain) => {
                        own
                    }
                    (_, None, given) => given,
                };
            }
        }
        _ => {}
    }
    kind
}
