//! Declaring and reading flags, some of which can be given for one side.
//!
//! A join command has `--a-NAME` and `--b-NAME` beside `--NAME`, and `sql` has `--NAME table=value`. [`FlagsFor`] looks
//! a flag up for one input, where the more specific form always wins.

use clap::{Arg, ArgAction, ArgMatches};

use crate::cli::report::spelling::{as_flag, dashed};
use crate::source::{KAFKA_OPTIONS, READ_OPTIONS};
use crate::spec::{NamedOptions, OptionInfo, Side, Takes, with_options};

#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub name: &'static str,
    pub takes: Takes,
    help: &'static str,
}

impl Flag {
    pub const fn new(name: &'static str, takes: Takes, help: &'static str) -> Self {
        Self { name, takes, help }
    }

    /// The flag for an option of the library. The arguments are built once, and clap wants their
    /// texts for good.
    pub fn of(option: &OptionInfo) -> Self {
        let help = with_options(&option.help(), as_flag).replace('"', "");
        Self::new(dashed(option.name).leak(), option.takes, help.leak())
    }

    pub fn arg(self) -> Arg {
        self.named(self.name)
    }

    /// The flag, and its forms for one side, which the help text sums up instead of listing.
    pub fn with_sides(self) -> [Arg; 3] {
        let [a, b] = Side::BOTH.map(|side| self.named(sided(side, self.name).leak()).hide(true));
        [self.arg(), a, b]
    }

    /// The flag of `sql`, where it may be repeated with the names of tables.
    pub fn for_tables(self) -> Arg {
        let arg = self.arg().action(ArgAction::Append);
        match self.takes {
            Takes::Nothing => arg
                .value_name("TABLE")
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value(""),
            _ => arg,
        }
    }

    fn named(self, name: &'static str) -> Arg {
        let whole = self.help.replace('\n', " ");
        let first_sentence = whole
            .split(". ")
            .next()
            .unwrap_or_default()
            .trim_end_matches('.');
        let arg = Arg::new(name)
            .long(name)
            .help(first_sentence.to_owned())
            .long_help(self.help);
        match self.takes {
            Takes::Nothing => arg.action(ArgAction::SetTrue),
            Takes::One(value @ "MARKS") => arg
                .value_name(value)
                .action(ArgAction::Append)
                .allow_hyphen_values(true),
            Takes::One(value) => arg
                .value_name(value)
                .allow_hyphen_values(matches!(value, "LENGTH" | "DURATION" | "SQL")),
            Takes::Many(value) => arg
                .value_name(value)
                .action(ArgAction::Append)
                .allow_hyphen_values(matches!(value, "LENGTHS" | "SQL")),
        }
    }
}

pub(crate) fn sided(side: Side, flag: &str) -> String {
    dashed(&side.option(flag))
}

/// A flag that the subcommand does not have is simply not given.
pub(crate) fn value<T: Clone + Send + Sync + 'static>(
    matches: &ArgMatches,
    flag: &str,
) -> Option<T> {
    matches.try_get_one::<T>(flag).ok().flatten().cloned()
}

pub(crate) fn is_set(matches: &ArgMatches, flag: &str) -> bool {
    value(matches, flag) == Some(true)
}

pub(crate) fn texts<'a>(matches: &'a ArgMatches, flag: &str) -> Vec<&'a str> {
    matches
        .try_get_many::<String>(flag)
        .ok()
        .flatten()
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect()
}

pub(crate) fn text<'a>(matches: &'a ArgMatches, flag: &str) -> Option<&'a str> {
    texts(matches, flag).pop()
}

/// The names that `--table` gives.
pub(crate) fn table_names(matches: &ArgMatches) -> Vec<&str> {
    let tables = texts(matches, "table").into_iter();
    tables
        .filter_map(|table| Some(table.split_once('=')?.0))
        .collect()
}

/// The values of a flag in all its forms, without the name of a table before them.
pub(crate) fn for_any_input<'a>(matches: &'a ArgMatches, flag: &str) -> Vec<&'a str> {
    let tables = table_names(matches);
    let without_table = |given: &'a str| match given.split_once('=') {
        Some((name, value)) if tables.contains(&name) => value,
        _ => given,
    };
    let flags = [flag.to_owned(), sided(Side::A, flag), sided(Side::B, flag)];
    flags
        .iter()
        .flat_map(|flag| texts(matches, flag))
        .map(without_table)
        .collect()
}

/// The files that the flags name, as they were typed.
pub(crate) fn files_named(matches: &ArgMatches) -> Vec<String> {
    let read = [
        "A",
        "B",
        "FILE",
        "table",
        "file",
        "kafka-config-file",
        "holidays",
    ];
    let flags = read
        .into_iter()
        .chain(["output", "late", "bad-rows", "checkpoint"]);
    flags
        .flat_map(|flag| for_any_input(matches, flag))
        .map(str::to_owned)
        .collect()
}

/// The input that flags are looked up for.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Only,
    /// `--a-flag` wins over `--flag`.
    Side(Side),
    /// `--flag name=value` wins over `--flag value`.
    Table {
        name: &'a str,
        all: &'a [&'a str],
    },
}

/// The flags as they apply to one input.
#[derive(Clone, Copy)]
pub(crate) struct FlagsFor<'a> {
    pub matches: &'a ArgMatches,
    pub input: Input<'a>,
}

impl<'a> FlagsFor<'a> {
    pub fn all(matches: &'a ArgMatches) -> Self {
        Self {
            matches,
            input: Input::Only,
        }
    }
}

fn is_for_reading(name: &str) -> bool {
    READ_OPTIONS
        .iter()
        .chain(KAFKA_OPTIONS)
        .any(|option| option.name == name)
}

impl NamedOptions for FlagsFor<'_> {
    fn texts(&self, name: &str) -> Vec<&str> {
        let flag = &dashed(name);
        let mut shared = texts(self.matches, flag);
        let own = match self.input {
            Input::Only => Vec::new(),
            Input::Side(side) => texts(self.matches, &sided(side, flag)),
            // Any other value is taken whole, as the name of an output may hold a `=`.
            Input::Table { .. } if !is_for_reading(name) => Vec::new(),
            Input::Table { name, all } => {
                let own = shared
                    .iter()
                    .filter_map(|text| text.strip_prefix(name)?.strip_prefix('='))
                    .collect();
                shared.retain(|text| {
                    !text
                        .split_once('=')
                        .is_some_and(|(table, _)| all.contains(&table))
                });
                own
            }
        };
        if own.is_empty() { shared } else { own }
    }

    fn switch(&self, name: &str) -> Option<bool> {
        let flag = &dashed(name);
        let is_given = match self.input {
            Input::Only => is_set(self.matches, flag),
            Input::Side(side) => {
                is_set(self.matches, flag) || is_set(self.matches, &sided(side, flag))
            }
            Input::Table { name, .. } => {
                let is_for_it = |table: &&str| ["", name].contains(table);
                is_set(self.matches, flag) || texts(self.matches, flag).iter().any(is_for_it)
            }
        };
        is_given.then_some(true)
    }
}
