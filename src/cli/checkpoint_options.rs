//! The flags that a checkpoint fixes, and what else must hold for a job to have one.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::ArgMatches;
use clap::parser::ValueSource;
use datafusion::common::{Result, plan_err};

use super::first_edition::is_respelled;
use super::flags::text;
use crate::job::checkpoint::format::Checkpoint;
use crate::spec::{Amount, Direction, Edition, JoinKind, JoinSpec, Side};

/// These may change between runs. The inputs and outputs are checked by their content.
const FREE: &[&str] = &[
    "A",
    "B",
    "output",
    "format",
    "force",
    "stats",
    "quiet",
    "threads",
    "batch-size",
    "memory-limit",
    "checkpoint",
    "checkpoint-every",
    "finish",
];
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

pub(super) fn parse_interval(text: &str) -> Result<Duration, String> {
    let amount = Amount::parse(text)
        .ok()
        .filter(|amount| amount.timed && amount.units > 0);
    amount
        .and_then(Amount::duration)
        .ok_or("give a duration above zero, such as 10s".into())
}

pub(super) fn interval(matches: &ArgMatches) -> Duration {
    let year = Duration::from_secs(365 * 86_400);
    super::flags::value(matches, "checkpoint-every")
        .unwrap_or(DEFAULT_INTERVAL)
        .min(year)
}

/// None of Kafka's settings is among them, and so no secret.
pub(super) fn fixed_options(matches: &ArgMatches) -> BTreeMap<String, Vec<String>> {
    let is_fixed = |flag: &&str| {
        let is_kafka_setting = flag.contains("kafka-") && !flag.ends_with("kafka-metadata");
        !FREE.contains(flag)
            && !is_kafka_setting
            && matches.value_source(flag) == Some(ValueSource::CommandLine)
    };
    let entry = |flag: &str| {
        let values = matches
            .get_raw(flag)
            .into_iter()
            .flatten()
            .filter(|_| flag != "late");
        (
            flag.to_owned(),
            values
                .map(|value| value.to_string_lossy().into_owned())
                .collect(),
        )
    };
    matches
        .ids()
        .map(|id| id.as_str())
        .filter(is_fixed)
        .map(entry)
        .collect()
}

pub(super) fn check_unchanged(
    checkpoint: &Checkpoint,
    kind: JoinKind,
    matches: &ArgMatches,
) -> Result<()> {
    const ADVICE: &str = "run it as it began, or start a new checkpoint";
    if checkpoint.join != kind.to_string() {
        return plan_err!(
            "the join has changed: the checkpoint is of the {} join; {ADVICE}",
            checkpoint.join
        );
    }
    let (then, now) = (&checkpoint.options, fixed_options(matches));
    let Some(flag) = then
        .keys()
        .chain(now.keys())
        .filter(|flag| then.get(*flag) != now.get(*flag))
        .find(|flag| {
            checkpoint.edition > Edition::First
                || !is_respelled(flag, then.get(*flag), now.get(*flag))
        })
    else {
        return Ok(());
    };
    let shown = |values: Option<&Vec<String>>| match values.map(|values| values.join(" ")) {
        None => "not given".into(),
        Some(values) if values.is_empty() || values == "true" => "given".into(),
        Some(values) => format!("'{values}'"),
    };
    plan_err!(
        "the options have changed: --{flag} was {}, and is now {}; {ADVICE}",
        shown(then.get(flag)),
        shown(now.get(flag))
    )
}

pub(super) fn check_is_resumable(spec: &JoinSpec, matches: &ArgMatches) -> Result<()> {
    if text(matches, "cluster").is_some() {
        return plan_err!("--checkpoint clashes with --cluster");
    }
    if !spec.is_in_time_order() {
        return plan_err!(
            "--checkpoint needs time order, and clashes with --order stream and --arrival"
        );
    }
    let grows = Side::BOTH.into_iter().any(|side| spec.streams(side));
    if grows && spec.direction != Direction::Backward && spec.tolerance.is_none() {
        return plan_err!(
            "on an input that grows, --direction {} needs a --tolerance, or a row could wait for ever",
            spec.direction
        );
    }
    Ok(())
}
