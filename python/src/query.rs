//! Runs joins and SQL.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_timejoin::datafusion::catalog::TableProvider;
use datafusion_timejoin::datafusion::common::{DataFusionError, Result, TableReference, plan_err};
use datafusion_timejoin::datafusion::datasource::MemTable;
use datafusion_timejoin::datafusion::execution::SendableRecordBatchStream;
use datafusion_timejoin::datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_timejoin::datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion_timejoin::datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion_timejoin::{
    JoinKind, JoinOptions, LateRows, ReadOptions, Setup, Side, SideCounts, TimeJoinExec, TimeJoinExt,
    open_table,
};
use futures::TryStreamExt;
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::{carry, raise};
use crate::feed::Feed;
use crate::row_order::{numbered, plain, run, without_row_columns};
use crate::waiting::wait;

type Options = Vec<(String, Vec<String>)>;

enum Input {
    Path(String, bool),
    Table(Arc<dyn TableProvider>),
}

impl Input {
    fn new(given: &Bound<'_, PyAny>, live: bool) -> PyResult<Self> {
        if let Ok(path) = given.extract() {
            return Ok(Self::Path(path, live));
        }
        let table = match given.cast::<Feed>() {
            Ok(feed) => feed.get().table(live),
            Err(_) => in_memory(Batches::read(given)?),
        };
        table.map(Self::Table).map_err(|error| raise(given.py(), &error))
    }

    async fn table(self, ctx: &SessionContext) -> Result<Arc<dyn TableProvider>> {
        match self {
            Self::Path(path, live) => open_table(ctx, &path, &ReadOptions::new().live(live)).await,
            Self::Table(table) => Ok(table),
        }
    }
}

fn in_memory(Batches { schema, batches }: Batches) -> Result<Arc<dyn TableProvider>> {
    Ok(Arc::new(MemTable::try_new(schema, vec![batches])?))
}

fn session(
    config: SessionConfig,
    on_late: Option<Py<PyAny>>,
    memory_limit: Option<usize>,
) -> Result<SessionContext> {
    let runtime = memory_limit
        .into_iter()
        .fold(RuntimeEnvBuilder::new(), |runtime, bytes| runtime.with_memory_limit(bytes, 1.0));
    let ctx = SessionContext::new_with_config_rt(
        config,
        runtime.with_max_temp_directory_size(u64::MAX).build_arc()?,
    );
    let setup = on_late.into_iter().fold(Setup::new(), |setup, on_late| {
        setup.late_handler(move |late: LateRows| {
            let arguments =
                (late.side.to_string(), late.reason.to_string(), plain(&Batches::of(late.rows))?.0);
            Python::try_attach(|py| on_late.call1(py, arguments).map(drop)).unwrap_or(Ok(())).map_err(carry)
        })
    });
    setup.install(&ctx)?;
    Ok(ctx)
}

fn kind_named(name: &str) -> Result<JoinKind> {
    let kinds = [JoinKind::Window, JoinKind::Interval, JoinKind::Temporal, JoinKind::Tumbling];
    match kinds.into_iter().find(|known| known.to_string() == name) {
        Some(kind) => Ok(kind),
        None => plan_err!("'{name}' is no join; the joins are window, interval, temporal and tumbling"),
    }
}

fn joined(
    ctx: &SessionContext,
    kind: JoinKind,
    [a, b]: [Arc<dyn TableProvider>; 2],
    options: Options,
) -> Result<DataFrame> {
    let options =
        options.into_iter().fold(JoinOptions::new(), |options, (name, values)| options.set(&name, values));
    ctx.read_table(a)?.time_join(ctx.read_table(b)?, kind, options).map_err(|error| match error {
        DataFusionError::Plan(message) => DataFusionError::Plan(without_row_columns(&message)),
        other => other,
    })
}

/// One partition keeps a file's rows, and a join's, in their order. The join still uses several threads.
fn one_partition() -> SessionConfig {
    SessionConfig::new().with_target_partitions(1)
}

/// The whole result in A's row order, and where each column came from.
#[pyfunction]
pub fn join(
    kind: String,
    a: &Bound<'_, PyAny>,
    b: &Bound<'_, PyAny>,
    options: Options,
    on_late: Option<Py<PyAny>>,
) -> PyResult<(Batches, Vec<Option<String>>)> {
    let (py, a, b) = (a.py(), Input::new(a, false)?, Input::new(b, false)?);
    wait(py, async move {
        let ctx = session(one_partition().with_batch_size(1 << 15), on_late, None)?;
        let load = async |input: Input, side| {
            numbered(&Batches::collect(ctx.read_table(input.table(&ctx).await?)?).await?, side)
        };
        let (kind, a, b) = (kind_named(&kind)?, load(a, Side::A).await?, load(b, Side::B).await?);
        plain(&run(joined(&ctx, kind, [in_memory(a.clone())?, in_memory(b)?], options)?, &a, kind).await?)
    })
}

#[pyfunction]
pub fn sql(py: Python<'_>, query: String, tables: HashMap<String, Bound<'_, PyAny>>) -> PyResult<Batches> {
    let tables = tables
        .into_iter()
        .map(|(name, table)| Ok((name, Input::new(&table, false)?)))
        .collect::<PyResult<Vec<_>>>()?;
    wait(py, async move {
        let config = SessionConfig::new().set_bool("datafusion.sql_parser.enable_ident_normalization", false);
        let ctx = session(config.set_bool("datafusion.sql_parser.collect_spans", true), None, None)?;
        ctx.sql("SET timejoin.rewrite_joins = true").await?;
        for (name, input) in tables {
            ctx.register_table(TableReference::bare(name), input.table(&ctx).await?)?;
        }
        Ok(plain(&Batches::collect(datafusion_timejoin::sql(&ctx, &query).await?).await?)?.0)
    })
}

#[pyfunction]
pub fn start(
    kind: String,
    inputs: [(Bound<'_, PyAny>, bool); 2],
    options: Options,
    on_late: Option<Py<PyAny>>,
    memory_limit: Option<usize>,
) -> PyResult<Running> {
    let py = inputs[0].0.py();
    let (a, b) = (Input::new(&inputs[0].0, inputs[0].1)?, Input::new(&inputs[1].0, inputs[1].1)?);
    wait(py, async move {
        let ctx = session(one_partition(), on_late, memory_limit)?;
        let (a, b) = futures::try_join!(a.table(&ctx), b.table(&ctx))?;
        let plan = joined(&ctx, kind_named(&kind)?, [a, b], options)?.create_physical_plan().await?;
        let batches = execute_stream(Arc::clone(&plan), ctx.task_ctx())?;
        Ok(Running { plan, batches: Arc::new(Some(batches).into()) })
    })
}

#[pyclass(frozen)]
pub struct Running {
    plan: Arc<dyn ExecutionPlan>,
    batches: Arc<tokio::sync::Mutex<Option<SendableRecordBatchStream>>>,
}

#[pymethods]
impl Running {
    fn empty(&self, py: Python<'_>) -> PyResult<Batches> {
        let empty = Batches { schema: self.plan.schema(), batches: Vec::new() };
        plain(&empty).map(|(empty, _)| empty).map_err(|error| raise(py, &error))
    }

    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        let batches = Arc::clone(&self.batches);
        wait(py, async move {
            let Some(batches) = &mut *batches.lock().await else { return Ok(None) };
            batches.try_next().await?.map(|batch| Ok(plain(&Batches::of(batch))?.0)).transpose()
        })
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let batches = Arc::clone(&self.batches);
        wait(py, async move {
            *batches.lock().await = None;
            Ok(())
        })
    }

    /// The pairs, and each side's rows followed by its statuses in their order of precedence.
    fn counts(&self) -> (usize, [usize; 6], [usize; 6]) {
        let counts = TimeJoinExec::find(&self.plan).map(TimeJoinExec::counts).unwrap_or_default();
        let listed = |side: SideCounts| {
            [side.rows, side.invalid, side.late, side.matched, side.overflow, side.unmatched]
        };
        (counts.pairs, listed(counts.a), listed(counts.b))
    }
}
