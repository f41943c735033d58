//! The `timejoin` command: arguments, progress and the summary. It holds no join logic.

mod arguments;
mod checkpoint_options;
mod checkpoint_report;
mod execution;
mod first_edition;
mod flags;
mod guesses;
mod inputs;
mod inspect;
mod interrupt;
mod job;
mod join;
mod late;
mod opening;
mod output;
mod places;
mod progress;
mod query;
mod read_flags;
mod replay;
mod report;
mod results;
mod resumed;
mod session;
mod shaping;
mod spelling;
mod stall;
mod stderr;
mod summary;
mod tables;
#[cfg(feature = "kafka")]
mod topic_output;
mod uses;

use std::process::ExitCode;

use clap::ArgMatches;
use datafusion::common::{DataFusionError, Result};

use crate::error::{OverLimit, find};
use crate::sink::destination::is_closed_pipe;
use crate::spec::JOIN_KINDS;
use interrupt::Interrupt;
use job::Job;
use spelling::Spelling;
use stderr::note;

const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
/// Enough for the deepest SQL that is allowed. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;
/// Under a memory limit, so many more threads than workers may wait for the disk.
const SPARE_BLOCKING_THREADS: usize = 4;

/// Runs the command on the process's arguments. Under a memory limit it first calls `keep_little_memory`,
/// before it starts any thread.
pub fn main(keep_little_memory: fn()) -> ExitCode {
    let mut command = arguments::command();
    let matches = command.get_matches_mut();
    let memory_limit = matches
        .subcommand()
        .and_then(|(_, own)| flags::value::<usize>(own, "memory-limit"));
    if memory_limit.is_some() {
        keep_little_memory();
    }
    let subcommand = matches
        .subcommand_name()
        .and_then(|name| command.find_subcommand(name));
    let spelling = Spelling::of(
        subcommand.unwrap_or(&command),
        places::names_in(matches.subcommand().map_or(&matches, |(_, own)| own)),
    );

    // A decoder may panic on a damaged file. That is a failed run, and is reported as one.
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        let place = panic.location().map(|place| {
            format!(
                " in {}:{}",
                place.file().rsplit(['/', '\\']).next().unwrap_or_default(),
                place.line()
            )
        });
        note(&format!(
            "error: internal failure{}, perhaps from a damaged input: {message}",
            place.unwrap_or_default()
        ));
    }));
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || dispatch(&matches));
    match worker.map_or_else(|error| Ok(Err(error.into())), std::thread::JoinHandle::join) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) if Interrupt::caused(&error) => interrupt::EXIT_STATUS.into(),
        Ok(Err(error)) => {
            let (status, message) = explain(&error);
            let place = query::statement_of(&error)
                .map(|place| format!("{place}: "))
                .unwrap_or_default();
            note(&format!("error: {place}{}", spelling.respell(&message)));
            status.into()
        }
        Err(_) => FAILED.into(),
    }
}

fn dispatch(matches: &ArgMatches) -> Result<()> {
    let Some((name, matches)) = matches.subcommand() else {
        return Ok(());
    };
    match name {
        "replay" => return replay::run(matches),
        "completions" => return arguments::print_completions(matches),
        _ => {}
    }
    let threads = session::threads(matches);
    let is_server = ["scheduler", "executor"].contains(&name);
    let mut runtime = if threads == 1 && !is_server {
        tokio::runtime::Builder::new_current_thread()
    } else {
        tokio::runtime::Builder::new_multi_thread()
    };
    // Partitions that spill would start hundreds, and the allocator keeps memory for each.
    if !is_server && flags::value::<usize>(matches, "memory-limit").is_some() {
        runtime.max_blocking_threads(threads + SPARE_BLOCKING_THREADS);
    }
    let runtime = runtime
        .worker_threads(threads)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        if is_server {
            return serve(name, matches).await;
        }
        let job = Job::new(matches).await?;
        let result = match JOIN_KINDS.iter().find(|kind| kind.to_string() == name) {
            Some(kind) => join::run(*kind, &job).await,
            None if name == "sql" => query::run(&job).await,
            None => inspect::run(&job).await,
        };
        result.inspect_err(|error| report::report_causes(&job, error))
    });
    // Tasks that are stopped here delete their spill files.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    result
}

#[cfg(feature = "cluster")]
async fn serve(name: &str, matches: &ArgMatches) -> Result<()> {
    use crate::cluster::servers::{Listen, executor, scheduler};
    let text = |flag| flags::text(matches, flag).map(str::to_owned);
    let port = matches.get_one("port").copied().unwrap_or_default();
    let listen = Listen {
        host: text("host").unwrap_or_default(),
        port,
        external_host: text("external-host"),
    };
    note(&format!("{name} starting on {}:{port}", listen.host));
    match text("scheduler") {
        Some(url) => {
            executor(
                listen,
                &url,
                session::threads(matches),
                flags::value(matches, "memory-limit"),
                text("work-dir"),
            )
            .await
        }
        None => scheduler(listen).await,
    }
}

#[cfg(not(feature = "cluster"))]
async fn serve(_: &str, _: &ArgMatches) -> Result<()> {
    session::no_cluster()
}

fn explain(error: &DataFusionError) -> (u8, String) {
    use DataFusionError::*;
    match error.find_root() {
        SQL(error, _) => (BAD_USAGE, error.to_string()),
        #[cfg(feature = "cluster")]
        Plan(message) if find::<crate::cluster::NotParquet>(error).is_some() => {
            let advice = "which timejoin sql --table t=FILE can run";
            (BAD_USAGE, format!("{message}, {advice}"))
        }
        root @ (Plan(_) | SchemaError(..) | NotImplemented(_) | Configuration(_)) => {
            (BAD_USAGE, root.message().into_owned())
        }
        ResourcesExhausted(message) if find::<OverLimit>(error).is_none() => {
            (FAILED, format!("{message}; raise --memory-limit"))
        }
        root @ (Execution(_) | ResourcesExhausted(_)) => (FAILED, root.message().into_owned()),
        root if query::statement_of(error).is_some() => (FAILED, root.strip_backtrace()),
        _ => (FAILED, error.strip_backtrace()),
    }
}
