//! The options for reading, from their names and their text.
//!
//! Those for Kafka are listed here, apart from the others. Every build takes them, so that one without Kafka can say
//! which feature it lacks.

use std::collections::BTreeMap;
use std::fs;

use datafusion::common::{Result, plan_err};

use super::read_options::{READ_OPTIONS, ReadOptions};
use crate::source::error::cannot_read;
use crate::spec::Takes::{Many, Nothing, One};
use crate::spec::{NamedOptions, OptionInfo};

/// The options for reading a topic. The last three are for writing one too.
pub const KAFKA_OPTIONS: &[OptionInfo] = &[
    OptionInfo {
        name: "kafka_start",
        takes: One("WHERE"),
        help: "Where a topic is read from: earliest (the default), latest, or offsets such as 0:100,1:250.",
    },
    OptionInfo {
        name: "kafka_stop_at_end",
        takes: Nothing,
        help: "Stops at the end that the topic had when the run began.",
    },
    OptionInfo {
        name: "kafka_metadata",
        takes: Nothing,
        help: "Adds each message's key, partition, offset and timestamp as columns.",
    },
    OptionInfo {
        name: "kafka_skip_bad",
        takes: Nothing,
        help: "Drops the messages that are broken, and counts them as invalid.",
    },
    OptionInfo {
        name: "kafka_registry",
        takes: One("URL"),
        help: "The schema registry, for messages in its framing and for `format` avro.",
    },
    OptionInfo {
        name: "kafka_config",
        takes: Many("NAME=VALUE"),
        help: "A setting for librdkafka, the Kafka client.",
    },
    OptionInfo {
        name: "kafka_config_file",
        takes: One("FILE"),
        help: "A file with one such setting on each line. It keeps secrets off the command line.",
    },
];

impl ReadOptions {
    /// `given` holds those of one input.
    pub(crate) fn named(given: &impl NamedOptions) -> Result<Self> {
        if given.is_on("header") && given.is_on("no_header") {
            return plan_err!("`header` and `no_header` clash");
        }

        let mut options = Self::new();
        for OptionInfo { name, takes, .. } in READ_OPTIONS {
            let texts = match takes {
                // That this one is off says nothing of the header.
                Nothing if *name == "no_header" && !given.is_on(name) => continue,
                Nothing => Vec::from_iter(
                    given
                        .switch(name)
                        .map(|on| if on { "true" } else { "false" }),
                ),
                _ => given.texts(name),
            };
            options = match (takes, &texts[..]) {
                (_, []) => continue,
                (One("MARKS"), _) => options.set(name, &texts.join(","))?,
                (_, [.., last]) => options.set(name, last)?,
            };
        }
        #[cfg(feature = "kafka")]
        let options = options.kafka(kafka_options(given)?);
        Ok(options)
    }
}

#[cfg(feature = "kafka")]
fn kafka_options(given: &impl NamedOptions) -> Result<crate::source::kafka::options::KafkaOptions> {
    use datafusion::common::plan_datafusion_err;

    use crate::source::kafka::options::{KafkaOptions, KafkaStart};

    let start = match given.text("kafka_start") {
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
                    "`kafka_start` is '{offsets}', but must be earliest, latest or like 0:100,1:250"
                )
            })?)
        }
    };
    let options = KafkaOptions::new()
        .start(start)
        .stop_at_end(given.is_on("kafka_stop_at_end"))
        .metadata(given.is_on("kafka_metadata"))
        .skip_bad(given.is_on("kafka_skip_bad"));
    let settings = kafka_settings(given)?.into_iter();
    Ok(settings.fold(options, |options, (name, value)| {
        options.config(name, value)
    }))
}

/// Those of `kafka_config_file`, and over them those of `kafka_config` and `kafka_registry`.
pub(crate) fn kafka_settings(given: &impl NamedOptions) -> Result<BTreeMap<String, String>> {
    let file = match given.text("kafka_config_file") {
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
            .chain(given.texts("kafka_config"))
            .map(|setting| match setting.split_once('=') {
                Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
                None => plan_err!("a Kafka setting reads NAME=VALUE"),
            });
    let registry = given.text("kafka_registry");
    let registry = registry.map(|url| Ok(("schema.registry.url".to_owned(), url.to_owned())));
    settings.chain(registry).collect()
}
