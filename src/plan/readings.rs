//! Gives a join the reading of each key and time that fits its part: see [`Reserve`].
//!
//! A table is opened before its joins are known. A key that looks like a number must still be compared as typed if the
//! other side's is text. So the join follows the column down to its scan, and brings the other reading up as a hidden
//! column.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, Result};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, TableScan, TableScanBuilder, when};

use super::event_time::{declared_like, undeclared};
use super::requested_order::{input_in_order, shown_by};
use super::reserve::{Reserve, WithReserve};
use crate::columnar::{names_of, values_of};
use crate::definition::find_column;
use crate::spec::{JoinKind, JoinOptions, JoinSpec, PerSide, Side};

/// A join's input with one more column, which stands at `column`.
struct Widened {
    plan: LogicalPlan,
    column: usize,
}

/// The inputs with the columns that the join needs from their reserves, and options that name those.
///
/// A name that fits nothing is left for the join to complain of.
pub(super) fn with_readings(
    mut inputs: PerSide<LogicalPlan>,
    kind: JoinKind,
    mut options: JoinOptions,
) -> Result<(PerSide<LogicalPlan>, JoinOptions)> {
    let spec = options.validate(kind)?;
    let mut keys: PerSide<Vec<Option<usize>>> = Default::default();
    for side in Side::BOTH {
        let (input, own) = (&mut inputs[side], &spec.sides[side]);
        let mut reach = |name: &String| with_member(input, name, &spec);
        let key_names = own.key.iter().map(&mut reach).collect::<Result<Vec<_>>>()?;
        let time = own.time.as_ref().map(&mut reach).transpose()?;
        let end = own.end.as_ref().map(reach).transpose()?;

        let time_column = time.as_ref().and_then(|name| place_of(input, name));
        let key_place =
            |name: &String| place_of(input, name).filter(|place| Some(*place) != time_column);
        keys[side] = key_names.iter().map(key_place).collect();
        if key_names != own.key {
            options = options.with(&side.option("key"), key_names);
        }
        let time = time.map(|name| with_reading(input, name, Reserve::Time));
        if time != own.time {
            options = options.with(&side.option("time"), Vec::from_iter(time));
        }
        let end = end.map(|name| with_reading(input, name, Reserve::End));
        if end != own.end {
            options = options.with(&side.option("end"), Vec::from_iter(end));
        }
    }
    if let Some(name) = &spec.valid_to {
        options = options.with(
            "valid_to",
            vec![with_reading(&mut inputs.b, name.clone(), Reserve::End)],
        );
    }

    for (a, b) in keys.a.iter().zip(&keys.b) {
        let is_text = |input: &LogicalPlan, key: &Option<usize>| {
            key.is_some_and(|key| values_of(input.schema().field(key).data_type()).is_string())
        };
        let has_text = is_text(&inputs.a, a) || is_text(&inputs.b, b);
        let reading = if has_text {
            Reserve::Typed
        } else {
            Reserve::Watched
        };
        for (input, key) in inputs.iter_mut().zip([a, b]) {
            if let Some(key) = *key {
                if !has_text {
                    add_spelling(input, key)?;
                }
                replace(input, key, reading)?;
            }
        }
    }
    Ok((inputs, options))
}

/// The same for a side of an `ASOF JOIN`, whose types SQL has settled. Returns the time to compare.
pub(super) fn with_readings_for_sql(
    input: &mut LogicalPlan,
    keys: &[Expr],
    time: Expr,
) -> Result<Expr> {
    let columns = keys.iter().flat_map(Expr::column_refs);
    for key in columns
        .filter_map(|key| input.schema().maybe_index_of_column(key))
        .collect::<Vec<_>>()
    {
        add_spelling(input, key)?;
        replace(input, key, Reserve::Watched)?;
    }
    let widened = shown_by(&time, input)
        .and_then(|time| widened(input, time, &|name| Reserve::Time.of(name)));
    let Some(Widened { plan, column }) = widened else {
        return Ok(time);
    };
    *input = plan;
    Ok(column_at(input, column))
}

fn place_of(input: &LogicalPlan, name: &str) -> Option<usize> {
    let names = names_of(input.schema().fields());
    find_column(&names, name, "", "").ok()
}

pub(super) fn column_at(input: &LogicalPlan, place: usize) -> Expr {
    Expr::Column(Column::from(input.schema().qualified_field(place)))
}

pub(super) fn columns_of(input: &LogicalPlan) -> Vec<Expr> {
    input
        .schema()
        .columns()
        .into_iter()
        .map(Expr::Column)
        .collect()
}

/// Adds this reading of the named column, if there is one. Returns the name to use.
fn with_reading(input: &mut LogicalPlan, name: String, reading: Reserve) -> String {
    let widened =
        place_of(input, &name).and_then(|column| widened(input, column, &|name| reading.of(name)));
    let Some(Widened { plan, column }) = widened else {
        return name;
    };
    *input = plan;
    input.schema().field(column).name().clone()
}

/// Adds the key as it was typed, if its table offers that. It is named after the key as the join knows it.
fn add_spelling(input: &mut LogicalPlan, key: usize) -> Result<()> {
    let name = Reserve::Spelling.of(input.schema().field(key).name());
    let widened = widened(input, key, &|name| Reserve::Spelling.of(name));
    if let Some(Widened { plan, column }) = widened.filter(|_| place_of(input, &name).is_none()) {
        let exprs = columns_of(input)
            .into_iter()
            .chain([column_at(&plan, column).alias(name)]);
        *input = LogicalPlan::Projection(Projection::try_new(exprs.collect(), Arc::new(plan))?);
    }
    Ok(())
}

/// Puts this reading of a column in its place, if there is one.
fn replace(input: &mut LogicalPlan, replaced: usize, reading: Reserve) -> Result<()> {
    let Some(Widened { plan, column }) = widened(input, replaced, &|name| reading.of(name)) else {
        return Ok(());
    };
    let ((table, field), mut exprs) = (input.schema().qualified_field(replaced), columns_of(input));
    exprs[replaced] = column_at(&plan, column).alias_qualified(table.cloned(), field.name());
    *input = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?);
    Ok(())
}

/// Adds what a dotted name reaches in a struct or a JSON object, unless a column has that name.
/// Returns the name to use.
fn with_member(input: &mut LogicalPlan, name: &str, spec: &JoinSpec) -> Result<String> {
    let reach = |(dot, _): (usize, &str)| {
        let (parent, path) = (place_of(input, &name[..dot])?, &name[dot + 1..]);
        let data_type = input.schema().field(parent).data_type();
        let in_struct = member_of(column_at(input, parent), data_type, path)
            .map(|member| (input.clone(), member));
        in_struct.or_else(|| {
            let Widened { plan, column } = widened(input, parent, &|own| {
                Reserve::Member.of(&format!("{own}.{path}"))
            })?;
            let member = column_at(&plan, column);
            Some((plan, member))
        })
    };
    let Some((plan, member)) = name
        .rmatch_indices('.')
        .find_map(reach)
        .filter(|_| place_of(input, name).is_none())
    else {
        return Ok(name.to_owned());
    };
    // The rows of these joins leave as they came, with no column added.
    let name = if spec.shows_only_a() {
        Reserve::Member.of(name)
    } else {
        name.to_owned()
    };
    if place_of(input, &name).is_none() {
        let exprs = columns_of(input)
            .into_iter()
            .chain([member.alias(&name)])
            .collect();
        *input = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?);
    }
    Ok(name)
}

fn member_of(parent: Expr, data_type: &DataType, path: &str) -> Option<Expr> {
    let DataType::Struct(fields) = data_type else {
        return None;
    };
    let names = names_of(fields);
    let child = |name: &str| {
        let field = &fields[find_column(&names, name, "", "").ok()?];
        // The member of a NULL struct may hold any value.
        let value = when(
            parent.clone().is_not_null(),
            parent.clone().field(field.name().as_str()),
        )
        .end()
        .ok()?;
        Some((value, field.data_type()))
    };
    let deeper = |(dot, _): (usize, &str)| {
        let (value, data_type) = child(&path[..dot])?;
        member_of(value, data_type, &path[dot + 1..])
    };
    child(path)
        .map(|(value, _)| value)
        .or_else(|| path.rmatch_indices('.').find_map(deeper))
}

/// Follows a column down to its table, and brings up the one in reserve that `wanted` names after it.
fn widened(plan: &LogicalPlan, column: usize, wanted: &dyn Fn(&str) -> String) -> Option<Widened> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            widened_scan(scan, &wanted(scan.projected_schema.field(column).name()))
        }
        LogicalPlan::Projection(Projection { expr, input, .. }) => {
            let below = widened(input, shown_by(&expr[column], input)?, wanted)?;
            let (added, mut exprs) = (column_at(&below.plan, below.column), expr.clone());
            let column = exprs
                .iter()
                .position(|expr| *expr == added)
                .unwrap_or_else(|| {
                    exprs.push(added);
                    exprs.len() - 1
                });
            Some(Widened {
                plan: LogicalPlan::Projection(
                    Projection::try_new(exprs, Arc::new(below.plan)).ok()?,
                ),
                column,
            })
        }
        _ => {
            let is_cut_or_sorted = matches!(plan, LogicalPlan::Sort(_) | LogicalPlan::Limit(_));
            let below = widened(
                if is_cut_or_sorted {
                    plan.inputs()[0]
                } else {
                    input_in_order(plan)?
                },
                column,
                wanted,
            )?;
            Some(Widened {
                plan: plan
                    .with_new_exprs(plan.expressions(), vec![below.plan])
                    .ok()?,
                ..below
            })
        }
    }
}

fn widened_scan(scan: &TableScan, name: &str) -> Option<Widened> {
    let table = source_as_provider(&scan.source).ok()?;
    let (wider, place) = undeclared(Arc::clone(&table))
        .downcast_ref::<WithReserve>()?
        .showing(name)?;
    let mut projection = scan.projection.clone();
    let column = projection.as_mut().map_or(place, |columns| {
        columns.push(place);
        columns.len() - 1
    });
    let source = provider_as_source(declared_like(&table, Arc::new(wider)));
    let wider = TableScanBuilder::new(scan.table_name.clone(), source).with_projection(projection);
    let wider = wider
        .with_filters(scan.filters.clone())
        .with_fetch(scan.fetch)
        .build()
        .ok()?;
    Some(Widened {
        plan: LogicalPlan::TableScan(wider),
        column,
    })
}
