//! Whether a cell fits what a column has held so far, for a column whose type can still widen.
//!
//! A type that the user has declared takes any cell that can be read as it: `007` is the decimal 7. A guessed one must
//! not, since one run over all the data would have made that column text. The converter and the inference both ask
//! here, so a cell that stops the one always moves the other.

use super::value::value_of;
use crate::source::schema::kind::{Kind, Spelling, is_missing_marker, is_number};
use crate::source::schema::parse::numbers;
use crate::source::schema::read_schema::SoFar;
use crate::source::schema::record::Form;
use crate::source::schema::type_options::TypeOptions;

pub(crate) fn fits(cell: &[u8], form: Form, so_far: SoFar, types: &TypeOptions) -> bool {
    !speaks_against(cell, form, so_far, types) && value_of(cell, form, so_far.kind, types).is_ok()
}

/// For a cell that is to be read as `kind`: whether that would hide that it does not fit.
#[inline]
pub(super) fn would_be_misread(
    cell: &[u8],
    form: Form,
    kind: Kind,
    so_far: SoFar,
    types: &TypeOptions,
) -> bool {
    match kind {
        Kind::Text => false,
        // It is passed on as it is, but once a word is among the numbers, `NA` is a word too.
        Kind::AsTyped => {
            cell.first().is_some_and(u8::is_ascii_alphabetic) && !fits(cell, form, so_far, types)
        }
        _ => speaks_against(cell, form, so_far, types),
    }
}

/// Whether the cell needs another kind, even if it could be read as this one.
#[inline]
fn speaks_against(
    cell: &[u8],
    form: Form,
    SoFar { kind, is_plain }: SoFar,
    types: &TypeOptions,
) -> bool {
    let is_against = match (kind, cell) {
        (_, []) => false,
        (Kind::Json, _) => return form != Form::JsonNested,
        // Where bad times are tolerated, a column without a type would take the good ones for bad too.
        (Kind::Null, _) => {
            is_number(cell)
                || [Spelling::DayFirst, Spelling::MonthFirst, Spelling::Pattern]
                    .iter()
                    .any(|way| types.moment(cell, *way).is_ok())
        }
        _ if kind.mark().is_none() => false,
        _ if form != Form::Plain => true,
        (Kind::Integer { .. }, _) if is_plain => numbers::whole(cell).is_none(),
        (Kind::Float { mark }, _) if cell.len() > f64::DIGITS as usize && !types.floats => {
            numbers::number(cell, mark).is_none_or(|number| number.is_too_long_for_floats())
        }
        (_, [b'1'..=b'9', ..]) => false,
        _ => kind
            .mark()
            .and_then(|mark| numbers::number(cell, mark))
            .is_none(),
    };
    is_against && !is_missing_marker(cell)
}
