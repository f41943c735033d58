//! Finds two ranges in the conditions of an ordinary SQL join.
//!
//! Ranges overlap if each starts before the other ends. So any two comparisons of which one has a value of A below one
//! of B, and the other a value of B below one of A, are a join of ranges:
//!
//! ```text
//! a.start < b.stop AND b.start < a.stop        a.t BETWEEN b.start AND b.stop, where A's range is an instant
//! ```
//!
//! The operator compares such ends just as SQL does, NULL and reversed ones too, and the two conditions go. Where a NULL
//! can pass, or the values are no ticks, it runs on their [`Ordinal`]s instead, and the conditions test what it finds.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::functions::core::greatest::GreatestFunc;
use datafusion::functions::core::least::LeastFunc;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, ScalarUDFImpl};

use crate::expression::{Ordinal, Udf};
use crate::plan::sql_join::side_of;
use crate::spec::{JoinOptions, PerSide, Side};

pub(super) struct Ranges {
    pub starts: PerSide<Expr>,
    /// `None` for a side whose rows are instants.
    pub ends: PerSide<Option<Expr>>,
    pub options: JoinOptions,
}

/// That one side's `start` is below the other's `end`, which a condition implies.
struct Below<'a> {
    /// The place of that condition.
    condition: usize,
    start: &'a Expr,
    end: &'a Expr,
    is_strict: bool,
    /// The condition may hold where either is NULL, and may say more than this.
    is_loose: bool,
}

/// Removes the conditions that the ranges replace.
pub(super) fn take_ranges(
    conditions: &mut Vec<Expr>,
    schema: &DFSchema,
    sides: PerSide<&DFSchema>,
) -> Option<Ranges> {
    let all = conditions
        .iter()
        .enumerate()
        .flat_map(|(place, condition)| implied_by(condition, place, sides));
    let all = Vec::from_iter(all.filter_map(|below| {
        let data_type = below.start.get_type(schema).ok().filter(Ordinal::takes)?;
        (below.end.get_type(schema).ok()? == data_type).then_some((below, data_type))
    }));
    let starting_in = |side: Side| {
        all.iter().filter(move |(below, _)| {
            (side_of(below.start, sides), side_of(below.end, sides))
                == (Some(side), Some(side.other()))
        })
    };
    // Any two give the right rows. Those that look most like ranges leave the fewest pairs to be tested.
    let ((a, a_type), (b, b_type)) = starting_in(Side::A)
        .flat_map(|a| starting_in(Side::B).map(move |b| (a, b)))
        .max_by_key(|((a, a_type), (b, b_type))| {
            let has_instant = a.start == b.end || b.start == a.end;
            let differ = [a, b]
                .iter()
                .filter(|own| name_of(own.start) != name_of(own.end))
                .count();
            (a_type == b_type, a_type.is_temporal(), has_instant, differ)
        })?;

    let chosen = PerSide::new(a, b);
    let is_exact = a_type == b_type && fits_ticks(a_type) && !a.is_loose && !b.is_loose;
    let ranges = if is_exact {
        as_they_are(chosen)
    } else {
        as_ordinals(chosen)
    };
    let replaced = [a.condition, b.condition];
    let mut places = 0..;
    conditions.retain(|_| {
        places
            .next()
            .is_some_and(|place| !(is_exact && replaced.contains(&place)))
    });
    Some(ranges)
}

/// `chosen` has each comparison under the side of its start.
fn as_they_are(chosen: PerSide<&Below>) -> Ranges {
    let mut options = JoinOptions::new().within(0);
    let ends = PerSide::from_fn(|side| {
        let Below { end, is_strict, .. } = *chosen[side.other()];
        if !is_strict && end == chosen[side].start {
            return None;
        }
        if !is_strict {
            options = options.clone().set(&side.option("end_inclusive"), ["true"]);
        }
        Some(end.clone())
    });
    Ranges {
        starts: chosen.map(|own| own.start.clone()),
        ends,
        options,
    }
}

/// Where a NULL may pass, a range without a start has always been, and one without an end always will be.
fn as_ordinals(chosen: PerSide<&Below>) -> Ranges {
    let ordinal = |below: &Below, value: &Expr, of_null| {
        let of_null = below.is_loose.then_some(of_null);
        Udf::Ordinal(Ordinal { of_null }).call(vec![value.clone()])
    };
    Ranges {
        starts: chosen.map(|own| ordinal(own, own.start, i64::MIN)),
        ends: PerSide::new(chosen.b, chosen.a)
            .map(|other| Some(ordinal(other, other.end, i64::MAX))),
        options: JoinOptions::new().end_inclusive(true),
    }
}

/// Whether every value of the type is a tick of its own.
fn fits_ticks(data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale) => *precision <= 18 && *scale >= 0,
        DataType::UInt64 => false,
        other => other.is_integer() || other.is_temporal(),
    }
}

fn name_of(expr: &Expr) -> Option<&str> {
    Some(without_cast(expr).try_as_col()?.name())
}

fn without_cast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(cast) => without_cast(&cast.expr),
        other => other,
    }
}

/// For a comparison, alone or as in `t < stop OR stop IS NULL`.
fn implied_by<'a>(condition: &'a Expr, place: usize, sides: PerSide<&DFSchema>) -> Vec<Below<'a>> {
    let (mut tested_for_null, mut others) = (Vec::new(), Vec::new());
    for part in split_binary(condition, Operator::Or) {
        match part {
            Expr::IsNull(value) => tested_for_null.push(without_cast(value)),
            other => others.push(other),
        }
    }
    let [Expr::BinaryExpr(BinaryExpr { left, op, right })] = others[..] else {
        return Vec::new();
    };
    let (lesser, greater) = match op {
        Operator::Lt | Operator::LtEq => (left, right),
        Operator::Gt | Operator::GtEq => (right, left),
        _ => return Vec::new(),
    };

    let starts = arguments_of::<GreatestFunc>(lesser, sides);
    let ends = arguments_of::<LeastFunc>(greater, sides);
    let pairs = starts
        .iter()
        .flat_map(|start| ends.iter().map(move |end| (start, end)));
    let below = pairs.map(|(start, end)| Below {
        condition: place,
        start,
        end,
        is_strict: matches!(op, Operator::Lt | Operator::Gt),
        is_loose: starts.len() + ends.len() > 2 || !tested_for_null.is_empty(),
    });
    let tests_only_its_own = |below: &Below| {
        let own = [below.start, below.end].map(without_cast);
        tested_for_null.iter().all(|value| own.contains(value))
    };
    below.filter(tests_only_its_own).collect()
}

/// Those of a call that reads both sides, as in `greatest(a.start, b.start) < least(a.stop, b.stop)`. Such a function
/// passes over a NULL. Any other expression stands for itself.
fn arguments_of<'a, Function: ScalarUDFImpl>(
    expr: &'a Expr,
    sides: PerSide<&DFSchema>,
) -> &'a [Expr] {
    match expr {
        Expr::ScalarFunction(call)
            if call.func.inner().is::<Function>() && side_of(expr, sides).is_none() =>
        {
            &call.args
        }
        other => std::slice::from_ref(other),
    }
}
