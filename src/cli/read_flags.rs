//! The flags that override guesses about an input.

use datafusion::common::{Result, plan_datafusion_err, plan_err};

use super::flags::{Flag, FlagsFor};
use crate::io::{BadTimes, ClockChange, ReadOptions};
use crate::spec::Takes::{Many, Nothing, One};

pub(super) const READING: &[Flag] = &[
    Flag::new("input-format", One("FORMAT"), "csv, jsonl, parquet, arrow or xlsx"),
    Flag::new("sheet", One("NAME"), "The sheet of a workbook; the default is the first"),
    Flag::new("delimiter", One("CHAR"), "A character, 'tab', or 'space' for runs of spaces"),
    Flag::new("encoding", One("NAME"), "Such as utf-8, utf-16le or windows-1252"),
    Flag::new("header", Nothing, "The first row names the columns"),
    Flag::new("no-header", Nothing, "The first row is data"),
    Flag::new("columns", One("NAMES"), "Names for the columns, separated by commas"),
    Flag::new("skip-lines", One("N"), "The lines above the table"),
    Flag::new("comment", One("TEXT"), "What every comment line starts with, or 'none'"),
    Flag::new("quote", One("CHAR"), "The character around cells, or 'none'"),
    Flag::new("short-rows", Nothing, "Rows may lack their last cells"),
    Flag::new("decimal", One("MARK"), "The decimal mark: . or ,"),
    Flag::new("floats", Nothing, "Read numbers with a decimal mark as floats, not as exact decimals"),
    Flag::new("schema", One("TYPES"), "Types for some or all columns: 'id TEXT, t TIMESTAMP'"),
    Flag::new("time-format", One("FORMAT"), "day-first, month-first, or a pattern such as '%d/%m/%Y %H:%M'"),
    Flag::new(
        "bad-times",
        One("WHAT"),
        "error (default), or invalid to count a row whose time is no time as invalid",
    ),
    Flag::new("timezone", One("ZONE"), "The zone of times that have none, such as Europe/Berlin"),
    Flag::new(
        "clock-change",
        One("PICK"),
        "earlier or later, for local times that a clock change skips or repeats; or in-order, by the rows",
    ),
];

pub(super) const KAFKA: &[Flag] = &[
    Flag::new("kafka-start", One("WHERE"), "earliest (default), latest, or offsets such as 0:100,1:250"),
    Flag::new("kafka-stop-at-end", Nothing, "Stop at the end offsets seen at the start"),
    Flag::new(
        "kafka-metadata",
        Nothing,
        "Add each message's key, partition, offset and timestamp as columns",
    ),
    Flag::new("kafka-skip-bad", Nothing, "Set messages that do not parse aside, and count them"),
    Flag::new("kafka-config", Many("NAME=VALUE"), "A librdkafka setting"),
    Flag::new("kafka-config-file", One("FILE"), "Such settings, one on each line; the place for secrets"),
];

fn character(flags: FlagsFor, flag: &str) -> Result<Option<char>> {
    let parse = |text: &str| match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| plan_datafusion_err!("--{flag} takes one character, not '{text}'")),
    };
    flags.text(flag).map(parse).transpose()
}

pub(super) fn read_options(flags: FlagsFor) -> Result<ReadOptions> {
    let text = |flag| flags.text(flag).map(str::to_owned);
    let lines = |text: &str| {
        text.parse().map_err(|_| plan_datafusion_err!("--skip-lines takes a number of lines, not '{text}'"))
    };
    Ok(ReadOptions {
        input_format: text("input-format"),
        sheet: text("sheet"),
        delimiter: character(flags, "delimiter")?,
        encoding: text("encoding"),
        header: match (flags.is_set("header"), flags.is_set("no-header")) {
            (true, true) => return plan_err!("--header and --no-header clash"),
            (header, no_header) => (header || no_header).then_some(header),
        },
        skip_lines: flags.text("skip-lines").map(lines).transpose()?,
        comment: text("comment"),
        quote: text("quote"),
        columns: flags
            .text("columns")
            .into_iter()
            .flat_map(|names| names.split(','))
            .map(|name| name.trim().to_owned())
            .collect(),
        short_rows: flags.is_set("short-rows"),
        decimal: character(flags, "decimal")?,
        floats: flags.is_set("floats"),
        schema: text("schema"),
        time_format: text("time-format"),
        bad_times: match flags.text("bad-times") {
            None | Some("error") => BadTimes::Error,
            Some("invalid") => BadTimes::Invalid,
            Some(other) => return plan_err!("--bad-times is '{other}', but must be invalid or error"),
        },
        timezone: text("timezone"),
        clock_change: match flags.text("clock-change") {
            None | Some("error") => ClockChange::Error,
            Some("earlier") => ClockChange::Earlier,
            Some("later") => ClockChange::Later,
            Some("in-order") => ClockChange::InOrder,
            Some(other) => {
                return plan_err!(
                    "--clock-change is '{other}', but must be earlier, later, in-order or error"
                );
            }
        },
        #[cfg(feature = "kafka")]
        kafka: kafka_options(flags)?,
        ..ReadOptions::new()
    })
}

#[cfg(feature = "kafka")]
fn kafka_options(flags: FlagsFor) -> Result<crate::io::KafkaOptions> {
    use crate::io::{KafkaOptions, KafkaStart};
    let start = match flags.text("kafka-start") {
        None | Some("earliest") => KafkaStart::Earliest,
        Some("latest") => KafkaStart::Latest,
        Some(offsets) => {
            let offset = |entry: &str| {
                entry
                    .split_once(':')
                    .and_then(|(partition, offset)| partition.parse().ok().zip(offset.parse().ok()))
            };
            let parsed = offsets.split(',').map(offset).collect::<Option<_>>();
            KafkaStart::Offsets(parsed.ok_or_else(|| {
                plan_datafusion_err!(
                    "--kafka-start is '{offsets}', but must be earliest, latest or like 0:100,1:250"
                )
            })?)
        }
    };
    let read = |path: &str| {
        std::fs::read_to_string(path)
            .map_err(|error| datafusion::common::exec_datafusion_err!("cannot read {path}: {error}"))
    };
    let file = flags.text("kafka-config-file").map(read).transpose()?.unwrap_or_default();
    let mut options = KafkaOptions::new().start(start).stop_at_end(flags.is_set("kafka-stop-at-end"));
    for setting in file
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .chain(flags.texts("kafka-config"))
    {
        let (name, value) = setting
            .split_once('=')
            .ok_or_else(|| plan_datafusion_err!("a Kafka setting reads NAME=VALUE"))?;
        options = options.config(name.trim(), value.trim());
    }
    Ok(options.metadata(flags.is_set("kafka-metadata")).skip_bad(flags.is_set("kafka-skip-bad")))
}
