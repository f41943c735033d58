//! What the commands that run a query share: the session, and the way from a plan to the output.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use clap::ArgMatches;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_err};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use futures::StreamExt;

use super::flags::{is_set, text, value};
use super::interrupt::Interrupt;
use super::late::LateFile;
use super::progress::Progress;
use super::{note, summary};
use crate::exec::{GapHistogram, JoinCounts, TimeJoinExec};
use crate::io::write::{Destination, Format, Style, Writer};
use crate::io::{Opened, ReadOptions, StoresOnDemand};
use crate::plan::TimeJoinConfig;
use crate::session::Setup;

pub(super) fn threads(matches: &ArgMatches) -> usize {
    value::<u16>(matches, "threads")
        .map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
}

#[cfg(not(feature = "cluster"))]
pub(super) fn no_cluster() -> DataFusionError {
    DataFusionError::Plan("this build cannot use a cluster: build it with --features cluster".into())
}

pub(super) struct Run<'a> {
    pub matches: &'a ArgMatches,
    pub ctx: SessionContext,
    pub format: Format,
    pub interrupt: Interrupt,
    progress: Progress,
    late: Option<LateFile>,
    /// The inputs' locations, each with its count of messages set aside.
    inputs: Mutex<Vec<(String, Option<Arc<AtomicUsize>>)>>,
}

impl<'a> Run<'a> {
    pub async fn new(matches: &'a ArgMatches) -> Result<Self> {
        let output = text(matches, "output").filter(|path| *path != "-");
        let format = match (text(matches, "format").and_then(Format::named), output) {
            (Some(format), _) => format,
            (None, Some(path)) => Format::of_path(path)?,
            (None, None) if std::io::stdout().is_terminal() => Format::Table,
            (None, None) => Format::Csv,
        };
        if output.is_none()
            && matches!(format, Format::Parquet | Format::Arrow)
            && std::io::stdout().is_terminal()
        {
            return plan_err!("this format is not for a terminal: give -o FILE");
        }
        if output.is_some() && output == text(matches, "late") {
            return plan_err!("--late and -o name the same file");
        }
        let late = text(matches, "late").map(LateFile::new).transpose()?;
        let ctx = session(matches, late.clone()).await?;
        let progress = Progress::start(is_set(matches, "quiet"));
        Ok(Self {
            matches,
            ctx,
            format,
            interrupt: Interrupt::listen()?,
            progress,
            late,
            inputs: Mutex::default(),
        })
    }

    pub async fn open(&self, location: &str, options: &ReadOptions) -> Result<Opened> {
        let opened =
            self.interrupt.unless_signalled(Opened::new(&self.ctx.state(), location, options)).await?;
        self.inputs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((location.to_owned(), opened.skipped.clone()));
        Ok(opened)
    }

    /// Runs the query, writes its rows to `output` or standard output, and prints the summary.
    /// Returns the counts of its time join, if it has one that ran to its end here.
    pub async fn write(&self, query: DataFrame, output: Option<&str>) -> Result<Option<JoinCounts>> {
        let plan = self.interrupt.unless_signalled(query.create_physical_plan()).await?;
        let (live, runtime) = (plan.boundedness().is_unbounded(), self.ctx.runtime_env());
        let style = Style {
            format: self.format,
            escape_formulas: is_set(self.matches, "escape-formulas"),
            live,
            threads: threads(self.matches),
        };
        let open = |path: &str| Destination::open(path, live, is_set(self.matches, "force"), &runtime);
        let join = TimeJoinExec::find(&plan);
        if let Some(join) = join.filter(|_| is_set(self.matches, "stats")) {
            join.watch.lock().gaps = Some(GapHistogram::new(&join.typed.scale));
        }
        let destination =
            output.filter(|path| *path != "-").map_or_else(|| Ok(Destination::standard_output()), open)?;
        if let Some(late) = &self.late {
            late.start(&plan, style, open)?;
        }
        let mut writer = Writer::new(destination, &plan.schema(), style)?;
        let watching = self.progress.watch(&plan);
        let copied = self.interrupt.unless_signalled(self.copy(&plan, &mut writer, output.is_none())).await;
        drop(watching);
        let (rows, ended) = (writer.rows, copied.is_ok());
        // What a live run has written stays, in a whole file, however the run ends.
        if ended || live {
            let late = async { if let Some(late) = &self.late { late.finish().await } else { Ok(()) } };
            let finished = late.await.and(writer.finish().await);
            if !copied.as_ref().is_err_and(|error| !Interrupt::caused(error)) {
                finished?;
            }
        }
        match copied {
            Err(error) if !(live && Interrupt::caused(&error)) => return Err(self.with_inputs_named(error)),
            _ => self.report(&plan, rows),
        }
        Ok(join.filter(|_| ended && !live).map(TimeJoinExec::counts))
    }

    /// Takes the progress line away, before other text is printed.
    pub fn hide_progress(&self) {
        self.progress.hide();
    }

    /// The query runs apart from the writer, so that the two overlap. It gets a thread, and not a task:
    /// a worker keeps a task that it wakes to itself, so an input would wait until the join paused.
    async fn copy(&self, plan: &Arc<dyn ExecutionPlan>, writer: &mut Writer, to_screen: bool) -> Result<()> {
        let mut batches = execute_stream(Arc::clone(plan), self.ctx.task_ctx())?;
        let (sender, mut received) = tokio::sync::mpsc::channel(4);
        let query = async move {
            while let Some(batch) =
                tokio::select! { batch = batches.next() => batch, () = sender.closed() => None }
            {
                _ = sender.send(batch).await;
            }
        };
        let query = match threads(self.matches) {
            1 => SpawnedTask::spawn(query),
            _ => SpawnedTask::spawn_blocking(|| tokio::runtime::Handle::current().block_on(query)),
        };
        while let Some(batch) = received.recv().await {
            let batch = batch?;
            if to_screen {
                self.progress.around_output(|| writer.write(&batch))
            } else {
                writer.write(&batch)
            }?;
        }
        query.await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))
    }

    fn report(&self, plan: &Arc<dyn ExecutionPlan>, rows: usize) {
        self.progress.hide();
        let quiet = is_set(self.matches, "quiet");
        match TimeJoinExec::find(plan) {
            Some(join) if quiet => summary::warnings(join)
                .iter()
                .filter(|_| self.late.is_none())
                .for_each(|warning| note(warning)),
            Some(join) if join.has_run() => note(&summary::of(join)),
            None if !quiet && text(self.matches, "cluster").is_some() => note(&format!("{rows} rows")),
            _ => {}
        }
        for (location, skipped) in self.inputs.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if let Some(count @ 1..) = skipped.as_ref().map(|count| count.swap(0, Ordering::Relaxed)) {
                note(&format!("warning: {count} messages of {location} did not parse and were set aside"));
            }
        }
    }

    /// A decoder's error does not say which file it was reading.
    fn with_inputs_named(&self, error: DataFusionError) -> DataFusionError {
        let (root, inputs) = (error.find_root(), self.inputs.lock().unwrap_or_else(PoisonError::into_inner));
        if !matches!(root, DataFusionError::ParquetError(_) | DataFusionError::ExecutionJoin(_))
            && !root.to_string().contains("Parquet")
        {
            return error;
        }
        let locations: Vec<&str> = inputs.iter().map(|(location, _)| location.as_str()).collect();
        let cause = if let DataFusionError::ExecutionJoin(_) = root {
            "its reader has failed".into()
        } else {
            root.message()
        };
        exec_datafusion_err!("cannot read {}, which may be damaged: {cause}", locations.join(" or "))
    }
}

async fn session(matches: &ArgMatches, late: Option<LateFile>) -> Result<SessionContext> {
    let joins = TimeJoinConfig { rewrite_joins: true, ..Default::default() };
    let mut config = SessionConfig::new().with_option_extension(joins).with_information_schema(true);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.collect_spans = true;
    // A join and its two inputs already keep two threads busy, so dealing its rows out would only copy them.
    options.optimizer.enable_round_robin_repartition = threads(matches) > 2;
    config = config.with_batch_size(value::<u32>(matches, "batch-size").map_or(8192, |rows| rows as usize));
    let mut runtime =
        RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(StoresOnDemand::default()));
    if let Some(bytes) = value(matches, "memory-limit") {
        runtime = runtime.with_memory_limit(bytes, 1.0);
    }
    // The disk is the only limit on spilling.
    let runtime = runtime.with_max_temp_directory_size(u64::MAX).build_arc()?;
    let ctx = SessionContext::new_with_config_rt(config.with_target_partitions(threads(matches)), runtime);
    match (text(matches, "cluster"), late) {
        (Some(_), Some(_)) => {
            return plan_err!("--late clashes with --cluster: use --status with an outer join instead");
        }
        #[cfg(feature = "cluster")]
        (Some(scheduler), None) => crate::cluster::connect(&ctx, scheduler).await?,
        #[cfg(not(feature = "cluster"))]
        (Some(_), None) => return Err(no_cluster()),
        (None, Some(late)) => Setup::new().late_handler(late).install(&ctx)?,
        (None, None) => Setup::new().install(&ctx)?,
    }
    Ok(ctx)
}
