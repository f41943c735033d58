//! The way from a plan to the output.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{Result, plan_err};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::DataFrame;

use super::execution::Execution;
use super::flags::{is_set, value};
use super::interrupt::Interrupt;
use super::job::Job;
use super::late::LateFile;
use super::output::{KAFKA_SCHEME, Output};
use super::report::{report, report_joins};
use super::{places, session};
use crate::exec::{GapHistogram, JoinCounts, TimeJoinExec};
use crate::sink::destination::{Destination, Finished, cannot_write, folder_of, is_closed_pipe};
use crate::sink::format::style::{Format, Style};
use crate::sink::format::writer::Writer;
use crate::source::{OutputPlace, check_outputs};

type Plan = Arc<dyn ExecutionPlan>;

impl Job<'_> {
    /// Runs the query, writes its rows to `output` or standard output, and prints the summary.
    /// Returns the counts of its time join, if it has one that ran to its end here.
    pub async fn write(
        &self,
        query: DataFrame,
        output: Option<&str>,
    ) -> Result<Option<JoinCounts>> {
        self.write_as(self.format, query, output, async |finished| {
            self.commit(finished).await
        })
        .await
    }

    /// The same for `COPY`, which is not the end of the run.
    pub async fn copy(&self, format: Format, query: DataFrame, file: &str) -> Result<()> {
        if !file.contains("://") {
            std::fs::create_dir_all(folder_of(file.as_ref()))
                .map_err(|error| cannot_write(file, error))?;
        }
        let commit = async |finished| {
            Finished::commit_all(Vec::from_iter(finished), || self.interrupt.signalled()).await
        };
        self.write_as(format, query, Some(file), commit)
            .await
            .map(drop)
    }

    async fn write_as(
        &self,
        format: Format,
        query: DataFrame,
        output: Option<&str>,
        commit: impl AsyncFnOnce(Option<Finished>) -> Result<()>,
    ) -> Result<Option<JoinCounts>> {
        let planning = self
            .interrupt
            .unless_signalled(query.create_physical_plan());
        let plan = planning.await?;
        let (style, output) = (
            Style {
                format,
                ..self.style(&plan)
            },
            output.filter(|path| *path != "-"),
        );
        let mut writer = self.output(output, &query, &plan, style.clone()).await?;
        let failure = writer.failure();
        let write = |batch: RecordBatch| match output {
            Some(_) => writer.write(&batch),
            None => self.progress.around_output(|| writer.write(&batch)),
        };
        let ran = tokio::select! {
            ran = self.execute(&plan, write) => ran,
            error = failure => Err(error),
        };

        // What a live run has written stays, in a whole file, however the run ends.
        let (rows, mut kept) = (writer.rows(), Ok(()));
        if ran.is_ok() || style.live {
            kept = match writer.finish() {
                Ok(finished) if output.is_some() || ran.is_err() => commit(finished).await,
                finished => finished.map(drop),
            };
        }
        let ended = ran.is_ok() && !style.live;
        match ran {
            Err(error) if !(style.live && Interrupt::caused(&error)) => {
                if style.live && !is_closed_pipe(&error) {
                    report(self, &plan, rows);
                }
                return Err(error);
            }
            _ => kept?,
        }
        report(self, &plan, rows);
        Ok(TimeJoinExec::find(&plan)
            .filter(|_| ended)
            .map(TimeJoinExec::counts))
    }

    /// Runs a query whose rows are not the output, and prints the summary of its time joins.
    pub async fn collect(&self, query: DataFrame) -> Result<Vec<RecordBatch>> {
        let plan = self
            .interrupt
            .unless_signalled(query.create_physical_plan())
            .await?;
        let mut batches = Vec::new();
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        self.execute(&plan, keep).await?;
        report_joins(self, &plan);
        Ok(batches)
    }

    /// Only now do `output` and the file of late rows take the place of older ones.
    pub async fn commit(&self, output: Option<Finished>) -> Result<()> {
        let late = self
            .late
            .as_ref()
            .map(LateFile::finish)
            .transpose()?
            .flatten();
        Finished::commit_all(output.into_iter().chain(late).collect(), || {
            self.interrupt.signalled()
        })
        .await
    }

    pub fn style(&self, plan: &Plan) -> Style {
        Style {
            format: self.format,
            formulas: self.formulas.clone(),
            live: plan.boundedness().is_unbounded(),
            force: is_set(self.matches, "force"),
            continues: false,
            threads: session::threads(self.matches),
            memory_limit: value(self.matches, "memory-limit"),
        }
    }

    #[cfg_attr(not(feature = "kafka"), expect(unused_variables))]
    async fn output(
        &self,
        location: Option<&str>,
        query: &DataFrame,
        plan: &Plan,
        style: Style,
    ) -> Result<Output> {
        let destination = match location {
            #[cfg(feature = "kafka")]
            Some(location) if let Some(address) = location.strip_prefix(KAFKA_SCHEME) => {
                let schema = plan.schema();
                return self
                    .topic_writer(address, None, query, &schema)
                    .await
                    .map(Output::Topic);
            }
            Some(location) if location.starts_with(KAFKA_SCHEME) => {
                return plan_err!(
                    "this build cannot write to Kafka: build it with the feature kafka"
                );
            }
            Some(path) => self.destination(path, &style).await?,
            None => Destination::standard_output(),
        };
        Ok(Output::Bytes(Box::new(Writer::new(
            destination,
            &plan.schema(),
            style,
        )?)))
    }

    async fn destination(&self, path: &str, style: &Style) -> Result<Destination> {
        if style.live {
            // It is emptied at once, so not even --force lets it be an input.
            check_outputs(
                &places::inputs(self.matches),
                &[OutputPlace::new("the live output", path)],
            )?;
        }
        let runtime = self.ctx.runtime_env();
        self.interrupt
            .unless_signalled(Destination::open(path, style, &runtime))
            .await
    }

    pub async fn execute(
        &self,
        plan: &Plan,
        take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let style = self.style(plan);
        for join in TimeJoinExec::all(plan)
            .into_iter()
            .filter(|_| is_set(self.matches, "stats"))
        {
            join.watch.lock().gaps = Some(GapHistogram::new(&join.typed.scale));
        }
        if let Some(late) = &self.late {
            late.start(plan, style.clone(), async |path| {
                self.destination(path, &style).await
            })
            .await?;
        }

        let _watching = self.progress.watch(plan);
        let execution = Execution {
            plan,
            context: self.ctx.task_ctx(),
            threads: style.threads,
        };
        let ran = execution
            .run(&self.interrupt, |warning| self.warn(warning), take)
            .await;
        ran.map_err(|error| self.inputs.named_in(error))
    }
}
