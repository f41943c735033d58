//! The command's arguments and help.
//!
//! The flags of the joins and of reading are made from the library's tables of options, so only those that are the
//! command's own are written out here. Shell completions come from the same declaration.

use std::io::Write;

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use datafusion::common::Result;

use super::flag::{Flag, value};
use super::short_help::{example_of, with_short_help};
use crate::sink::Format;
use crate::source::{KAFKA_OPTIONS, READ_OPTIONS};
use crate::spec::Takes::{Many, Nothing, One};
use crate::spec::{JOIN_KINDS, JOIN_OPTIONS, JoinKind, JoinOption};

/// The command can also put a time together from two columns.
const TIME: Flag = Flag::new(
    "time",
    Many("COLUMN"),
    "The time column. Give it twice for a date column and then a time-of-day column.",
);

const SHAPING: &[Flag] = &[
    Flag::new(
        "where",
        Many("SQL"),
        "Keeps only the rows that meet this condition.",
    ),
    Flag::new(
        "key-expr",
        Many("SQL"),
        "Compares this expression as a key. It adds no column.",
    ),
    Flag::new(
        "time-expr",
        One("SQL"),
        "Takes this expression as the time. It adds no column.",
    ),
];

const END_EXPR: Flag = Flag::new(
    "end-expr",
    One("SQL"),
    "Takes this expression as the end of a range, such as \"start + INTERVAL '8 hours'\". It adds no column.",
);

const HOW_TO_AGGREGATE: &str =
    "Which rows of A are returned: left (the default) for all, or inner for those with a row of B";

const HOLIDAYS: &str = "The dates that lengths in bd skip: a list such as 2026-12-25,2026-12-28, or a file with one on each line";

const FOR_ONE_SIDE: &str = "each also as --a-NAME and --b-NAME, for one side";
const FOR_ONE_TABLE: &str =
    "each also for one table, as in --skip-lines bank=3 and --no-header=bank";

pub(crate) fn command() -> Command {
    Command::new("timejoin")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Join two tables by key and time")
        .after_help(example_of("window", JoinKind::Window.example()))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(JOIN_KINDS.iter().copied().map(join))
        .subcommands([sql(), gaps(), inspect(), replay()])
        .subcommands(servers())
        .subcommand(
            Command::new("completions")
                .about("Print a shell's completion script")
                .arg(
                    Arg::new("SHELL")
                        .required(true)
                        .value_parser(value_parser!(Shell)),
                ),
        )
}

fn join(kind: JoinKind) -> Command {
    let (sided, plain): (Vec<&JoinOption>, Vec<_>) =
        JOIN_OPTIONS.iter().partition(|option| option.is_sided);
    // Another join's options are taken too, so that the error can say whose they are.
    let own = |option: &JoinOption| Flag::of(&option.info).arg().hide(!option.is_for(kind));
    let sided = sided.into_iter().flat_map(|option| {
        let flags = match Flag::of(&option.info) {
            time if time.name == "time" => vec![TIME],
            end if end.name == "end" => vec![end, END_EXPR],
            other => vec![other],
        };
        let args = flags.into_iter().flat_map(Flag::with_sides);
        args.map(move |arg| {
            if option.is_for(kind) {
                arg
            } else {
                arg.hide(true)
            }
        })
    });
    let command = Command::new(&*kind.to_string().leak())
        .about(kind.about().trim_end_matches('.'))
        .args(two_inputs())
        .next_help_heading(heading("Inputs", FOR_ONE_SIDE))
        .args(sided)
        .args(SHAPING.iter().copied().flat_map(Flag::with_sides))
        .next_help_heading("Join")
        .args(plain.into_iter().map(own))
        .mut_arg("how", |how| match kind {
            JoinKind::Aggregate => how.help(HOW_TO_AGGREGATE).long_help(None),
            _ => how,
        })
        .mut_arg("holidays", |arg| arg.help(HOLIDAYS).long_help(None))
        .mut_arg("suffixes", |arg| arg.num_args(1..=2));
    let command = reading(writing(command), FOR_ONE_SIDE, Flag::with_sides);
    with_short_help(resuming(running(command)), kind.example())
}

fn two_inputs() -> [Arg; 2] {
    let help = "A file, folder, glob, named pipe, - for standard input, s3://… or kafka://HOST:PORT/TOPIC.";
    ["A", "B"].map(|side| Arg::new(side).required(true).help(help))
}

/// Clap wants its texts for good.
fn heading(title: &str, forms: &str) -> &'static str {
    format!("{title} ({forms})").leak()
}

/// `forms` says in words what `args` makes of each flag.
fn reading<const N: usize>(command: Command, forms: &str, args: fn(Flag) -> [Arg; N]) -> Command {
    command
        .next_help_heading(heading("Reading files", forms))
        .args(READ_OPTIONS.iter().map(Flag::of).flat_map(args))
        .next_help_heading(heading("Kafka", forms))
        .args(KAFKA_OPTIONS.iter().map(Flag::of).flat_map(args))
}

fn gaps() -> Command {
    let of_join = |name| JoinOption::named(name).map(|option| Flag::of(&option.info));
    let sided = [of_join("key"), Some(TIME), of_join("time_unit")]
        .into_iter()
        .flatten();
    let memory = "Keeps fewer rows, so that they take about this much, such as 256M.";
    let command = Command::new("gaps")
        .about("Draw the gaps between rows of equal keys, and suggest bounds")
        .args(two_inputs())
        .args(of_join("nulls_equal").map(Flag::arg))
        .arg(
            Flag::new(
                "output",
                One("FILE"),
                "Saves the picture in this file, whose name ends in .svg.",
            )
            .arg()
            .short('o'),
        )
        .arg(Flag::new("force", Nothing, "Lets the picture replace an input.").arg())
        .arg(
            Flag::new(
                "quiet",
                Nothing,
                "Leaves out the notes on how the inputs were read.",
            )
            .arg()
            .short('q'),
        )
        .args([threads(), memory_limit().help(memory).long_help(None)])
        .next_help_heading(heading("Inputs", FOR_ONE_SIDE))
        .args(
            sided
                .chain(SHAPING.iter().copied())
                .flat_map(Flag::with_sides),
        );
    let example =
        "data/recipes/till.csv data/recipes/terminal.csv --key shop --time at -o gaps.svg";
    with_short_help(reading(command, FOR_ONE_SIDE, Flag::with_sides), example)
}

fn resuming(command: Command) -> Command {
    let checkpoint = "Keeps the job's state here, so that the next run goes on where this one stops.\nHowever often it is paused or killed, every row is written once.";
    let finish = "Ends the job: no more rows will come, so every row gets its status.";
    command.next_help_heading("Resuming").args([
        Flag::new("checkpoint", One("FOLDER"), checkpoint).arg(),
        Flag::new(
            "checkpoint-every",
            One("DURATION"),
            "How often a running job saves. The default is 10s.",
        )
        .arg()
        .requires("checkpoint"),
        Flag::new("finish", Nothing, finish)
            .arg()
            .requires("checkpoint"),
        Flag::new("follow", Nothing, "Waits for more at the end of the files, as tail -F does. It is for the inputs with --sorted or --lateness.").arg().conflicts_with("finish"),
        Flag::new("accept-gap", Nothing, "Goes on past rows that are gone from an input or an output, and says what is known of them.\nGive it once, after an error has named it.").arg().requires("checkpoint"),
    ])
}

fn sql() -> Command {
    let example = "--table a=data/tiny/a.csv --table b=data/tiny/b.csv \
                   \"FROM window_join(a, b, time => 't', within => 4)\"";
    let command = Command::new("sql")
        .about("Run SQL, with the joins as functions and ASOF JOIN")
        .arg(
            Arg::new("QUERY")
                .required_unless_present("file")
                .conflicts_with("file")
                .help("One or more statements. A name in single quotes, as in FROM 'clicks.csv', is a file."),
        )
        .arg(
            Flag::new(
                "file",
                One("FILE"),
                "Reads the statements from this file, or with - from standard input.",
            )
            .arg()
            .short('f'),
        )
        .arg(
            Flag::new(
                "table",
                Many("NAME=PATH"),
                "Makes a file, folder, glob, pipe or topic a table.",
            )
            .arg(),
        )
        .arg(
            Flag::new(
                "event-time",
                Many("TABLE=COLUMN"),
                "Declares a table's time, which its joins and FOR SYSTEM_TIME AS OF then use.",
            )
            .arg(),
        )
        .arg(
            Flag::new(
                "lateness",
                Many("TABLE=LENGTH"),
                "Declares how far out of order that time may be.",
            )
            .arg());
    let command = reading(writing(command), FOR_ONE_TABLE, |flag| [flag.for_tables()]);
    with_short_help(resuming(running(command)), example)
}

fn inspect() -> Command {
    let command = Command::new("inspect")
        .about("Show how a file is read, or what a checkpoint holds")
        .arg(
            Arg::new("FILE")
                .required(true)
                .help("A file, folder, glob, - for standard input, or a checkpoint's folder."),
        )
        .arg(
            Flag::new(
                "time",
                One("COLUMN"),
                "Reports on this column's order, and not on every column of times.",
            )
            .arg(),
        )
        .args(READ_OPTIONS.iter().map(|option| Flag::of(option).arg()));
    with_short_help(command, "data/flights/jfk.csv")
}

fn replay() -> Command {
    Command::new("replay")
        .about("Push a log of events through WindowJoiner, one by one")
        .after_help("Each line reads 'A key t value' or 'B key t value'.\n\nExample:\n  timejoin replay --within 5 data/events.log")
        .arg(Flag::new("within", One("LENGTH"), "The window, as a whole number.").arg().required(true).value_parser(window_width))
        .arg(Arg::new("LOG").help("The log. The default is standard input."))
        .arg(Flag::new("quiet", Nothing, "Leaves out the summary.").arg().short('q'))
}

fn servers() -> [Command; 2] {
    let server = |name, about, port| {
        Command::new(name)
            .about(about)
            .arg(
                Flag::new("port", One("PORT"), "The port to listen on.")
                    .arg()
                    .default_value(port)
                    .value_parser(value_parser!(u16)),
            )
            .arg(
                Flag::new(
                    "host",
                    One("ADDRESS"),
                    "The address to listen on. Ballista has no authentication.",
                )
                .arg()
                .default_value("127.0.0.1"),
            )
            .arg(
                Flag::new(
                    "external-host",
                    One("NAME"),
                    "The name under which other machines reach this one.",
                )
                .arg(),
            )
            .arg(threads())
    };
    let executor = server(
        "executor",
        "Run an executor of a cluster (feature cluster)",
        "50051",
    )
    .arg(
        Flag::new(
            "scheduler",
            One("df://HOST:PORT"),
            "The cluster's scheduler.",
        )
        .arg()
        .required(true),
    )
    .arg(
        Flag::new(
            "work-dir",
            One("FOLDER"),
            "Where shuffled and spilled rows are kept.",
        )
        .arg(),
    )
    .arg(memory_limit());
    [
        server(
            "scheduler",
            "Run the scheduler of a cluster (feature cluster)",
            "50050",
        ),
        executor,
    ]
}

fn writing(command: Command) -> Command {
    command
        .next_help_heading("Output")
        .arg(
            Flag::new(
                "output",
                One("FILE"),
                "Writes to this file, in the format that its extension names, or to kafka://HOST:PORT/TOPIC.\nWith --checkpoint it can be a folder, such as out/.",
            )
            .arg()
            .short('o'),
        )
        .arg(
            Flag::new(
                "format",
                One("FORMAT"),
                "The output's format. The default is a table on a terminal, and CSV otherwise.\nA topic gets JSON, or avro.",
            )
            .arg()
            .value_parser(Format::NAMES),
        )
        .arg(
            Flag::new(
                "force",
                Nothing,
                "Lets a live run or a new checkpoint overwrite its files, a result replace an input, and COPY add to a folder.",
            )
            .arg(),
        )
        .arg(
            Flag::new(
                "escape-formulas",
                Nothing,
                "Puts ' before all text in CSV and TSV that starts with =, +, - or @. By default only text that a\nspreadsheet would run gets it.",
            )
            .arg(),
        )
        .arg(
            Flag::new("keep-formulas", Nothing, "Writes text as it is, even if a spreadsheet would run it.")
                .arg()
                .conflicts_with("escape-formulas"),
        )
        .arg(
            Flag::new(
                "late",
                One("FILE"),
                "Saves the late and overflowed rows in this file or topic, with all their columns.",
            )
            .arg(),
        )
        .arg(
            Flag::new(
                "stats",
                Nothing,
                "Adds the match rate and a histogram of the gaps to the summary.",
            )
            .arg(),
        )
        .arg(
            Flag::new("quiet", Nothing, "Prints only warnings and errors.")
                .arg()
                .short('q'),
        )
}

fn running(command: Command) -> Command {
    command
        .next_help_heading("Running")
        .args([threads(), memory_limit()])
        .arg(
            Flag::new(
                "metrics",
                One("HOST:PORT"),
                "Serves Prometheus metrics at this address while the run lasts.",
            )
            .arg(),
        )
        .arg(
            Flag::new(
                "batch-size",
                One("ROWS"),
                "The number of rows in a batch. The default is 8192.",
            )
            .arg(),
        )
        .arg(
            Flag::new(
                "cluster",
                One("df://HOST:PORT"),
                "Runs the query on this scheduler's cluster.",
            )
            .arg(),
        )
}

fn threads() -> Arg {
    Flag::new(
        "threads",
        One("N"),
        "The number of worker threads. The default is one for each core.",
    )
    .arg()
}

fn memory_limit() -> Arg {
    Flag::new(
        "memory-limit",
        One("SIZE"),
        "Sorts and waiting rows spill to disk past this size, such as 256M.",
    )
    .arg()
}

#[derive(Debug, thiserror::Error)]
#[error("give a whole number that is not negative")]
struct BadWidth;

fn window_width(text: &str) -> Result<u64, BadWidth> {
    text.parse().or(Err(BadWidth))
}

pub(crate) fn print_completions(matches: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        value(matches, "SHELL").unwrap_or(Shell::Bash),
        &mut command(),
        "timejoin",
        &mut script,
    );
    Ok(std::io::stdout().write_all(&script)?)
}
