//! The loop over a run's epochs.
//!
//! The first plan must stand before any output is touched. A later one is tried with all the types that the inputs have
//! asked for. If the query cannot take them, as when it sums a column that would become text, the change is refused,
//! and the rows that need it are bad rows.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;
use datafusion::prelude::DataFrame;

use super::epoch::{Epoch, NoJob, Resumable};
use super::inputs::Inputs;
use super::outputs::Outputs;
use crate::error::{find, lock};
use crate::exec::{Interrupt, JoinCounts, SnapshotKind};
use crate::job::checkpoint::meaning::Meaning;
use crate::job::checkpoint::store::Store;
use crate::job::observer::Level;
use crate::job::run::Run;
use crate::job::summary::{JobSummary, JoinSummary};
use crate::source::{ReadError, TypeChange};

/// How often a run that follows its inputs looks for their first rows.
const RETRY_EVERY: Duration = Duration::from_millis(250);
/// Of more changes than this, none is tried by itself.
const MOST_TRIED_ALONE: usize = 32;

/// Whether a run has an input whose types could widen, and outputs that could take that.
pub(crate) fn can_widen(run: &Run<'_>) -> bool {
    let (job, late) = (run.job, run.late.as_ref());
    let outputs_can = (run.format.is_text() || run.target().is_topic())
        && late.is_none_or(|late| late.format.is_text());
    let has_live_input = job.inputs().iter().any(|input| input.can_be_live());
    job.resuming.files_grow() || (outputs_can && has_live_input && job.resources.cluster.is_none())
}

/// Runs a query to its end, or to its next pause. One that is no job runs as a plain query, unless it must be resumed.
/// Returns the counts of its time join, if that has run over files, once and to its end.
pub(crate) async fn run_resumable(
    run: &Run<'_>,
    query: &impl Resumable,
    meaning: Meaning,
) -> Result<Option<JoinCounts>> {
    let store = Arc::new(Store::open(run.job, meaning, &run.kafka)?);
    let ran = Box::pin(run_from(run, query, &store)).await;
    store.unlock();
    ran
}

async fn run_from(
    run: &Run<'_>,
    query: &impl Resumable,
    store: &Arc<Store>,
) -> Result<Option<JoinCounts>> {
    let resuming = &run.job.resuming;
    if let Some(counts) = store
        .of_last(|last| last.is_finished.then(|| last.counts()))
        .flatten()
    {
        store.complete_last_save(run.job)?;
        let folder = resuming.checkpoint.as_deref().unwrap_or_default();
        run.observer.tell(
            Level::Outcome,
            &format!("the job in {folder} is finished, so nothing is read or written"),
        );
        *lock(&run.outcome) = JobSummary {
            counts,
            is_finished: true,
        };
        return Ok(None);
    }
    let mut inputs = Inputs::new(store, can_widen(run))?;
    if inputs.can_widen {
        match first_epoch(run, query, &inputs, store).await {
            Ok(Some(epoch)) => {
                return Box::pin(run_epochs(epoch, query, &inputs, store))
                    .await
                    .map(|()| None);
            }
            Ok(None) => return Ok(None),
            Err(error) if resuming.files_grow() || find::<NoJob>(&error).is_none() => {
                return Err(error);
            }
            Err(_) => inputs.can_widen = false,
        }
    }
    let planned = Box::pin(query.plan(run, &inputs, store)).await?;
    let query = DataFrame::new(run.ctx.state(), planned.query);
    Ok(Box::pin(run.write(query, run.target())).await?.counts)
}

/// `None` if the job cannot begin yet.
async fn first_epoch<'a>(
    run: &Run<'a>,
    query: &impl Resumable,
    inputs: &Inputs,
    store: &Store,
) -> Result<Option<Epoch<'a>>> {
    loop {
        let error = match Box::pin(Epoch::plan(run, query, inputs, store)).await {
            Ok(epoch) => return Ok(Some(epoch)),
            Err(error) => error,
        };
        let Some(early @ ReadError::TooEarly(_)) = find(&error) else {
            return Err(error);
        };
        if !run.job.resuming.follows {
            run.observer
                .tell(Level::Outcome, &format!("the job has not begun: {early}"));
            return Ok(None);
        }
        run.observer
            .tell(Level::Note, &format!("the job waits to begin: {early}"));
        if tokio::time::timeout(RETRY_EVERY, run.interrupt.raised())
            .await
            .is_ok()
        {
            return Ok(None);
        }
    }
}

async fn run_epochs(
    mut epoch: Epoch<'_>,
    query: &impl Resumable,
    inputs: &Inputs,
    store: &Arc<Store>,
) -> Result<()> {
    let (run, mut rows) = (epoch.run.clone(), 0);
    let mut outputs = Outputs::open(&epoch, store).await?;
    let (ran, summary) = loop {
        let is_migrating = store.flags_to_migrate().is_some();
        let ended = epoch.execute(store, outputs.sinks(), &mut rows).await;
        let mut summary = JoinSummary::of(epoch.join()?);
        let is_replanned = matches!(ended, Ok(Some(SnapshotKind::Replan)));
        let counts = store.of_last(|last| match store.is_saved || is_replanned {
            true => last.counts(),
            false => last.counts_with(summary.counts),
        });
        summary = summary.of_all_runs(counts.unwrap_or_default());
        if !is_replanned {
            break (ended.map(drop), summary);
        }
        inputs.move_on(store, is_migrating)?;
        match next_epoch(&run, query, inputs, store).await {
            Ok(next) => epoch = next,
            Err(error) => break (Err(error), summary),
        }
        if let Err(error) = outputs.change_columns(&epoch, store).await {
            break (Err(error), summary);
        }
    };
    if !store.is_saved {
        return run
            .end_plain(ran, outputs.sink, true, true, || {
                run.report(vec![summary], Some(rows))
            })
            .await;
    }
    // Between two epochs, all that was read is saved.
    ran.or_else(|error| {
        if Interrupt::caused(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })?;
    lock(&run.outcome).is_finished = store.of_last(|last| last.is_finished) == Some(true);
    run.report(vec![summary], None);
    Ok(())
}

async fn next_epoch<'a>(
    run: &Run<'a>,
    query: &impl Resumable,
    inputs: &Inputs,
    store: &Store,
) -> Result<Epoch<'a>> {
    let changes = inputs.changes();
    let error = match Box::pin(Epoch::plan(run, query, inputs, store)).await {
        Ok(epoch) => {
            changes
                .iter()
                .filter_map(|change| in_words(inputs, change))
                .for_each(|note| run.observer.tell(Level::Note, &note));
            return Ok(epoch);
        }
        Err(error) => error,
    };
    let alone = changes
        .chunks(1)
        .filter(|_| (2..=MOST_TRIED_ALONE).contains(&changes.len()));
    for refused in alone
        .chain([&changes[..]])
        .filter(|refused| !refused.is_empty() && !Interrupt::caused(&error))
    {
        inputs.set_refused(refused, true);
        if let Ok(epoch) = Box::pin(Epoch::plan(run, query, inputs, store)).await {
            let columns = Vec::from_iter(refused.iter().map(|(_, change)| match &change.to {
                Some(to) => format!("'{}' cannot become {to}", change.column),
                None => format!("the new '{}' is left out", change.column),
            }));
            let warning = format!(
                "{}, or the query would fail: {}",
                columns.join(", and "),
                error.find_root().message()
            );
            run.observer.tell(Level::Warning, &warning);
            return Ok(epoch);
        }
        inputs.set_refused(refused, false);
    }
    Err(error)
}

fn in_words(inputs: &Inputs, (table, change): &(String, TypeChange)) -> Option<String> {
    let (input, _) = inputs.opened(table).ok()?;
    let (name, column) = (crate::source::name_of(&input.location), &change.column);
    Some(match &change.to {
        Some(to) => format!("{name}: column '{column}' now holds {to}"),
        None => format!("{name}: column '{column}' is new"),
    })
}
