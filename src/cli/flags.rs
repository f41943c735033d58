//! Declaring and reading flags, some of which can be given for one side.

use clap::{Arg, ArgAction, ArgMatches};

use crate::spec::Side;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Takes {
    Nothing,
    One(&'static str),
    /// The flag may be repeated.
    Many(&'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Flag(pub &'static str, pub Takes, pub &'static str);

impl Flag {
    pub fn arg(self) -> Arg {
        self.named(self.0)
    }

    /// The flag, and its forms for one side, which the help text sums up instead of listing.
    pub fn with_sides(self) -> [Arg; 3] {
        // The arguments are built once, and clap wants their names for good.
        let [a, b] = Side::BOTH.map(|side| self.named(sided(side, self.0).leak()).hide(true));
        [self.arg(), a, b]
    }

    fn named(self, name: &'static str) -> Arg {
        let arg = Arg::new(name).long(name).help(self.2);
        match self.1 {
            Takes::Nothing => arg.action(ArgAction::SetTrue),
            Takes::One(value) => arg.value_name(value).allow_hyphen_values(matches!(value, "LENGTH" | "SQL")),
            Takes::Many(value) => {
                arg.value_name(value).action(ArgAction::Append).allow_hyphen_values(value == "SQL")
            }
        }
    }
}

pub(super) fn sided(side: Side, flag: &str) -> String {
    side.option(flag).replace('_', "-")
}

/// A flag that the subcommand does not have is simply not given.
pub(super) fn value<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, flag: &str) -> Option<T> {
    matches.try_get_one::<T>(flag).ok().flatten().cloned()
}

pub(super) fn is_set(matches: &ArgMatches, flag: &str) -> bool {
    value(matches, flag) == Some(true)
}

pub(super) fn texts<'a>(matches: &'a ArgMatches, flag: &str) -> Vec<&'a str> {
    matches.try_get_many::<String>(flag).ok().flatten().into_iter().flatten().map(String::as_str).collect()
}

pub(super) fn text<'a>(matches: &'a ArgMatches, flag: &str) -> Option<&'a str> {
    texts(matches, flag).pop()
}

/// The flags as they apply to one side, or to an input that has none.
#[derive(Clone, Copy)]
pub(super) struct ForSide<'a>(pub &'a ArgMatches, pub Option<Side>);

impl<'a> ForSide<'a> {
    pub fn texts(self, flag: &str) -> Vec<&'a str> {
        let own = self.1.map(|side| texts(self.0, &sided(side, flag))).filter(|own| !own.is_empty());
        own.unwrap_or_else(|| texts(self.0, flag))
    }

    pub fn text(self, flag: &str) -> Option<&'a str> {
        self.texts(flag).pop()
    }

    pub fn is_set(self, flag: &str) -> bool {
        is_set(self.0, flag) || self.1.is_some_and(|side| is_set(self.0, &sided(side, flag)))
    }
}
