//! Everything that the flags name to read or to write, for the check that no output harms an input.

use clap::ArgMatches;

use super::flags::{is_set, sided, text, texts};
use crate::job::checkpoint::kept_output::Target;
use crate::sink::format::style::Format;
use crate::source::OutputPlace;
use crate::spec::Side;

/// The values of a flag for reading in all its forms, each once, and without the name of a table before it.
pub(super) fn for_any_input<'a>(matches: &'a ArgMatches, flag: &str) -> Vec<&'a str> {
    let tables = texts(matches, "table");
    let without_table = |given: &'a str| match given.split_once('=') {
        Some((name, value))
            if tables
                .iter()
                .any(|table| table.split_once('=').is_some_and(|(own, _)| own == name)) =>
        {
            value
        }
        _ => given,
    };
    let flags = [flag.to_owned(), sided(Side::A, flag), sided(Side::B, flag)];
    let mut values: Vec<_> = flags
        .iter()
        .flat_map(|flag| texts(matches, flag))
        .map(without_table)
        .collect();
    values.sort_unstable();
    values.dedup();
    values
}

pub(super) fn inputs(matches: &ArgMatches) -> Vec<&str> {
    let flags = ["A", "B", "FILE", "table", "file", "kafka-config-file"];
    flags
        .into_iter()
        .flat_map(|flag| for_any_input(matches, flag))
        .collect()
}

pub(super) fn outputs(matches: &ArgMatches, format: Format) -> Vec<OutputPlace> {
    let checkpoint = text(matches, "checkpoint");
    let output = |flag: &str, location: &str, format: Format| match checkpoint {
        Some(_) if Target::is_folder(location) => {
            OutputPlace::new(flag, location).gaining(format!("part-00000001.{}", format.name()))
        }
        Some(_) => OutputPlace::new(flag, location),
        None => OutputPlace::new(flag, location).replacing_an_input(is_set(matches, "force")),
    };
    let main = text(matches, "output").filter(|path| *path != "-");
    [main.map_or_else(OutputPlace::standard_output, |path| {
        output("-o", path, format)
    })]
    .into_iter()
    .chain(text(matches, "late").map(|path| output("--late", path, Format::Parquet)))
    .chain(
        for_any_input(matches, "bad-rows")
            .into_iter()
            .map(|path| OutputPlace::new("--bad-rows", path)),
    )
    .chain(checkpoint.map(|folder| {
        OutputPlace::new("--checkpoint", folder).gaining("checkpoint.json".to_owned())
    }))
    .collect()
}

/// The names of all those, as they were typed.
pub(super) fn names_in(matches: &ArgMatches) -> Vec<String> {
    let written = ["output", "late", "bad-rows", "checkpoint"]
        .into_iter()
        .flat_map(|flag| for_any_input(matches, flag));
    inputs(matches)
        .into_iter()
        .chain(written)
        .map(str::to_owned)
        .collect()
}
