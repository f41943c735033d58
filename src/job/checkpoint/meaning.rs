//! Whether a run is of the same job as a checkpoint.
//!
//! The options are stored as they were given, and compared by value: `1m` is `60s`, `within` is two bounds, and an
//! option that is given its default is not given. Those that decide no pair which is already written may change.

use std::collections::BTreeMap;

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::format::{Checkpoint, StoredOptions};
use crate::job::definition::{JoinQuery, Shape};
use crate::job::query::first_edition::is_respelled;
use crate::spec::{
    Amount, Edition, JoinKind, JoinOption, JoinOptions, JoinSpec, PerSide, Side, TimeUnit,
};

const WAY_ON: &str = "run it as it began, or start a new checkpoint";
const MAY_CHANGE: [&str; 6] = [
    "sorted",
    "lateness",
    "max-jump",
    "idle-timeout",
    "late",
    "timezone",
];
/// Those of the command that are no options of the join. All of them hold SQL, or names.
const SHAPING: [&str; 7] = [
    "where",
    "key-expr",
    "time-expr",
    "end-expr",
    "key",
    "time",
    "end",
];
const OF_A_QUERY: [&str; 2] = ["query", "event-time"];

/// What a run says that its job is.
pub(crate) struct Meaning {
    /// `None` for a query that has no call of a join, since only its plan shows that.
    pub kind: Option<JoinKind>,
    pub options: StoredOptions,
}

fn dashed(option: &str) -> String {
    option.replace('_', "-")
}

fn unsided(flag: &str) -> &str {
    flag.strip_prefix("a-")
        .or(flag.strip_prefix("b-"))
        .unwrap_or(flag)
}

impl Meaning {
    pub fn of_options(kind: Option<JoinKind>, options: &JoinOptions) -> Self {
        Self {
            kind,
            options: options
                .iter()
                .map(|(name, values)| (dashed(name), values.clone()))
                .collect(),
        }
    }

    pub fn of_join(join: &JoinQuery) -> Self {
        let mut meaning = Self::of_options(Some(join.kind), &join.options);
        let parts: [fn(&Shape) -> &Vec<String>; 7] = [
            |shape| &shape.conditions,
            |shape| &shape.key.expressions,
            |shape| &shape.time.expressions,
            |shape| &shape.end.expressions,
            |shape| &shape.key.columns,
            |shape| &shape.time.columns,
            |shape| &shape.end.columns,
        ];
        for (flag, part) in SHAPING.into_iter().zip(parts) {
            let PerSide { a, b } = join.shapes.each_ref().map(part);
            // The conditions for one side add to those for both, and anything else replaces it.
            let shared = match flag {
                "where" => a.iter().zip(b).take_while(|(a, b)| a == b).count(),
                _ => {
                    if a == b {
                        a.len()
                    } else {
                        0
                    }
                }
            };
            for (name, values) in [
                (flag.to_owned(), &a[..shared]),
                (format!("a-{flag}"), &a[shared..]),
                (format!("b-{flag}"), &b[shared..]),
            ] {
                meaning.options.remove(&name);
                meaning
                    .options
                    .extend((!values.is_empty()).then(|| (name, values.to_vec())));
            }
        }
        meaning
    }

    /// What the next save stores. What must stay is kept in its first spelling, which the first edition goes by.
    pub fn to_store(&self, earlier: Option<&Checkpoint>) -> StoredOptions {
        let Some(earlier) = earlier else {
            return self.options.clone();
        };
        let may_change = |flag: &str| MAY_CHANGE.contains(&unsided(flag));
        let stays = earlier
            .options
            .iter()
            .filter(|(flag, _)| is_of_meaning(flag) && !may_change(flag));
        let changes = self.options.iter().filter(|(flag, _)| may_change(flag));
        stays
            .chain(changes)
            .map(|(flag, values)| (flag.clone(), values.clone()))
            .collect()
    }

    /// # Errors
    ///
    /// If it is another job. The message names the option, and both of its values.
    pub fn check_against(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (then, mut now) = (&checkpoint.options, self.options.clone());
        if then.contains_key("query") != now.contains_key("query") {
            let began = if then.contains_key("query") {
                "a query in SQL"
            } else {
                "a join of two inputs"
            };
            return plan_err!("the job has changed: it began as {began}; {WAY_ON}");
        }
        if self
            .kind
            .is_some_and(|kind| checkpoint.join != kind.to_string())
        {
            return plan_err!(
                "the join has changed: the checkpoint is of the {} join; {WAY_ON}",
                checkpoint.join
            );
        }
        if checkpoint.edition == Edition::First {
            now.retain(|flag, values| {
                let is_as_it_began = is_respelled(flag, then.get(flag), Some(values));
                if is_as_it_began {
                    *values = then.get(flag).cloned().unwrap_or_default();
                }
                !is_as_it_began || then.contains_key(flag)
            });
        } else if !then.contains_key("window-zone") {
            // The run's zone may stand in for it, so it is the plan's zone that is compared.
            now.remove("window-zone");
        }
        let [earlier, later] = [then, &now].map(|options| values_of(self.kind, options));
        let has_changed =
            |flag: &&String| match (unsided(flag), earlier.get(*flag), later.get(*flag)) {
                ("late", None, _) => false,
                ("sorted", Some(then), Some(now)) => {
                    then != now && (then.as_str(), now.as_str()) != ("sorted", "lateness")
                }
                (_, then, now) => then != now,
            };
        let Some(flag) = earlier.keys().chain(later.keys()).find(has_changed) else {
            return Ok(());
        };
        if flag == "query" {
            return plan_err!(
                "the query has changed, which was {}; {WAY_ON}",
                then[flag].join("; ")
            );
        }
        let others = match unsided(flag) {
            "lower" | "upper" => vec!["within".to_owned()],
            "sorted" => vec![flag.replace("sorted", "lateness"), "lateness".to_owned()],
            _ => Vec::new(),
        };
        let mut spellings = [flag.as_str(), unsided(flag)]
            .into_iter()
            .chain(others.iter().map(String::as_str));
        let flag = spellings
            .find(|flag| then.get(*flag) != now.get(*flag))
            .unwrap_or(flag);
        let [then, now] =
            [then, &now].map(
                |options| match options.get(flag).map(|values| values.join(" ")) {
                    None => "not given".into(),
                    Some(values) if values.is_empty() || values == "true" => "given".into(),
                    Some(values) => format!("'{values}'"),
                },
            );
        plan_err!(
            "the options have changed: `{}` was {then}, and is now {now}; {WAY_ON}",
            flag.replace('-', "_")
        )
    }
}

/// Format 1 also stored the flags for reading and for writing.
fn is_of_meaning(flag: &str) -> bool {
    JoinOption::named(&flag.replace('-', "_")).is_some()
        || SHAPING.contains(&unsided(flag))
        || OF_A_QUERY.contains(&flag)
}

/// Each value that must stay, in one spelling.
fn values_of(kind: Option<JoinKind>, options: &StoredOptions) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    let mut of_join = JoinOptions::new();
    for (flag, texts) in options {
        let name = flag.replace('-', "_");
        if JoinOption::named(&name).is_some() && !SHAPING.contains(&unsided(flag)) {
            of_join = of_join.with(&name, texts.clone());
        } else if ["end", "end-expr"].contains(&unsided(flag)) {
            // The other options mean something else for ranges. The ends themselves are compared below.
            of_join = of_join.with(name.trim_end_matches("_expr"), vec![String::new()]);
        } else if OF_A_QUERY.contains(&flag.as_str()) || flag == "late" {
            values.insert(flag.clone(), plain_sql(&texts.join(";")));
        }
    }
    match kind.map(|kind| of_join.validate(kind)) {
        Some(Ok(spec)) => values.extend(values_in(spec)),
        _ => values.extend(
            of_join
                .iter()
                .map(|(name, texts)| (dashed(name), texts.join(","))),
        ),
    }
    values.retain(|flag, _| {
        ["sorted", "late"].contains(&unsided(flag)) || !MAY_CHANGE.contains(&unsided(flag))
    });

    for side in Side::BOTH {
        let [own, shared] = [dashed(&side.option("")), String::new()].map(|start| {
            SHAPING.map(|flag| {
                options
                    .get(&format!("{start}{flag}"))
                    .map_or(&[][..], Vec::as_slice)
            })
        });
        let mut conditions =
            Vec::from_iter(shared[0].iter().chain(own[0]).map(|sql| plain_sql(sql)));
        conditions.sort();
        values.insert(dashed(&side.option("where")), conditions.join(";"));
        // What is given for the side wins over what is given for both, be it a column or an expression.
        for [expressions, columns] in [[1, 4], [2, 5], [3, 6]] {
            let given = if own[expressions].is_empty() && own[columns].is_empty() {
                shared
            } else {
                own
            };
            values.insert(
                dashed(&side.option(SHAPING[expressions])),
                plain_sql(&given[expressions].join(";")),
            );
            values.insert(
                dashed(&side.option(SHAPING[columns])),
                format!("{:?}", given[columns]),
            );
        }
    }
    values
}

fn values_in(mut spec: JoinSpec) -> BTreeMap<String, String> {
    if let Some(within) = spec.within.take() {
        (spec.lower, spec.upper) = (Some(within.negated()), Some(within));
    }
    for side in spec.sides.iter_mut() {
        side.end_inclusive &= side.end.is_some();
    }
    spec.offset = spec.offset.filter(|offset| offset.units != 0);
    let unit = spec
        .sides
        .iter()
        .filter_map(|side| side.time_unit.map(TimeUnit::places))
        .max();
    // The output shows the horizons as they were typed only if one of them follows the calendar.
    if !spec.horizons.iter().any(|own| own.length.is_calendar()) {
        spec.horizons.iter_mut().for_each(|own| own.text.clear());
    }
    spec.interpolate.sort_unstable();
    for length in [
        &mut spec.lower,
        &mut spec.upper,
        &mut spec.tolerance,
        &mut spec.size,
        &mut spec.offset,
    ]
    .into_iter()
    .flatten()
    .chain(spec.horizons.iter_mut().map(|own| &mut own.length))
    {
        *length = match unit {
            _ if length.is_zero() => Amount::ZERO,
            Some(unit) if !length.timed && length.places + unit <= 9 => {
                Amount::from_nanos(length.at(9 - unit))
            }
            _ => *length,
        };
    }
    spec.aggregates = vec![plain_sql(&spec.aggregates.join(","))];
    for sql in [&mut spec.condition, &mut spec.rank].into_iter().flatten() {
        *sql = plain_sql(sql);
    }
    let mut values = BTreeMap::from_iter(
        spec.values()
            .into_iter()
            .map(|(name, value)| (dashed(&name), value)),
    );
    for side in Side::BOTH {
        let order = match (spec.sides[side].sorted, spec.sides[side].lateness) {
            (true, _) => "sorted",
            (false, Some(_)) => "lateness",
            (false, None) => "whole",
        };
        values.insert(dashed(&side.option("sorted")), order.to_owned());
    }
    values
}

/// Without its spacing and comments, and with what is not quoted in lower case.
fn plain_sql(sql: &str) -> String {
    let Ok(tokens) = Tokenizer::new(&GenericDialect, sql).tokenize() else {
        return sql.to_owned();
    };
    let words = tokens.iter().filter_map(|token| match token {
        Token::Whitespace(_) => None,
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_lowercase()),
        other => Some(format!("{other:?}")),
    });
    Vec::from_iter(words).join(" ")
}
