//! One call of a join from Python, before it has its inputs.
//!
//! `check` finds a mistake in its options at once, for a caller that reads the inputs only later.

use std::sync::{Arc, LazyLock};

use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionContext;

use super::listener::Listener;
use super::options::{Keywords, read_options};
use crate::exec::Interrupt;
use crate::frames::BATCH_ROWS;
use crate::job::{
    Job, JobInput, JoinQuery, Level, Limits, Observer, OpenInputs, OpenJoin, Query, Run, Shape,
    Shaping,
};
use crate::sink::Format;
use crate::spec::{JoinKind, JoinOptions, PerSide};

/// The options that shape an input, and are no options of the join.
const SHAPING: [&str; 4] = ["where", "key_expr", "time_expr", "end_expr"];

/// An input at a location, with its options for reading.
///
/// # Errors
///
/// If the value of an option is wrong.
pub fn input_at(location: &str, reading: &Keywords) -> Result<JobInput> {
    Ok(JobInput::new(location, read_options(reading)?))
}

/// An input that the caller holds. Of the options for reading, those for zones apply.
///
/// # Errors
///
/// If the value of an option is wrong.
pub fn input_of(table: Arc<dyn TableProvider>, reading: &Keywords) -> Result<JobInput> {
    Ok(JobInput {
        table: Some(table),
        ..input_at("", reading)?
    })
}

/// A join's kind and keywords.
#[derive(Clone)]
pub struct JoinCall {
    pub(super) kind: JoinKind,
    pub(super) options: JoinOptions,
    shapes: PerSide<Shape>,
    /// What it writes, saves and may use.
    pub(super) flags: Keywords,
    pub(super) limits: Limits,
}

impl JoinCall {
    /// `keywords` are the options of the join, and those that shape its inputs.
    ///
    /// # Errors
    ///
    /// If a limit has a wrong value.
    pub fn new(kind: JoinKind, keywords: Keywords, flags: Keywords) -> Result<Self> {
        let shapes = PerSide::from_fn(|side| Shape::named(&keywords, side));
        let mut options = JoinOptions::new();
        for (name, values) in keywords {
            let unsided = name.strip_prefix("a_").or(name.strip_prefix("b_"));
            if !SHAPING.contains(&unsided.unwrap_or(&name)) {
                options = options.with(&name, values);
            }
        }
        Ok(Self {
            kind,
            options,
            shapes,
            limits: Limits::named(&flags)?,
            flags,
        })
    }

    /// Checks all that can be checked without the inputs.
    ///
    /// # Errors
    ///
    /// If the options do not make a join.
    pub fn check(&self) -> Result<()> {
        Ok(self.shaped()?.1.validate(self.kind).map(drop)?)
    }

    /// Whether any of its options is SQL, which takes a deep stack to parse and to plan.
    pub fn has_sql(&self) -> bool {
        let is_shaped = |shape: &Shape| {
            let mut expressions = [&shape.key, &shape.time, &shape.end]
                .map(|terms| &terms.expressions)
                .into_iter();
            !shape.conditions.is_empty() || expressions.any(|all| !all.is_empty())
        };
        ["condition", "rank", "aggregates"]
            .iter()
            .any(|name| self.options.has(name))
            || self.shapes.iter().any(is_shaped)
    }

    /// The number of threads that was asked for.
    pub fn threads(&self) -> Option<usize> {
        self.limits.threads
    }

    /// The job that the command would make of the same flags.
    ///
    /// # Errors
    ///
    /// If a value is wrong, or two options clash.
    pub fn job(&self, inputs: [JobInput; 2]) -> Result<Job> {
        Job::named(Query::Join(Box::new(self.query(inputs))), &self.flags)
    }

    fn query(&self, inputs: [JobInput; 2]) -> JoinQuery {
        JoinQuery {
            kind: self.kind,
            options: self.options.clone(),
            inputs: inputs.into(),
            shapes: self.shapes.clone(),
        }
    }

    /// Each side's shaping, and the options that name the columns which those add.
    pub(super) fn shaped(&self) -> Result<(PerSide<Shaping>, JoinOptions)> {
        // It only parses, so it needs no function.
        static PARSER: LazyLock<SessionState> =
            LazyLock::new(|| SessionStateBuilder::new().build());
        let mut options = self.options.clone();
        let shapings = PerSide::try_from_fn(|side| {
            Shaping::parse(&self.shapes[side], side, &PARSER, &mut options)
        })?;
        Ok((shapings, options))
    }

    /// Opens the inputs in a session of one partition, which keeps their rows in order. The join still uses several
    /// threads.
    pub(super) async fn open(
        &self,
        inputs: [JobInput; 2],
        live: Option<bool>,
        listener: &Arc<Listener>,
    ) -> Result<(SessionContext, OpenJoin)> {
        let query = self.query(inputs.clone());
        let mut job = keeping_rows(self.job(inputs)?);
        job.resources.threads = Some(1);
        job.resources.batch_size.get_or_insert(BATCH_ROWS);
        let interrupt = Interrupt::default();
        let run = Run::new(&job, Arc::clone(listener) as _, &interrupt).await?;
        let open = Box::pin(run.open_join(&query, live)).await;
        Ok((
            run.ctx.clone(),
            open.inspect_err(|error| run.explain(error))?,
        ))
    }
}

/// The same job, with a result that stays in Arrow.
pub(super) fn keeping_rows(mut job: Job) -> Job {
    job.outputs.keeps_rows = true;
    job.format(Format::Arrow.name())
}

/// For an error that has come after the inputs were opened.
pub(super) fn with_causes(
    error: DataFusionError,
    inputs: &OpenInputs,
    listener: &Listener,
) -> DataFusionError {
    let error = inputs.named_in(error);
    inputs
        .explain(&error)
        .iter()
        .for_each(|cause| listener.tell(Level::Cause, cause));
    error
}
