//! The library names options as SQL and Python do. The command spells them as flags.

use std::collections::HashSet;

use clap::{Arg, Command};

use crate::spec::{JoinOption, in_backticks, with_options};

pub(super) fn dashed(option: &str) -> String {
    option.replace('_', "-")
}

pub(super) fn as_flag(option: &str) -> String {
    match option {
        "header=false" => "--no-header".to_owned(),
        "header=true" => "--header".to_owned(),
        _ => format!("--{}", dashed(option).replace('=', " ")),
    }
}

/// The flags that a subcommand has for the library's options.
pub(super) struct Spelling(HashSet<String>);

impl Spelling {
    pub fn of(subcommand: &Command) -> Self {
        // In `sql`, the options of a join are the arguments of a function.
        let is_argument =
            |flag: &str| subcommand.get_name() == "sql" && JoinOption::named(flag).is_some();
        let flags = subcommand
            .get_arguments()
            .filter_map(Arg::get_long)
            .filter(|flag| !is_argument(flag));
        Self(flags.map(str::to_owned).collect())
    }

    pub fn respell(&self, message: &str) -> String {
        with_options(message, |option| match self.0.contains(&dashed(option)) {
            true => as_flag(option),
            false => in_backticks(option),
        })
    }
}
