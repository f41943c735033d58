//! What the commands that run a query share: the way from a plan to the output and the summary.

use std::io::IsTerminal;
use std::sync::Arc;

use arrow::array::RecordBatch;
use clap::ArgMatches;
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::{DataFrame, SessionContext};

use super::execution::Execution;
use super::flags::{is_set, text, value};
use super::guesses::Teller;
use super::inputs::Inputs;
use super::interrupt::Interrupt;
use super::late::LateFile;
use super::progress::Progress;
use super::stderr::note;
use super::summary::JoinSummary;
use super::{session, stall, summary};
use crate::exec::{GapHistogram, JoinCounts, TimeJoinExec};
use crate::io::write::{Destination, Finished, Format, Style, Writer, is_closed_pipe};
use crate::io::{OpenedTable, ReadOptions, is_stream, name_of};

type Plan = Arc<dyn ExecutionPlan>;

pub(super) struct Job<'a> {
    pub matches: &'a ArgMatches,
    pub ctx: SessionContext,
    pub format: Format,
    pub interrupt: Interrupt,
    progress: Progress,
    teller: Teller,
    late: Option<LateFile>,
    inputs: Inputs,
}

impl<'a> Job<'a> {
    pub async fn new(matches: &'a ArgMatches) -> Result<Self> {
        let output = text(matches, "output").filter(|path| *path != "-");
        let format = match (text(matches, "format").and_then(Format::named), output) {
            (Some(format), _) => format,
            (None, Some(path)) => Format::of_path(path)?,
            (None, None) if std::io::stdout().is_terminal() => Format::Table,
            (None, None) => Format::Csv,
        };
        if output.is_none()
            && matches!(format, Format::Parquet | Format::Arrow | Format::ArrowStream)
            && std::io::stdout().is_terminal()
        {
            return plan_err!("this format is not for a terminal: give -o FILE");
        }
        if output.is_some() && output == text(matches, "late") {
            return plan_err!("--late and -o name the same file");
        }
        let late = text(matches, "late").map(LateFile::new).transpose()?;
        let ctx = session::new(matches, late.clone()).await?;
        let progress = Progress::start(is_set(matches, "quiet"));
        Ok(Self {
            matches,
            ctx,
            format,
            interrupt: Interrupt::listen()?,
            teller: Teller::new(progress.notes(), is_set(matches, "quiet")),
            progress,
            late,
            inputs: Inputs::default(),
        })
    }

    /// Opens an input, and tells what is guessed about it, now and while it is read.
    pub async fn open(&self, location: &str, options: &ReadOptions) -> Result<OpenedTable> {
        let (opened, teller) = (self.open_in_silence(location, options).await?, self.teller.clone());
        opened.guesses.listen(move |guess| teller.tell(guess));
        Ok(opened)
    }

    pub async fn open_in_silence(&self, location: &str, options: &ReadOptions) -> Result<OpenedTable> {
        let opened = tokio::select! {
            biased;
            opened = self.interrupt.unless_signalled(OpenedTable::open(&self.ctx, location, options)) => opened?,
            never = self.explain_wait(location, options) => match never {},
        };
        self.inputs.add(location, opened.clone());
        Ok(opened)
    }

    async fn explain_wait(&self, location: &str, options: &ReadOptions) -> std::convert::Infallible {
        if options.live && is_stream(location) {
            // With the types declared, the opening ends at the timeout itself.
            let after_timeout =
                options.idle_timeout.map(|timeout| timeout + std::time::Duration::from_millis(500));
            tokio::time::sleep(after_timeout.unwrap_or(stall::FIRST_WARNING)).await;
            self.warn(&format!(
                "warning: waiting for the first row of {}, which gives the types of its columns; with --schema and \
                 --idle-timeout the join can start without it",
                name_of(location)
            ));
        }
        std::future::pending().await
    }

    /// Runs the query, writes its rows to `output` or standard output, and prints the summary.
    /// Returns the counts of its time join, if it has one that ran to its end here.
    pub async fn write(&self, query: DataFrame, output: Option<&str>) -> Result<Option<JoinCounts>> {
        let plan = self.interrupt.unless_signalled(query.create_physical_plan()).await?;
        let (style, output) = (self.style(&plan), output.filter(|path| *path != "-"));
        let destination = match output {
            Some(path) => self.destination(path, style).await?,
            None => Destination::standard_output(),
        };
        let mut writer = Writer::new(destination, &plan.schema(), style)?;
        let write = |batch: RecordBatch| match output {
            Some(_) => writer.write(&batch),
            None => self.progress.around_output(|| writer.write(&batch)),
        };
        let ran = self.execute(&plan, write).await;

        // What a live run has written stays, in a whole file, however the run ends.
        let (rows, mut kept) = (writer.rows, Ok(()));
        if ran.is_ok() || style.live {
            kept = match writer.finish() {
                Ok(finished) if output.is_some() || ran.is_err() => self.commit(Some(finished)).await,
                finished => finished.map(drop),
            };
        }
        let ended = ran.is_ok() && !style.live;
        match ran {
            Err(error) if !(style.live && Interrupt::caused(&error)) => {
                if style.live && !is_closed_pipe(&error) {
                    self.report(&plan, rows);
                }
                return Err(error);
            }
            _ => kept?,
        }
        self.report(&plan, rows);
        Ok(TimeJoinExec::find(&plan).filter(|_| ended).map(TimeJoinExec::counts))
    }

    /// Runs a query whose rows are not the output, and prints the summary of its time joins.
    pub async fn collect(&self, query: DataFrame) -> Result<Vec<RecordBatch>> {
        let plan = self.interrupt.unless_signalled(query.create_physical_plan()).await?;
        let mut batches = Vec::new();
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        self.execute(&plan, keep).await?;
        self.report_joins(&plan);
        Ok(batches)
    }

    /// Only now do `output` and the file of late rows take the place of older ones.
    pub async fn commit(&self, output: Option<Finished>) -> Result<()> {
        let late = self.late.as_ref().map(LateFile::finish).transpose()?.flatten();
        Finished::commit_all(output.into_iter().chain(late).collect(), || self.interrupt.signalled()).await
    }

    /// Takes the progress line away, before other text is printed.
    pub fn hide_progress(&self) {
        self.progress.hide();
    }

    pub fn warn(&self, warning: &str) {
        self.progress.notes().print(warning);
    }

    /// Says what the reading of the inputs may have to do with the run's error.
    pub fn explain(&self, error: &DataFusionError) {
        self.inputs.explain(error).iter().for_each(|line| self.warn(&format!("note: {line}")));
    }

    fn style(&self, plan: &Plan) -> Style {
        Style {
            format: self.format,
            escape_formulas: is_set(self.matches, "escape-formulas"),
            live: plan.boundedness().is_unbounded(),
            threads: session::threads(self.matches),
            memory_limit: value(self.matches, "memory-limit"),
        }
    }

    async fn destination(&self, path: &str, style: Style) -> Result<Destination> {
        let runtime = self.ctx.runtime_env();
        self.interrupt
            .unless_signalled(Destination::open(path, style.live, is_set(self.matches, "force"), &runtime))
            .await
    }

    async fn execute(&self, plan: &Plan, take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let style = self.style(plan);
        for join in TimeJoinExec::all(plan).into_iter().filter(|_| is_set(self.matches, "stats")) {
            join.watch.lock().gaps = Some(GapHistogram::new(&join.typed.scale));
        }
        if let Some(late) = &self.late {
            late.start(plan, style, async |path| self.destination(path, style).await).await?;
        }

        let _watching = self.progress.watch(plan);
        let execution = Execution { plan, context: self.ctx.task_ctx(), threads: style.threads };
        let ran = execution.run(&self.interrupt, |warning| self.warn(warning), take).await;
        ran.map_err(|error| self.inputs.named_in(error))
    }

    fn report(&self, plan: &Plan, rows: usize) {
        self.report_joins(plan);
        if text(self.matches, "cluster").is_some() && !is_set(self.matches, "quiet") {
            note(&format!("{rows} rows"));
        }
    }

    fn report_joins(&self, plan: &Plan) {
        self.progress.hide();
        // A count in one may have grown since it was first told.
        self.inputs.guesses().iter().for_each(|guess| self.teller.tell(guess));
        let local = TimeJoinExec::all(plan).into_iter().filter(|join| join.has_run()).map(JoinSummary::of);
        let joins: Vec<_> = local.chain(session::remote_joins(&self.ctx)).collect();
        let lines = match (is_set(self.matches, "quiet"), &self.late) {
            (false, _) => [summary::of(&joins), self.inputs.undelivered()].concat(),
            (true, None) => summary::warnings(&joins),
            (true, Some(_)) => Vec::new(),
        };
        lines.into_iter().chain(self.inputs.warnings()).for_each(|line| note(&line));
    }
}
