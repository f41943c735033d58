//! The columns of the output: where each comes from, and what it is called.
//!
//! The list is made once from the options, and a projection can then drop or reorder its entries. The engine copies
//! only the columns that are left in it. A name that both sides have gets a suffix.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use foldhash::{HashSet, HashSetExt};
use serde::{Deserialize, Serialize};

use super::input_roles::{InputRoles, SideColumn};
use super::names::{is_hidden, shown_name};
use crate::expression::parse_items;
use crate::spec::{JoinKind, JoinSpec, PerSide, Side, WireSide};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// Key number `index`, which stands in for column `shown` of A.
    Key {
        index: usize,
        shown: usize,
    },
    A(usize),
    B(usize),
    /// The column of B at this place among those to `interpolate`.
    Interpolated(usize),
    Horizon,
    WindowStart,
    WindowEnd,
    Gap,
    Overlap,
    Candidates(#[serde(with = "WireSide")] Side),
    /// By their places in `aggregates` and in any `windows`.
    Aggregate {
        item: usize,
        frame: usize,
    },
    Status,
}

impl Origin {
    pub fn column(side: Side, column: usize) -> Self {
        if side == Side::A {
            Self::A(column)
        } else {
            Self::B(column)
        }
    }

    /// The input column that this one shows.
    pub fn source(self) -> Option<SideColumn> {
        match self {
            Self::Key { shown: index, .. } | Self::A(index) => Some(SideColumn {
                side: Side::A,
                index,
            }),
            Self::B(index) => Some(SideColumn {
                side: Side::B,
                index,
            }),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct OutputColumn {
    pub name: String,
    pub origin: Origin,
}

impl OutputColumn {
    fn new(name: &str, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            origin,
        }
    }
}

/// The columns of the inputs, and then those that the join and its options add.
pub(super) fn standard_columns(
    spec: &JoinSpec,
    inputs: &PerSide<InputRoles>,
    names: PerSide<&[&str]>,
) -> Result<Vec<OutputColumn>> {
    let mut columns = match spec.shows_only_a() {
        true => visible(names.a)
            .map(|index| OutputColumn::new(names.a[index], Origin::A(index)))
            .collect(),
        false => columns_of_pairs(spec, inputs, names),
    };
    if spec.kind == JoinKind::Tumbling && !spec.how.returns_only_a() {
        columns.push(OutputColumn::new("window_start", Origin::WindowStart));
        columns.push(OutputColumn::new("window_end", Origin::WindowEnd));
    }
    if !spec.horizons.is_empty() {
        columns.push(OutputColumn::new("horizon", Origin::Horizon));
    }
    columns.extend(
        spec.gap
            .iter()
            .map(|name| OutputColumn::new(name, Origin::Gap)),
    );
    if let Some(name) = spec.overlap.as_ref().filter(|_| !spec.shows_only_a()) {
        columns.push(OutputColumn::new(name, Origin::Overlap));
    }
    if let Some(name) = &spec.candidates {
        let column = |side| {
            OutputColumn::new(
                &format!("{name}{}", spec.suffixes[side]),
                Origin::Candidates(side),
            )
        };
        columns.extend(Side::BOTH.map(column));
    }
    columns.extend(aggregate_columns(spec)?);
    columns.extend(
        spec.status
            .iter()
            .map(|name| OutputColumn::new(name, Origin::Status)),
    );

    let mut seen = HashSet::with_capacity(columns.len());
    match columns.iter().find(|column| !seen.insert(&column.name)) {
        Some(OutputColumn { name, .. }) => {
            let advice = match spec.kind {
                JoinKind::Aggregate => "give the aggregate another name with AS",
                _ => "choose other `suffixes`",
            };
            plan_err!(
                "the result would have two columns named '{name}': {advice}, or rename one of them"
            )
        }
        None => Ok(columns),
    }
}

/// A name keeps its case. An item without one is called by its text. Each of the `windows` adds its length.
fn aggregate_columns(spec: &JoinSpec) -> Result<Vec<OutputColumn>> {
    let mut items = Vec::new();
    for text in &spec.aggregates {
        let parsed = parse_items(text);
        items.extend(
            parsed.map_err(|error| plan_datafusion_err!("`aggregates`: {}", error.message()))?,
        );
    }
    let mut endings = Vec::from_iter(spec.windows.iter().map(|own| format!("_{}", own.text)));
    endings.resize(endings.len().max(1), String::new());

    let mut columns = Vec::new();
    for (item, ExprWithAlias { expr, alias }) in items.into_iter().enumerate() {
        let name = alias.map_or_else(|| expr.to_string(), |alias| alias.value);
        columns.extend(endings.iter().enumerate().map(|(frame, ending)| {
            OutputColumn::new(
                &format!("{name}{ending}"),
                Origin::Aggregate { item, frame },
            )
        }));
    }
    Ok(columns)
}

/// The keys, A's time and other columns, and B's time and other columns.
fn columns_of_pairs(
    spec: &JoinSpec,
    inputs: &PerSide<InputRoles>,
    names: PerSide<&[&str]>,
) -> Vec<OutputColumn> {
    let mut columns = Vec::with_capacity(names.a.len() + names.b.len());
    let mut in_keys = PerSide::<Vec<usize>>::default();
    for (index, (a, b)) in inputs.a.keys.iter().zip(&inputs.b.keys).enumerate() {
        if !is_hidden(names.a[a.column]) && !in_keys.a.contains(&a.column) {
            columns.push(OutputColumn::new(
                names.a[a.column],
                Origin::Key {
                    index,
                    shown: a.column,
                },
            ));
            in_keys.a.push(a.column);
            in_keys.b.push(b.column);
        }
    }

    let rest = PerSide::from_fn(|side| {
        let (names, time) = (names[side], inputs[side].time.column);
        let shown = shown_name(names[time]);
        let shows_time = |index: &usize| *index == time || shown == Some(names[*index]);
        let mut rest: Vec<usize> = visible(names)
            .filter(|index| !in_keys[side].contains(index))
            .collect();
        rest.sort_by_key(|index| !shows_time(index));
        rest
    });
    let taken: PerSide<HashSet<&str>> = PerSide::new(
        names.a.iter().copied().collect(),
        rest.b.iter().map(|index| names.b[*index]).collect(),
    );
    for side in Side::BOTH {
        for &index in &rest[side] {
            let name = names[side][index];
            let suffix = if taken[side.other()].contains(name) {
                &spec.suffixes[side]
            } else {
                ""
            };
            let interpolated =
                (inputs[side].interpolated.iter()).position(|own| own.column == index);
            columns.push(OutputColumn {
                name: [name, suffix].concat(),
                origin: interpolated.map_or(Origin::column(side, index), Origin::Interpolated),
            });
        }
    }
    columns
}

fn visible(names: &[&str]) -> impl Iterator<Item = usize> {
    (0..names.len()).filter(|index| !is_hidden(names[*index]))
}
