//! The command's arguments and help.

use std::io::Write;

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use datafusion::common::Result;

use super::flags::Takes::{Many, Nothing, One};
use super::flags::{Flag, value};
use super::read_flags::{KAFKA, READING};
use crate::io::write::Format;
use crate::spec::{JoinKind, parse_size};

/// The options of the joins, under their names in SQL but with dashes.
pub(super) const JOIN: &[Flag] = &[
    Flag(
        "within",
        One("LENGTH"),
        "The greatest distance between the times of a pair: 20ms, 1h30m, or a bare number",
    ),
    Flag("lower", One("LENGTH"), "The least tB - tA"),
    Flag("upper", One("LENGTH"), "The greatest tB - tA"),
    Flag("policy", One("POLICY"), "nearest_waiting (default), oldest_waiting or closest_first"),
    Flag("order", One("ORDER"), "time (default), or stream to take each side in its row order"),
    Flag("arrival", One("COLUMN"), "Take rows in the order of this column of both sides"),
    Flag("direction", One("WHERE"), "backward (default), forward or nearest"),
    Flag("strict", Nothing, "Leave out versions at exactly the row's time"),
    Flag("tolerance", One("LENGTH"), "The greatest distance between a row and its version"),
    Flag("valid-to", One("COLUMN"), "The column of B with the time at which a version ends"),
    Flag("deleted", One("COLUMN"), "The column of B that is true for a version that deletes its key"),
    Flag("size", One("LENGTH"), "The length of a window"),
    Flag("offset", One("LENGTH"), "How far the windows are shifted from the epoch"),
    Flag("nulls-equal", Nothing, "Let a NULL key match a NULL key"),
    Flag("how", One("HOW"), "inner (default), left, right, full, semi or anti"),
    Flag("suffixes", Many("A,B"), "Endings for column names that both sides have"),
    Flag("gap", One("NAME"), "Add a column with tB - tA"),
    Flag("status", One("NAME"), "Add a column with each row's status"),
    Flag("idle-timeout", One("LENGTH"), "Stop waiting for a live input that is silent this long"),
    Flag("max-buffer-per-side", One("ROWS"), "The rows that one key may keep waiting on one side"),
];

pub(super) const JOIN_SIDED: &[Flag] = &[
    Flag("key", Many("COLUMN"), "A key column; repeat it for several"),
    Flag("time", Many("COLUMN"), "The time column; or twice, a date column and then a time-of-day column"),
    Flag("time-unit", One("UNIT"), "What a numeric time counts: s, ms, us or ns"),
    Flag("sorted", Nothing, "Promise that the input is in time order, so that it streams"),
    Flag("lateness", One("LENGTH"), "Stream, and count a row further than this behind as late"),
];

const SHAPING: &[Flag] = &[
    Flag("where", Many("SQL"), "Keep only the rows that meet this condition"),
    Flag("key-expr", Many("SQL"), "An expression as a key; it adds no column"),
    Flag("time-expr", One("SQL"), "An expression as the time; it adds no column"),
];

const SIDED_HEADING: &str = "Inputs (each also as --a-NAME and --b-NAME, for one side)";

pub(super) fn command() -> Command {
    Command::new("timejoin")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Join two tables by key and time")
        .after_help("Example:\n  timejoin window data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled --within 15m")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(JoinKind::EVERY.iter().copied().map(join))
        .subcommands([sql(), inspect(), replay()])
        .subcommands(servers())
        .subcommand(Command::new("completions").about("Print a shell's completion script").arg(Arg::new("SHELL").required(true).value_parser(value_parser!(Shell))))
}

fn join(kind: JoinKind) -> Command {
    let flights = "data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled";
    let weather =
        "data/flights/jfk.csv data/flights/weather.csv --key origin --a-time scheduled --b-time observed";
    let (name, about, example) = match kind {
        JoinKind::Window => (
            "window",
            "Pair each row with at most one partner, the nearest within a window",
            format!("{flights} --within 15m"),
        ),
        JoinKind::Interval => {
            ("interval", "Find every pair within the bounds", format!("{flights} --lower -10m --upper 30m"))
        }
        JoinKind::Temporal => (
            "temporal",
            "Give each row of A the version of B that holds at its time (as-of)",
            format!("{weather} --tolerance 1h"),
        ),
        JoinKind::Tumbling => {
            ("tumbling", "Find every pair in the same fixed window", format!("{flights} --size 1h"))
        }
    };
    // Another join's options are taken too, so that the error can say whose they are.
    let own = |flag: &Flag| flag.arg().hide(!kind.takes(&flag.0.replace('-', "_")));
    let input = |side| {
        Arg::new(side)
            .required(true)
            .help("A file, folder, glob, named pipe, - for standard input, s3://… or kafka://HOST:PORT/TOPIC")
    };
    let command = Command::new(name)
        .about(about)
        .after_help(format!("Example:\n  timejoin {name} {example}"))
        .args([input("A"), input("B")])
        .next_help_heading("Join")
        .args(JOIN.iter().map(own))
        .mut_arg("suffixes", |arg| arg.num_args(1..=2))
        .next_help_heading(SIDED_HEADING)
        .args([JOIN_SIDED, SHAPING, READING, KAFKA].concat().into_iter().flat_map(Flag::with_sides));
    running(writing(command))
}

fn sql() -> Command {
    let example = "Example:\n  timejoin sql --table a=data/flights/jfk.csv --table b=data/flights/lga.csv \
                   \"SELECT count(*) FROM window_join(a, b, key => 'dest', time => 'scheduled', within => '15m')\"";
    let command = Command::new("sql")
        .about("Job SQL, with the four joins as functions, ASOF JOIN and FOR SYSTEM_TIME AS OF")
        .after_help(example)
        .arg(
            Arg::new("QUERY")
                .required_unless_present("file")
                .conflicts_with("file")
                .help("One or more statements"),
        )
        .arg(
            Flag("file", One("FILE"), "Read the statements from this file, or - for standard input")
                .arg()
                .short('f'),
        )
        .arg(Flag("table", Many("NAME=PATH"), "Make a file, folder, glob, pipe or topic a table").arg())
        .arg(
            Flag(
                "event-time",
                Many("TABLE=COLUMN"),
                "Declare a table's time: the default of its joins, and its version time",
            )
            .arg(),
        )
        .arg(Flag("lateness", Many("TABLE=LENGTH"), "Declare how far out of order that time may be").arg())
        .next_help_heading("Inputs (each also for one table, as in --skip-lines bank=3 and --no-header=bank)")
        .args([READING, KAFKA].concat().into_iter().map(Flag::for_tables));
    running(writing(command))
}

fn inspect() -> Command {
    Command::new("inspect")
        .about("Show how a file is read: its layout, types, rows and order")
        .after_help("Example:\n  timejoin inspect data/flights/jfk.csv")
        .arg(Arg::new("FILE").required(true).help("A file, folder, glob, or - for standard input"))
        .arg(
            Flag("time", One("COLUMN"), "Report on this column's order, and not on every column of times")
                .arg(),
        )
        .args(READING.iter().copied().map(Flag::arg))
}

fn replay() -> Command {
    Command::new("replay")
        .about("Push a log of events through WindowJoiner, and print one result for each")
        .after_help("Each line reads 'A key t value' or 'B key t value'.\n\nExample:\n  timejoin replay --within 5 data/events.log")
        .arg(Flag("within", One("LENGTH"), "The window, a whole number").arg().required(true).value_parser(window_width))
        .arg(Arg::new("LOG").help("The log; standard input if left out"))
        .arg(Flag("quiet", Nothing, "Leave out the summary").arg().short('q'))
}

fn servers() -> [Command; 2] {
    let server = |name, about, port| {
        Command::new(name)
            .about(about)
            .arg(
                Flag("port", One("PORT"), "The port to listen on")
                    .arg()
                    .default_value(port)
                    .value_parser(value_parser!(u16)),
            )
            .arg(
                Flag("host", One("ADDRESS"), "The address to listen on. Ballista has no authentication")
                    .arg()
                    .default_value("127.0.0.1"),
            )
            .arg(
                Flag("external-host", One("NAME"), "The name under which other machines reach this one")
                    .arg(),
            )
            .arg(threads())
    };
    let executor = server("executor", "Job an executor of a cluster (feature cluster)", "50051")
        .arg(Flag("scheduler", One("df://HOST:PORT"), "The cluster's scheduler").arg().required(true))
        .arg(Flag("work-dir", One("FOLDER"), "Where shuffled and spilled rows are kept").arg())
        .arg(memory_limit());
    [server("scheduler", "Job the scheduler of a cluster (feature cluster)", "50050"), executor]
}

fn writing(command: Command) -> Command {
    command
        .next_help_heading("Output")
        .arg(
            Flag("output", One("FILE"), "Write here, in the format that the extension names")
                .arg()
                .short('o'),
        )
        .arg(
            Flag("format", One("FORMAT"), "The default is a table on a terminal, else CSV")
                .arg()
                .value_parser(Format::NAMES),
        )
        .arg(Flag("force", Nothing, "Let a live run overwrite its output files").arg())
        .arg(Flag("escape-formulas", Nothing, "Put ' before text that a spreadsheet would run").arg())
        .arg(Flag("late", One("FILE"), "Save late and overflowed rows here, whole").arg())
        .arg(Flag("stats", Nothing, "Add the match rate and a histogram of the gaps to the summary").arg())
        .arg(Flag("quiet", Nothing, "Print only warnings and errors").arg().short('q'))
}

fn running(command: Command) -> Command {
    command
        .next_help_heading("Running")
        .args([threads(), memory_limit()])
        .arg(
            Flag("batch-size", One("ROWS"), "Rows in a batch [default: 8192]")
                .arg()
                .value_parser(value_parser!(u32).range(1..=1 << 24)),
        )
        .arg(Flag("cluster", One("df://HOST:PORT"), "Job on this scheduler's cluster").arg())
}

fn threads() -> Arg {
    Flag("threads", One("N"), "Worker threads [default: one for each core]")
        .arg()
        .value_parser(value_parser!(u16).range(1..=1024))
}

fn memory_limit() -> Arg {
    Flag("memory-limit", One("SIZE"), "Spill to disk past this, such as 256M").arg().value_parser(parse_size)
}

fn window_width(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| "give a whole number that is not negative".to_owned())
}

pub(super) fn print_completions(matches: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        value(matches, "SHELL").unwrap_or(Shell::Bash),
        &mut command(),
        "timejoin",
        &mut script,
    );
    Ok(std::io::stdout().write_all(&script)?)
}
