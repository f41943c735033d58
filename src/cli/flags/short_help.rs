//! What `-h` shows: the few flags that most runs need, each in a few words, on one screen.
//!
//! `--help` has every flag with its whole text. A flag that is not listed here appears only there, so a new one needs
//! no entry.

use clap::{Arg, ArgAction, Command};

/// For any command that has the flag.
const USUAL: &[(&str, &str)] = &[
    (
        "A",
        "A file, folder or glob, - for standard input, s3://… or kafka://…",
    ),
    ("B", "The same for the other input"),
    ("key", "What must be equal; repeat it for several columns"),
    ("time", "The time column"),
    ("sorted", "The input is in time order, so it streams"),
    (
        "within",
        "How far apart two times may be, such as 5s or 1h30m",
    ),
    ("lower", "Or the least tB - tA, such as -10s,"),
    ("upper", "and the greatest"),
    (
        "policy",
        "nearest_waiting, oldest_waiting, closest_first, optimal",
    ),
    ("direction", "backward (the default), forward or nearest"),
    ("tolerance", "How far off a version may be, such as 1h"),
    ("size", "The length of each window, such as 1h or 1mo"),
    ("end", "The column at which a row ends, if it is a range"),
    ("aggregates", "Such as 'count(*) AS n, avg(price) AS mean'"),
    (
        "how",
        "inner (the default), left, right, full, semi or anti",
    ),
    (
        "output",
        "Write here, in the format that the extension names",
    ),
    ("quiet", "Print only warnings and errors"),
];

/// By command: its own words, or with `None` a usual flag that it leaves out.
const OWN: &[(&str, &str, Option<&str>)] = &[
    (
        "aggregate",
        "how",
        Some("left (the default) for all rows of A, or inner"),
    ),
    ("aggregate", "end", None),
    (
        "sql",
        "QUERY",
        Some("One or more statements; FROM 'clicks.csv' reads a file"),
    ),
    ("sql", "file", Some("Read the statements from this file")),
    (
        "sql",
        "table",
        Some("Give a file, folder, glob or topic a name"),
    ),
    ("gaps", "output", Some("Save the picture in this .svg file")),
    ("gaps", "quiet", None),
    (
        "inspect",
        "FILE",
        Some("A file, folder or glob, or a checkpoint's folder"),
    ),
    (
        "inspect",
        "time",
        Some("Report on the order of this column alone"),
    ),
    (
        "inspect",
        "delimiter",
        Some("The character between cells, or tab or space"),
    ),
    (
        "inspect",
        "schema",
        Some("Types for some columns, as in 'id TEXT'"),
    ),
    (
        "inspect",
        "time-format",
        Some("day-first, month-first or a pattern"),
    ),
];

/// The command with a short `-h`. Both kinds of help end in the example, which is the command's arguments.
pub(super) fn with_short_help(command: Command, example: &str) -> Command {
    let name = command.get_name().to_owned();
    let shorten = |arg: Arg| {
        let id = arg.get_id().as_str();
        let own = OWN.iter().find(|(of, flag, _)| *of == name && *flag == id);
        let usual = USUAL.iter().find(|(flag, _)| *flag == id);
        let whole = arg.get_long_help().or(arg.get_help()).cloned();
        match own.map_or(usual.map(|usual| usual.1), |own| own.2) {
            Some(words) => arg.help(words).long_help(whole.unwrap_or_default()),
            None => arg.hide_short_help(true),
        }
    };
    let example = example_of(&name, example);
    let help = Arg::new("help")
        .short('h')
        .long("help")
        .action(ArgAction::Help)
        .hide_short_help(true);
    command
        .mut_args(shorten)
        .disable_help_flag(true)
        .arg(
            help.help("Prints this help, or with -h its essentials.")
                .help_heading("Help"),
        )
        .after_help(format!(
            "`timejoin {name} --help` has all flags, and says more about each.\n\n{example}"
        ))
        .after_long_help(example)
}

/// The last section of a help text.
pub(super) fn example_of(command: &str, arguments: &str) -> String {
    let line = format!("timejoin {command} {arguments}");
    format!("Example:\n{}", wrapped(&line))
}

/// A command line in indented lines that fit a narrow terminal. It breaks only where a shell allows it.
fn wrapped(line: &str) -> String {
    const MOST_COLUMNS: usize = 77;
    let (mut text, mut start) = (" ".to_owned(), 0);
    let mut words = line.split(' ').peekable();
    while let Some(word) = words.next() {
        // A flag stays with its value, and quoted text stays whole.
        let mut piece = word.to_owned();
        while let Some(next) = words.next_if(|next| {
            ['\'', '"']
                .iter()
                .any(|quote| piece.matches(*quote).count() % 2 == 1)
                || (piece.starts_with("--") && !piece.contains(' ') && !next.starts_with("--"))
        }) {
            piece = format!("{piece} {next}");
        }
        if text.len() - start + piece.len() >= MOST_COLUMNS {
            text += " \\\n";
            start = text.len();
            text += "   ";
        }
        text = format!("{text} {piece}");
    }
    text
}
