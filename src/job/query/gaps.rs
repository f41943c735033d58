//! Reads the inputs of a join that has no bounds yet, to find some.
//!
//! They are opened and shaped just as the window join would have them, so the bounds fit the join that follows.

use std::sync::Arc;

use datafusion::common::{Result, internal_err, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use super::open_join::OpenJoin;
use crate::definition::{JoinDefinition, TypedJoin};
use crate::exec::{Interrupt, in_thread};
use crate::gaps::{GapReport, Rows};
use crate::job::definition::{Job, JoinQuery, Query};
use crate::job::observer::Observer;
use crate::job::results::check_has_end;
use crate::job::run::Run;
use crate::plan::{names_in, prepared_inputs};
use crate::sink::{Format, PendingFile};
use crate::source::Location;
use crate::spec::{JoinKind, JoinOptions, PerSide, Side};

impl Job {
    /// For a job that is a window join without bounds. Its output, if it has one, gets the picture.
    ///
    /// # Errors
    ///
    /// As the join would fail, and if an input has no end.
    pub(crate) async fn gaps(
        mut self,
        observer: Arc<dyn Observer>,
        interrupt: &Interrupt,
    ) -> Result<GapReport> {
        let picture = self.outputs.location.clone();
        let is_picture = |name: &str| {
            Location::of(name) == Location::Files && name.to_lowercase().ends_with(".svg")
        };
        if picture.as_deref().is_some_and(|name| !is_picture(name)) {
            return plan_err!(
                "`output` takes a local file for the picture, whose name ends in .svg"
            );
        }
        // No row is written, so the columns that are not compared can stay text.
        self.outputs.format = Some(Format::Table.name().to_owned());
        let Query::Join(mut join) = self.query.clone() else {
            return internal_err!("only two inputs have gaps");
        };
        join.options = join.options.within(0);

        let run = Run::new(&self, observer, interrupt).await?;
        let picture = picture.as_deref().map(PendingFile::create).transpose()?;
        let report = interrupt
            .unless_raised(Box::pin(report_on(&run, &join)))
            .await;
        let report = report
            .map_err(|error| run.inputs.named_in(error))
            .inspect_err(|error| run.explain(error))?;
        picture
            .map(|file| file.fill(report.to_svg().as_bytes()))
            .transpose()?;
        Ok(report)
    }
}

async fn report_on(run: &Run<'_>, join: &JoinQuery) -> Result<GapReport> {
    let OpenJoin {
        plans,
        options,
        rules,
        ..
    } = run.open_join(join, None).await?;
    let (plans, options) = prepared_inputs(plans, JoinKind::Window, options)?;

    let mut definition = definition_for(&plans, &options)?;
    let plans = PerSide::try_from_fn(|side| {
        let (roles, columns) = (&definition.inputs[side], plans[side].schema().columns());
        let is_compared = |place: &usize| {
            roles
                .keys
                .iter()
                .chain([&roles.time])
                .any(|role| role.column == *place)
        };
        let compared = (0..columns.len())
            .filter(is_compared)
            .map(|place| Expr::Column(columns[place].clone()));
        LogicalPlanBuilder::from(plans[side].clone())
            .project(compared)?
            .build()
    })?;
    definition = JoinDefinition {
        rules,
        ..definition_for(&plans, &options)?
    };
    let typed = TypedJoin::new(
        &definition,
        plans.each_ref().map(|plan| plan.schema().as_arrow()),
    )?;

    // Both at once, as one program may be writing both pipes.
    let rows = tokio::try_join!(
        read(run, &plans.a, Side::A, &typed),
        read(run, &plans.b, Side::B, &typed)
    )?;
    // A count in one may have grown since it was first told.
    run.inputs
        .guesses()
        .iter()
        .for_each(|guess| run.observer.guess(guess));
    in_thread(move || Ok(GapReport::of(PerSide::new(rows.0, rows.1), &typed))).await
}

fn definition_for(plans: &PerSide<LogicalPlan>, options: &JoinOptions) -> Result<JoinDefinition> {
    let names = plans.each_ref().map(names_in);
    JoinDefinition::without_output(JoinKind::Window, options.clone(), &names)
}

async fn read(run: &Run<'_>, plan: &LogicalPlan, side: Side, join: &TypedJoin) -> Result<Rows> {
    let plan = run.ctx.state().create_physical_plan(plan).await?;
    check_has_end(&*plan, &join.inputs[side].label)?;
    let (mut batches, mut rows) = (
        execute_stream(plan, run.ctx.task_ctx())?,
        Rows::new(run.job.resources.memory_limit),
    );
    while let Some(batch) = batches.try_next().await? {
        rows.add(&batch, side, join)?;
    }
    Ok(rows)
}
