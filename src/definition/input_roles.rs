//! The columns of one input that have a role in the join.
//!
//! The options name columns, and this finds their places: the keys, the time, and so on. A column with a role is never
//! pruned. Every other column is payload, which the join only carries.

use std::collections::BTreeSet;

use datafusion::common::{Result, plan_datafusion_err};
use serde::{Deserialize, Serialize};

use super::names::{find_column, find_mentioned, is_hidden, shown_name};
use crate::expression::mentions_of;
use crate::spec::{JoinOptions, JoinSpec, PerSide, Side, WireSide};

/// A column of either input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SideColumn {
    #[serde(with = "WireSide")]
    pub side: Side,
    pub index: usize,
}

/// A column with a role in the join, and what the user calls it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct NamedColumn {
    pub column: usize,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) struct InputRoles {
    /// How messages name it, such as `A (clicks.csv)`.
    pub label: String,
    pub keys: Vec<NamedColumn>,
    pub time: NamedColumn,
    pub end: Option<NamedColumn>,
    pub arrival: Option<NamedColumn>,
    pub valid_to: Option<NamedColumn>,
    pub deleted: Option<NamedColumn>,
    pub interpolated: Vec<NamedColumn>,
    /// Those that the SQL in the options reads.
    pub in_sql: Vec<NamedColumn>,
}

impl InputRoles {
    pub fn resolve(
        side: Side,
        label: String,
        options: &JoinOptions,
        spec: &JoinSpec,
        both: PerSide<&[&str]>,
    ) -> Result<Self> {
        let names = both[side];
        let role = |option: &str, wanted: &String| {
            let column = find_column(names, wanted, option, &label)?;
            let name = match shown_name(names[column]) {
                None if is_hidden(names[column]) => format!("{option} expression"),
                shown => shown.unwrap_or(names[column]).to_owned(),
            };
            Ok(NamedColumn { column, name })
        };
        let own = &spec.sides[side];
        let time = own.time.as_ref().ok_or_else(|| {
            plan_datafusion_err!(
                "`time` is missing: name the time column of {label}, one of: {}",
                names.join(", ")
            )
        })?;
        let of_b = |option, name: &Option<String>| {
            name.as_ref()
                .filter(|_| side == Side::B)
                .map(|n| role(option, n))
        };
        Ok(Self {
            keys: own
                .key
                .iter()
                .map(|key| role("key", key))
                .collect::<Result<_>>()?,
            time: role("time", time)?,
            end: own.end.as_ref().map(|end| role("end", end)).transpose()?,
            arrival: spec
                .arrival
                .as_ref()
                .map(|name| role("arrival", name))
                .transpose()?,
            valid_to: of_b("valid_to", &spec.valid_to).transpose()?,
            deleted: of_b("deleted", &spec.deleted).transpose()?,
            interpolated: (spec.interpolate.iter().filter(|_| side == Side::B))
                .map(|name| role("interpolate", name))
                .collect::<Result<_>>()?,
            in_sql: read_by_sql(side, options, both),
            label,
        })
    }

    /// The arrival column if there is one, else the time.
    pub fn ordered_by(&self) -> &NamedColumn {
        self.arrival.as_ref().unwrap_or(&self.time)
    }

    pub fn roles(&self) -> impl Iterator<Item = &NamedColumn> {
        let optional = [&self.end, &self.arrival, &self.valid_to, &self.deleted];
        self.keys
            .iter()
            .chain([&self.time])
            .chain(optional.into_iter().flatten())
            .chain(&self.interpolated)
            .chain(&self.in_sql)
    }

    pub fn roles_mut(&mut self) -> impl Iterator<Item = &mut NamedColumn> {
        let optional = [
            &mut self.end,
            &mut self.arrival,
            &mut self.valid_to,
            &mut self.deleted,
        ];
        self.keys
            .iter_mut()
            .chain([&mut self.time])
            .chain(optional.into_iter().flatten())
            .chain(&mut self.interpolated)
            .chain(&mut self.in_sql)
    }

    pub fn describe(&self, role: &NamedColumn) -> String {
        format!("column '{}' of {}", role.name, self.label)
    }
}

/// A name that fits nothing is left for the planning of that SQL to complain of.
fn read_by_sql(side: Side, options: &JoinOptions, both: PerSide<&[&str]>) -> Vec<NamedColumn> {
    let names = both[side];
    let mentions = mentions_of(options, side, |own| find_mentioned(both.b, own).is_some());
    let places: BTreeSet<_> = mentions
        .iter()
        .filter_map(|mention| find_mentioned(names, mention))
        .collect();
    let named = |column: usize| NamedColumn {
        column,
        name: names[column].to_owned(),
    };
    places.into_iter().map(named).collect()
}
