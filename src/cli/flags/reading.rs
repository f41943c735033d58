//! The flags that override guesses about an input.
//!
//! Most are made from the library's table of options for reading, and their text is parsed there. Only the flags for
//! Kafka are declared here.

use std::collections::BTreeMap;
use std::fs;

use datafusion::common::{Result, plan_err};

use super::flag::{Flag, FlagsFor, text};
use crate::cli::report::spelling::dashed;
use crate::source::{READ_OPTIONS, ReadOptions, cannot_read};
use crate::spec::Takes::{Many, Nothing, One};

pub(crate) fn reading() -> impl Iterator<Item = Flag> {
    READ_OPTIONS.iter().map(Flag::of)
}

pub(crate) fn reading_and_kafka() -> impl Iterator<Item = Flag> {
    reading().chain(KAFKA.iter().copied())
}

const KAFKA: &[Flag] = &[
    Flag::new(
        "kafka-start",
        One("WHERE"),
        "Where a topic is read from: earliest (the default), latest, or offsets such as 0:100,1:250.",
    ),
    Flag::new(
        "kafka-stop-at-end",
        Nothing,
        "Stops at the end that the topic had when the run began.",
    ),
    Flag::new(
        "kafka-metadata",
        Nothing,
        "Adds each message's key, partition, offset and timestamp as columns.",
    ),
    Flag::new(
        "kafka-skip-bad",
        Nothing,
        "Drops the messages that are broken, and counts them as invalid.",
    ),
    Flag::new(
        "kafka-registry",
        One("URL"),
        "The schema registry, for messages in its framing and for --format avro.",
    ),
    Flag::new(
        "kafka-config",
        Many("NAME=VALUE"),
        "A setting for librdkafka, the Kafka client.",
    ),
    Flag::new(
        "kafka-config-file",
        One("FILE"),
        "A file with one such setting on each line. It keeps secrets off the command line.",
    ),
];

pub(crate) fn read_options(flags: FlagsFor) -> Result<ReadOptions> {
    if flags.is_set("header") && flags.is_set("no-header") {
        return plan_err!("--header and --no-header clash");
    }

    let mut options = ReadOptions::new();
    for option in READ_OPTIONS {
        let flag = dashed(option.name);
        let given = match option.takes {
            Nothing => flags.is_set(&flag).then(|| "true".to_owned()),
            One("MARKS") => flags.text(&flag).map(|_| flags.texts(&flag).join(",")),
            _ => flags.text(&flag).map(str::to_owned),
        };
        if let Some(text) = given {
            options = options.set(option.name, &text)?;
        }
    }
    if options.newest_first && text(flags.matches, "cluster").is_some() {
        return plan_err!(
            "--newest-first clashes with --cluster, which reads each file in its own order"
        );
    }
    #[cfg(feature = "kafka")]
    let options = options.kafka(kafka_options(flags)?);
    Ok(options)
}

#[cfg(feature = "kafka")]
fn kafka_options(flags: FlagsFor) -> Result<crate::source::KafkaOptions> {
    use datafusion::common::plan_datafusion_err;

    use crate::source::{KafkaOptions, KafkaStart};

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
    let options = KafkaOptions::new()
        .start(start)
        .stop_at_end(flags.is_set("kafka-stop-at-end"))
        .metadata(flags.is_set("kafka-metadata"))
        .skip_bad(flags.is_set("kafka-skip-bad"));
    let settings = kafka_settings(flags)?.into_iter();
    Ok(settings.fold(options, |options, (name, value)| {
        options.config(name, value)
    }))
}

/// Those of `--kafka-config-file`, and over them those of `--kafka-config` and `--kafka-registry`.
pub(crate) fn kafka_settings(flags: FlagsFor) -> Result<BTreeMap<String, String>> {
    let file = match flags.text("kafka-config-file") {
        Some(path) => fs::read_to_string(path).map_err(|error| cannot_read(path, error))?,
        None => String::new(),
    };
    let lines = file
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let settings =
        lines
            .chain(flags.texts("kafka-config"))
            .map(|setting| match setting.split_once('=') {
                Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
                None => plan_err!("a Kafka setting reads NAME=VALUE"),
            });
    let registry = flags.text("kafka-registry");
    let registry = registry.map(|url| Ok(("schema.registry.url".to_owned(), url.to_owned())));
    settings.chain(registry).collect()
}
