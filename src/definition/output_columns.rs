//! Column names: finding one, and naming those of the output.

use std::collections::HashSet;

use datafusion::common::{Result, plan_err};
use serde::{Deserialize, Serialize};

use super::join::InputColumns;
use crate::spec::{JoinKind, JoinSpec, Side};

/// Columns whose names start with this carry what is compared, and are never output.
pub(crate) const HIDDEN: &str = "__timejoin_";

pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with(HIDDEN)
}

/// What a hidden column is called in messages, if it is a reading of something that has a name.
pub(crate) fn shown_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix(HIDDEN)?.split_once(':')?.1)
}

/// The column with exactly this name, else the only one that has it ignoring case.
pub(crate) fn find_column(names: &[&str], wanted: &str, option: &str, input: &str) -> Result<usize> {
    let matching =
        |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|i| same(names[*i])).collect::<Vec<_>>();
    let mut found = matching(&|name| name == wanted);
    if found.is_empty() {
        found = matching(&|name| name.to_lowercase() == wanted.to_lowercase());
    }
    let known = || names.iter().filter(|name| !is_hidden(name)).copied().collect::<Vec<_>>().join(", ");
    match found[..] {
        [only] => Ok(only),
        [] => plan_err!("`{option}`: {input} has no column '{wanted}'; its columns are: {}", known()),
        _ => plan_err!("`{option}`: {input} has several columns like '{wanted}'; rename one of: {}", known()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// Key number `index`, which stands in for column `shown` of A.
    Key {
        index: usize,
        shown: usize,
    },
    A(usize),
    B(usize),
    WindowStart,
    WindowEnd,
    Gap,
    Status,
}

impl Origin {
    pub fn column(side: Side, column: usize) -> Self {
        if side == Side::A { Self::A(column) } else { Self::B(column) }
    }

    /// The input column that this one shows.
    pub fn source(self) -> Option<(Side, usize)> {
        match self {
            Self::Key { shown: column, .. } | Self::A(column) => Some((Side::A, column)),
            Self::B(column) => Some((Side::B, column)),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct OutputColumn {
    pub name: String,
    pub origin: Origin,
}

/// The keys, A's time and other columns, B's time and other columns, and then what options add.
pub(crate) fn standard_columns(
    spec: &JoinSpec,
    inputs: &[InputColumns; 2],
    names: [&[&str]; 2],
) -> Result<Vec<OutputColumn>> {
    let column = |name: &str, origin| OutputColumn { name: name.to_owned(), origin };
    let visible = |side: usize| (0..names[side].len()).filter(move |i| !is_hidden(names[side][*i]));
    let mut columns = Vec::new();
    if spec.how.returns_only_a() {
        columns.extend(visible(0).map(|i| column(names[0][i], Origin::A(i))));
    } else {
        let mut in_keys = [Vec::new(), Vec::new()];
        for (index, (a, b)) in inputs[0].keys.iter().zip(&inputs[1].keys).enumerate() {
            if !is_hidden(names[0][a.column]) && !in_keys[0].contains(&a.column) {
                columns.push(column(names[0][a.column], Origin::Key { index, shown: a.column }));
                in_keys[0].push(a.column);
                in_keys[1].push(b.column);
            }
        }
        let rest = [0, 1].map(|side| {
            let mut rest: Vec<usize> = visible(side).filter(|i| !in_keys[side].contains(i)).collect();
            let time = &inputs[side].time;
            let shows_time = |i: &usize| {
                *i == time.column || shown_name(names[side][time.column]) == Some(names[side][*i])
            };
            rest.sort_by_key(|i| !shows_time(i));
            rest
        });
        let on_the_other_side: [HashSet<&str>; 2] =
            [rest[1].iter().map(|i| names[1][*i]).collect(), names[0].iter().copied().collect()];
        for (side, rest) in Side::BOTH.into_iter().zip(&rest) {
            for i in rest {
                let name = names[side as usize][*i];
                let suffix =
                    if on_the_other_side[side as usize].contains(name) { &spec.suffixes[side] } else { "" };
                columns.push(column(&format!("{name}{suffix}"), Origin::column(side, *i)));
            }
        }
        if spec.kind == JoinKind::Tumbling {
            columns.extend([
                column("window_start", Origin::WindowStart),
                column("window_end", Origin::WindowEnd),
            ]);
        }
    }
    columns.extend(spec.gap.iter().map(|name| column(name, Origin::Gap)));
    columns.extend(spec.status.iter().map(|name| column(name, Origin::Status)));
    let mut seen = HashSet::new();
    match columns.iter().find(|column| !seen.insert(&column.name)) {
        Some(OutputColumn { name, .. }) => plan_err!(
            "the result would have two columns named '{name}': choose other `suffixes`, or rename one of them"
        ),
        None => Ok(columns),
    }
}
