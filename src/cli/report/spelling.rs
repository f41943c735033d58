//! The library names options as SQL and Python do. The command spells them as flags.
//!
//! A message says `` `skip_lines` ``, and the user reads `--skip-lines`. Only names that the running subcommand has a
//! flag for are respelled, and the names of the user's files are left as they are.

use std::collections::HashSet;

use clap::{Arg, Command};

use crate::spec::{JoinOption, in_backticks, with_options};

pub(crate) fn dashed(option: &str) -> String {
    option.replace('_', "-")
}

pub(crate) fn as_flag(option: &str) -> String {
    match option {
        "header=false" => "--no-header".to_owned(),
        "header=true" => "--header".to_owned(),
        "output" => "-o".to_owned(),
        _ => format!("--{}", dashed(option).replace('=', " ")),
    }
}

/// The flags that a subcommand has for the library's options.
#[derive(Clone)]
pub(crate) struct Spelling {
    flags: HashSet<String>,
    /// Those of the run's files that hold a mark which a message uses for options, or for quoting.
    names: Vec<String>,
}

impl Spelling {
    pub fn of(subcommand: &Command, mut names: Vec<String>) -> Self {
        // In `sql`, the options of a join are the arguments of a function.
        let is_argument =
            |flag: &str| subcommand.get_name() == "sql" && JoinOption::named(flag).is_some();
        let flags = subcommand
            .get_arguments()
            .filter_map(Arg::get_long)
            .filter(|flag| !is_argument(flag));
        names.retain(|name| name.contains(['`', '\'']));
        Self {
            flags: flags.map(str::to_owned).collect(),
            names,
        }
    }

    pub fn respell(&self, message: &str) -> String {
        // No argument of a command holds a zero byte, so that can stand in for a name meanwhile.
        let stand_ins = || {
            self.names
                .iter()
                .enumerate()
                .map(|(place, name)| (name, format!("\0{place}\0")))
        };
        let message = stand_ins().fold(message.to_owned(), |message, (name, stand_in)| {
            message.replace(name, &stand_in)
        });
        let message = with_options(&message, |option| {
            match self
                .flags
                .contains(&dashed(option.split('=').next().unwrap_or(option)))
            {
                true => as_flag(option),
                false => in_backticks(option),
            }
        });
        stand_ins().fold(message, |message, (name, stand_in)| {
            message.replace(&stand_in, name)
        })
    }
}
