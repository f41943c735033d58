//! The way from a query to its output, which is the same with and without a checkpoint.
//!
//! The sinks are opened, the plan is executed, and each batch is written. What differs is who commits: the
//! coordinator at each save, or else this module, once, at the end.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::{DataFrame, SessionConfig};
use futures::future::OptionFuture;

use super::checkpoint::coordinator::Resume;
use super::checkpoint::store::Store;
use super::execution::Execution;
use super::late::LateColumns;
use super::observer::Level;
use super::run::Run;
use super::session::remote_joins;
use super::summary::JoinSummary;
use crate::exec::{Interrupt, JoinCounts, SnapshotKind, TimeJoinExec, off_runtime};
use crate::plan::key_names;
use crate::sink::{
    Destination, Escaping, Format, Saves, Sink, SinkState, Style, commit_all, is_closed_pipe,
    open_sink,
};
use crate::source::{Location, OutputPlace, check_outputs};
use crate::spec::Edition;

type Plan = Arc<dyn ExecutionPlan>;

/// Where the rows of one query go.
pub(crate) struct Target<'a> {
    /// `None` is standard output.
    pub location: Option<&'a str>,
    pub format: Format,
    /// No query follows, so the late rows are committed together with this output.
    pub is_last: bool,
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

    /// Runs the query, writes its rows, and gives the summary. Returns the counts of its time join, if it has one
    /// that ran here over files, and to its end.
    pub async fn write(
        &self,
        query: DataFrame,
        target: Target<'_>,
        resume: Option<Resume>,
    ) -> Result<Option<JoinCounts>> {
        let plan = self
            .interrupt
            .unless_raised(query.clone().create_physical_plan())
            .await?;
        let mut to = self.destination(&plan, resume.as_ref().map(|resume| &resume.store));
        let late = to.clone();
        to.location = target.location.map(str::to_owned);
        to.style.format = target.format;
        if matches!(target.location.map(Location::of), Some(Location::Topic(_))) {
            // Some joins become time joins only as they are optimized.
            to.keys = self.message_keys(&query.into_optimized_plan()?);
        }
        let is_live = to.style.live;
        let mut sink = self.open_sink(to).await?;
        self.open_late(
            &plan,
            late,
            resume.as_ref().and_then(|resume| resume.store.late_state()),
        )
        .await?;

        let mut config = self.ctx.copied_config();
        let coordinator = match resume {
            Some(resume) => {
                Some(resume.start(&plan, &*sink, target.format, self.late.clone(), &mut config)?)
            }
            None => None,
        };
        sink.begin()?;

        let mut rows = 0;
        let sink_failure = sink.failure();
        let take = |batch: RecordBatch| match &coordinator {
            Some(coordinator) if batch.num_rows() == 0 => coordinator.barrier(&mut *sink, rows),
            _ => {
                rows += batch.num_rows();
                match target.location {
                    Some(_) => sink.write(&batch),
                    None => self.observer.around_output(&mut || sink.write(&batch)),
                }
            }
        };
        let ran = tokio::select! {
            ran = self.execute(&plan, config, take) => ran,
            error = sink_failure => Err(error),
            Some(()) = OptionFuture::from(coordinator.as_ref().map(|own| own.has_failed())) => Ok(()),
        };

        if let Some(coordinator) = coordinator {
            let checkpoint = ran.and(coordinator.finish())?;
            let joins = self
                .joins_in(&plan)
                .into_iter()
                .map(|join| join.of_all_runs(checkpoint.counts()));
            self.report(joins.collect(), None);
            return Ok(None);
        }
        // What a live run has written stays, in a whole file, however the run ends.
        let mut committed = Ok(());
        if ran.is_ok() || is_live {
            committed = self
                .commit(Some(sink), target.is_last || ran.is_err())
                .await;
        }
        match ran {
            Err(error) if !is_live || is_closed_pipe(&error) => return Err(error),
            Err(error) if !Interrupt::caused(&error) => {
                self.report(self.joins_in(&plan), Some(rows));
                return Err(error);
            }
            _ => committed?,
        }
        self.report(self.joins_in(&plan), Some(rows));
        Ok(TimeJoinExec::find(&plan)
            .filter(|_| !is_live)
            .map(TimeJoinExec::counts))
    }

    /// Runs a query whose rows are not the output, and gives the summary of its time joins.
    pub async fn collect(&self, query: DataFrame) -> Result<Vec<RecordBatch>> {
        let plan = self
            .interrupt
            .unless_raised(query.create_physical_plan())
            .await?;
        self.open_late(&plan, self.destination(&plan, None), None)
            .await?;
        let mut batches = Vec::new();
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        self.execute(&plan, self.ctx.copied_config(), keep).await?;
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

    async fn execute(
        &self,
        plan: &Plan,
        config: SessionConfig,
        take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        if let Some(late) = &self.late {
            late.with_sink(|sink| sink.begin())?;
        }
        self.observer.watch(plan);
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
    fn destination(&self, plan: &Plan, store: Option<&Store>) -> Destination {
        let (outputs, limits) = (&self.job.outputs, &self.job.resources);
        let escaping = match store.map(Store::edition) {
            Some(Edition::First) if outputs.escaping != Escaping::EverySign => Escaping::Nothing,
            _ => outputs.escaping,
        };
        Destination {
            option: "`output`",
            location: None,
            schema: plan.schema(),
            style: Style {
                format: self.format,
                formulas: self.formulas.escaping(escaping),
                live: plan.boundedness().is_unbounded(),
                continues: false,
                threads: limits.usable_threads(),
                memory_limit: limits.memory_limit,
            },
            force: outputs.force,
            saves: store.map(Store::saves),
            kafka: outputs.kafka.clone(),
            keys: Vec::new(),
        }
    }

    async fn open_sink(&self, to: Destination) -> Result<Box<dyn Sink>> {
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
    async fn open_late(
        &self,
        plan: &Plan,
        mut to: Destination,
        earlier: Option<SinkState>,
    ) -> Result<()> {
        let has_joins = TimeJoinExec::find(plan).is_some();
        let Some(late) = self
            .late
            .as_ref()
            .filter(|late| has_joins && !late.is_fixed())
        else {
            return Ok(());
        };
        let columns = LateColumns::of(plan);
        to.option = "`late`";
        to.location = Some(late.location.clone());
        to.schema = Arc::clone(&columns.schema);
        to.style.format = late.format;
        to.saves = to.saves.map(|saves| Saves { earlier, ..saves });
        late.set_sink(self.open_sink(to).await?, columns);
        Ok(())
    }

    /// The places in the result of the join's key, which becomes the key of each message.
    fn message_keys(&self, query: &LogicalPlan) -> Vec<usize> {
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
