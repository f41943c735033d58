//! The way from a query to its output.
//!
//! The sinks are opened, the plan is executed, each batch is written, and the outputs are committed once, at the end.
//! A job that can be resumed takes the same steps from `resume`, and under a checkpoint commits at each save instead.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{Result, plan_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::{DataFrame, SessionConfig};

use super::execution::Execution;
use super::late::LateColumns;
use super::late::LateOutput;
use super::metrics::scrape::Running;
use super::observer::Level;
use super::run::Run;
use super::session::remote_joins;
use super::summary::JoinSummary;
use crate::error::lock;
use crate::exec::{Interrupt, JoinCounts, SnapshotKind, TimeJoinExec, off_runtime};
use crate::plan::key_names;
use crate::sink::{Destination, Format, Sink, Style, commit_all, is_closed_pipe, open_sink};
use crate::source::{Location, OutputPlace, check_outputs};

type Plan = Arc<dyn ExecutionPlan>;

/// Where the rows of one query go.
pub(crate) struct Target<'a> {
    /// `None` is standard output.
    pub location: Option<&'a str>,
    pub format: Format,
    /// No query follows, so the late rows are committed together with this output.
    pub is_last: bool,
}

impl Target<'_> {
    pub fn is_topic(&self) -> bool {
        self.location.is_some_and(Location::is_topic)
    }
}

/// What a query has written.
pub(crate) struct Ran {
    pub rows: usize,
    /// Of its time join, if it has one that ran here over files, and to its end.
    pub counts: Option<JoinCounts>,
}

impl Run<'_> {
    /// The job's own output.
    pub fn target(&self) -> Target<'_> {
        Target {
            location: self.job.outputs.location.as_deref(),
            format: self.format,
            is_last: true,
        }
    }

    /// Runs the query, writes its rows, and gives the summary.
    pub async fn write(&self, query: DataFrame, target: Target<'_>) -> Result<Ran> {
        let plan = self
            .interrupt
            .unless_raised(query.clone().create_physical_plan())
            .await?;
        let mut to = self.destination(&plan);
        to.location = target.location.map(str::to_owned);
        to.style.format = target.format;
        if target.is_topic() {
            // Some joins become time joins only as they are optimized.
            to.keys = self.message_keys(&query.into_optimized_plan()?);
        }
        let is_live = to.style.live;
        let mut sink = self.open_sink(to).await?;
        self.open_late_for(&plan).await?;
        sink.begin()?;

        let (mut rows, sink_failure) = (0, sink.failure());
        let take = |batch: RecordBatch| {
            rows += batch.num_rows();
            self.write_to(&mut *sink, &target, &batch)
        };
        let ran = tokio::select! {
            ran = self.execute(&plan, self.ctx.copied_config(), TimeJoinExec::counts, take) => ran,
            error = sink_failure => Err(error),
        };
        self.end_plain(ran, sink, is_live, target.is_last, || {
            self.report(self.joins_in(&plan), Some(rows))
        })
        .await?;
        let join = TimeJoinExec::find(&plan).filter(|_| !is_live);
        Ok(Ran {
            rows,
            counts: join.map(TimeJoinExec::counts),
        })
    }

    pub fn write_to(
        &self,
        sink: &mut dyn Sink,
        target: &Target,
        batch: &RecordBatch,
    ) -> Result<()> {
        match target.location {
            Some(_) => sink.write(batch),
            None => self.observer.around_output(&mut || sink.write(batch)),
        }
    }

    /// Commits the output of a query without a checkpoint, and calls `report` if there is a summary to give.
    pub async fn end_plain(
        &self,
        ran: Result<()>,
        sink: Box<dyn Sink>,
        is_live: bool,
        is_last: bool,
        report: impl FnOnce(),
    ) -> Result<()> {
        // What a live run has written stays, in a whole file, however the run ends.
        let mut committed = Ok(());
        if ran.is_ok() || is_live {
            committed = self.commit(Some(sink), is_last || ran.is_err()).await;
        }
        lock(&self.outcome).is_finished = ran.is_ok();
        match ran {
            Err(error) if !is_live || is_closed_pipe(&error) => return Err(error),
            Err(error) if !Interrupt::caused(&error) => {
                report();
                return Err(error);
            }
            _ => committed?,
        }
        report();
        Ok(())
    }

    /// Runs a query whose rows are not the output, and gives the summary of its time joins. There is at least one
    /// batch.
    pub async fn collect(&self, query: DataFrame) -> Result<Vec<RecordBatch>> {
        let plan = self
            .interrupt
            .unless_raised(query.create_physical_plan())
            .await?;
        if self.job.outputs.keeps_rows {
            check_has_end(&*plan, "the result")?;
        }
        self.open_late_for(&plan).await?;
        let mut batches = vec![RecordBatch::new_empty(plan.schema())];
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        self.execute(&plan, self.ctx.copied_config(), TimeJoinExec::counts, keep)
            .await?;
        self.report(self.joins_in(&plan), None);
        Ok(batches)
    }

    /// The one commit of a plain run. Only now do its outputs take the place of older ones.
    pub async fn commit(&self, sink: Option<Box<dyn Sink>>, with_late_rows: bool) -> Result<()> {
        let late = self.late.clone().filter(|_| with_late_rows);
        off_runtime(move || {
            let mut prepared = Vec::from_iter(
                sink.map(|mut sink| sink.prepare(SnapshotKind::Final))
                    .transpose()?,
            );
            prepared.extend(late.map(|late| late.close()).transpose()?.flatten());
            commit_all(prepared)
        })
        .await
    }

    /// `counts` gives those of one of its joins, for the metrics.
    pub async fn execute(
        &self,
        plan: &Plan,
        config: SessionConfig,
        counts: impl Fn(&TimeJoinExec) -> JoinCounts + Send + Sync + 'static,
        take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        if let Some(late) = &self.late {
            late.with_sink(|sink| sink.begin())?;
        }
        self.observer.watch(plan);
        if let Some(metrics) = &self.metrics {
            metrics.scrape.show(Running {
                plan: Arc::clone(plan),
                memory: Arc::clone(&self.ctx.runtime_env().memory_pool),
                counts: Box::new(counts),
            });
        }
        let context = Arc::new(TaskContext::from(&self.ctx).with_session_config(config));
        let execution = Execution {
            plan,
            context,
            threads: self.job.resources.usable_threads(),
        };
        let ran = execution.run(self.interrupt, &*self.observer, take).await;
        ran.map_err(|error| self.inputs.named_in(error))
    }

    fn joins_in(&self, plan: &Plan) -> Vec<JoinSummary> {
        let local = TimeJoinExec::all(plan)
            .into_iter()
            .filter(|join| join.has_run());
        local
            .map(JoinSummary::of)
            .chain(remote_joins(&self.ctx))
            .collect()
    }

    /// For the plan's rows on standard output. The other destinations are made from it.
    pub fn destination(&self, plan: &Plan) -> Destination {
        let (outputs, limits) = (&self.job.outputs, &self.job.resources);

        Destination {
            option: "`output`",
            location: None,
            schema: plan.schema(),
            style: Style {
                format: self.format,
                formulas: self.formulas.clone(),
                live: plan.boundedness().is_unbounded(),
                continues: false,
                threads: limits.usable_threads(),
                memory_limit: limits.memory_limit,
            },
            force: outputs.force,
            saves: None,
            kafka: self.kafka.clone(),
            keys: Vec::new(),
        }
    }

    pub async fn open_sink(&self, to: Destination) -> Result<Box<dyn Sink>> {
        if let Some(location) = to
            .location
            .as_deref()
            .filter(|_| to.style.live && to.saves.is_none())
        {
            // It is emptied at once, so not even `force` lets it be an input.
            check_outputs(
                &self.job.locations_read(),
                &[OutputPlace::new("the live output", location)],
            )?;
        }
        let runtime = self.ctx.runtime_env();
        self.interrupt
            .unless_raised(open_sink(to, &runtime, self.interrupt))
            .await
    }

    /// Opens the sink for the late rows of this plan, unless an earlier statement has fixed their columns.
    async fn open_late_for(&self, plan: &Plan) -> Result<()> {
        match self
            .late
            .as_ref()
            .filter(|late| TimeJoinExec::find(plan).is_some() && !late.is_fixed())
        {
            Some(late) => {
                self.open_late(late, LateColumns::of(plan), self.destination(plan))
                    .await
            }
            None => Ok(()),
        }
    }

    pub async fn open_late(
        &self,
        late: &LateOutput,
        columns: LateColumns,
        mut to: Destination,
    ) -> Result<()> {
        to.option = "`late`";
        to.location = Some(late.location.clone());
        to.schema = Arc::clone(&columns.schema);
        to.style.format = late.format;
        late.set_sink(self.open_sink(to).await?, columns);
        Ok(())
    }

    /// The places in the result of the join's key, which becomes the key of each message.
    pub fn message_keys(&self, query: &LogicalPlan) -> Vec<usize> {
        let (names, columns) = (key_names(query), query.schema().columns());
        // A join in SQL's own syntax knows its keys by names such as `a.id`.
        let place = |name: &&str| {
            columns
                .iter()
                .position(|column| column.name == *name || column.flat_name() == *name)
        };
        names.iter().map(place).collect::<Option<_>>().unwrap_or_else(|| {
            let names = names.join(", ");
            let warning = format!("the messages have no key, since the result lacks a column of the join's key: {names}");
            self.observer.tell(Level::Warning, &warning);
            Vec::new()
        })
    }
}

/// For a caller that needs all rows of an input, or of a query, before it can give any.
pub(crate) fn check_has_end(plan: &dyn ExecutionPlan, name: &str) -> Result<()> {
    match plan.properties().boundedness.is_unbounded() {
        true => plan_err!("{name} has no end, and all of it is needed: give `kafka_stop_at_end`"),
        false => Ok(()),
    }
}
