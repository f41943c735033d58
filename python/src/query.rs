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
};
use futures::{TryFutureExt, TryStreamExt};
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::errors::{carry, raise};
use crate::feed::Feed;
use crate::location::Location;
use crate::row_order::{numbered, numbered_as_read, plain, run, without_row_columns};
use crate::waiting::wait;

type Options = Vec<(String, Vec<String>)>;

#[derive(Clone)]
enum Input {
    Path(Location, ReadOptions),
    Table(Arc<dyn TableProvider>),
}

impl Input {
    fn new(given: &Bound<'_, PyAny>, live: bool) -> PyResult<Self> {
        if let Ok(location) = given.cast::<Location>() {
            return Ok(Self::Path(location.get().clone(), ReadOptions::new().live(live)));
        }
        let table = match given.cast::<Feed>() {
            Ok(feed) => feed.get().table(live),
            Err(_) => in_memory(Batches::read(given)?),
        };
        table.map(Self::Table).map_err(|error| raise(given.py(), &error))
    }

    fn for_join(self, join: &JoinOptions, side: Side) -> Self {
        match self {
            Self::Path(location, options) => Self::Path(location, options.for_join(join, side)),
            table => table,
        }
    }

    async fn table(&self, ctx: &SessionContext) -> Result<Arc<dyn TableProvider>> {
        match self {
            Self::Path(location, options) => location.open(ctx, options).await,
            Self::Table(table) => Ok(Arc::clone(table)),
        }
    }
}

/// Waits for work on these inputs, whose reading may explain its error.
fn wait_on<T: Send + 'static>(
    py: Python<'_>,
    inputs: Vec<Input>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    let explained = move |error| {
        inputs.iter().fold(error, |error, input| match input {
            Input::Path(location, _) => location.explained(error),
            Input::Table(_) => error,
        })
    };
    wait(py, work.map_err(explained))
}

fn join_options(options: Options) -> JoinOptions {
    options.into_iter().fold(JoinOptions::new(), |options, (name, values)| options.set(&name, values))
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

fn joined(kind: JoinKind, a: DataFrame, b: DataFrame, options: JoinOptions) -> Result<DataFrame> {
    a.time_join(b, kind, options).map_err(|error| match error {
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
    let (py, options) = (a.py(), join_options(options));
    let (a, b) = (
        Input::new(a, false)?.for_join(&options, Side::A),
        Input::new(b, false)?.for_join(&options, Side::B),
    );
    wait_on(py, vec![a.clone(), b.clone()], async move {
        let ctx = session(one_partition().with_batch_size(1 << 15), on_late, None)?;
        let load = async |input: Input, side| -> Result<(DataFrame, Option<Batches>)> {
            let rows = ctx.read_table(input.table(&ctx).await?)?;
            // The join must see a file itself, to read its keys and times as their parts ask.
            if let Input::Path(..) = input {
                return Ok((numbered_as_read(rows, side)?, None));
            }
            let rows = numbered(&Batches::collect(rows).await?, side)?;
            Ok((ctx.read_table(in_memory(rows.clone())?)?, Some(rows)))
        };
        let (kind, (a, a_rows), (b, _)) =
            (kind_named(&kind)?, load(a, Side::A).await?, load(b, Side::B).await?);
        plain(&run(joined(kind, a, b, options)?, a_rows.as_ref(), kind).await?)
    })
}

#[pyfunction]
pub fn sql(py: Python<'_>, query: String, tables: HashMap<String, Bound<'_, PyAny>>) -> PyResult<Batches> {
    let tables = tables
        .into_iter()
        .map(|(name, table)| Ok((name, Input::new(&table, false)?)))
        .collect::<PyResult<Vec<_>>>()?;
    wait_on(py, tables.iter().map(|(_, input)| input.clone()).collect(), async move {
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
    let (py, options) = (inputs[0].0.py(), join_options(options));
    let a = Input::new(&inputs[0].0, inputs[0].1)?.for_join(&options, Side::A);
    let b = Input::new(&inputs[1].0, inputs[1].1)?.for_join(&options, Side::B);
    wait_on(py, vec![a.clone(), b.clone()], async move {
        let ctx = session(one_partition(), on_late, memory_limit)?;
        let (a, b) = futures::try_join!(a.table(&ctx), b.table(&ctx))?;
        let plan = joined(kind_named(&kind)?, ctx.read_table(a)?, ctx.read_table(b)?, options)?
            .create_physical_plan()
            .await?;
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
