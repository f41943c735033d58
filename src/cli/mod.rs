//! The `timejoin` command: flags in, a job out, and what the job has to say on standard error.
//!
//! It holds no logic that a caller in Rust or Python would want. `flags` declares the arguments and fills in a
//! `Job`, and `report` puts progress, summaries and errors into words.

mod allocator;
mod flags;
mod replay;
mod report;
mod servers;
mod signals;
mod tuning;

use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use clap::ArgMatches;
use datafusion::common::Result;

use crate::exec::Interrupt;
use crate::job::{JobInput, Limits, inspect};
use crate::sink::is_closed_pipe;
use crate::source::ReadOptions;
use crate::spec::{JOIN_KINDS, JoinKind, with_options};
pub use allocator::Allocator;
use flags::flag::{FlagsFor, files_named, is_set, text};
use flags::{arguments, job};
use report::console::Console;
use report::failure::{FAILED, status_and_message};
use report::spelling::{Spelling, as_flag};
use report::stderr::note;
use signals::INTERRUPTED;

const SUCCEEDED: u8 = 0;
/// Enough for the deepest SQL that is allowed. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;
/// Under a memory limit, so many more threads than workers may wait for the disk.
const SPARE_BLOCKING_THREADS: usize = 4;

/// Runs the command, and returns its exit status. `words` starts with the program's name.
///
/// It takes over the process, which must have no other thread yet: it handles the signals and the panics, and exits on
/// a mistake in the flags.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    #[cfg(target_os = "linux")]
    tuning::wake_without_preempting();
    let mut command = arguments::command();
    let parsed = command.try_get_matches_from_mut(words);
    let Some((name, matches)) = parsed
        .unwrap_or_else(|error| error.exit())
        .remove_subcommand()
    else {
        return SUCCEEDED;
    };
    // A mistake in them is reported when the job is made.
    let limits = Limits::named(&FlagsFor::all(&matches)).unwrap_or_default();
    tuning::return_memory_soon();
    #[cfg(target_os = "linux")]
    if limits.memory_limit.is_some() {
        tuning::use_no_huge_pages();
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if limits.memory_limit.is_none() {
        allocator::pack_columns();
    }
    let subcommand = command.find_subcommand(&name).unwrap_or(&command);
    let spelling = Spelling::of(subcommand, files_named(&matches));

    std::panic::set_hook(Box::new(report_panic));
    let own_spelling = spelling.clone();
    let work = move || dispatch(&name, &matches, &limits, own_spelling);
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work);
    match worker.map_or_else(|error| Ok(Err(error.into())), std::thread::JoinHandle::join) {
        Ok(Ok(())) => SUCCEEDED,
        Ok(Err(error)) if is_closed_pipe(&error) => SUCCEEDED,
        Ok(Err(error)) if Interrupt::caused(&error) => INTERRUPTED,
        Ok(Err(error)) => {
            let (status, message) = status_and_message(&error, &spelling);
            note(&format!("error: {message}"));
            status
        }
        Err(_) => FAILED,
    }
}

/// A decoder may panic on a damaged file. That is a failed run, and is reported as one.
fn report_panic(panic: &std::panic::PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or("no message");
    let place = panic.location().map(|place| {
        let file = place.file().rsplit(['/', '\\']).next().unwrap_or_default();
        format!(" in {file}:{}", place.line())
    });
    let place = place.unwrap_or_default();
    note(&format!(
        "error: internal failure{place}, perhaps from a damaged input: {message}"
    ));
}

fn dispatch(name: &str, matches: &ArgMatches, limits: &Limits, spelling: Spelling) -> Result<()> {
    match name {
        "replay" => return replay::replay(matches),
        "completions" => return arguments::print_completions(matches),
        _ => {}
    }
    let threads = limits.usable_threads();
    let is_server = ["scheduler", "executor"].contains(&name);
    let mut runtime = match threads {
        1 if !is_server => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    // Partitions that spill would start hundreds, and the allocator keeps memory for each.
    if !is_server && limits.memory_limit.is_some() {
        runtime.max_blocking_threads(threads + SPARE_BLOCKING_THREADS);
    }
    let runtime = runtime
        .worker_threads(threads)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        if is_server {
            return servers::serve(name, matches).await;
        }
        let console = Arc::new(Console::new(spelling, is_set(matches, "quiet")));
        let ran = run(name, matches, &console).await;
        console.progress.hide();
        ran
    });
    // Tasks that are stopped here delete their spill files.
    runtime.shutdown_timeout(Duration::from_secs(2));
    result
}

async fn run(name: &str, matches: &ArgMatches, console: &Arc<Console>) -> Result<()> {
    if name == "inspect" {
        let options = ReadOptions::named(&FlagsFor::all(matches))?;
        let input = JobInput::new(text(matches, "FILE").unwrap_or_default(), options);
        let (time, observer) = (text(matches, "time"), Arc::clone(console));
        let report = inspect(input, time, as_flag, observer, &signals::listen()?).await?;
        console.progress.hide();
        return Ok(std::io::stdout().write_all(report.as_bytes())?);
    }
    if name == "gaps" {
        let job = job::job_of(matches, Some(JoinKind::Window))?;
        let report = job
            .gaps(Arc::clone(console) as _, &signals::listen()?)
            .await?;
        console.progress.hide();
        let text = with_options(&report.to_string(), as_flag);
        return Ok(std::io::stdout().write_all(text.as_bytes())?);
    }
    let kind = JOIN_KINDS.iter().find(|kind| kind.to_string() == name);
    let job = job::job_of(matches, kind.copied())?;
    job.run_for(Arc::clone(console) as _, &signals::listen()?)
        .await
        .map(drop)
}
