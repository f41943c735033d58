//! Reads one input through, to show how it is read: its types, its NULLs, and how well it is in time order.
//!
//! That is what a user needs to choose the time column, and between `sorted`, `lateness` and neither.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use futures::TryStreamExt;

use crate::columnar::{TimeColumn, TimeScale, names_of};
use crate::definition::find_column;
use crate::exec::Interrupt;
use crate::job::definition::{Job, JobInput, Limits, Query, Script, ScriptTable};
use crate::job::observer::Observer;
use crate::job::run::Run;
use crate::source::{OpenedTable, Start};
use crate::spec::{PerSide, Side};

pub(crate) struct Profile {
    pub opened: OpenedTable,
    pub rows: usize,
    /// For each column.
    pub nulls: Vec<usize>,
    /// For the columns that can be a time.
    pub orders: Vec<TimeOrder>,
}

/// What one column shows as a time, in ticks of its `scale`.
pub(crate) struct TimeOrder {
    pub column: usize,
    pub scale: TimeScale,
    /// The least and the greatest.
    pub range: Option<(i64, i64)>,
    /// The rows that lie before an earlier row's time, and by how much at most.
    pub rows_behind: usize,
    pub furthest_behind: u64,
}

impl TimeOrder {
    fn see(&mut self, tick: i64) {
        let (first, newest) = self.range.unwrap_or((tick, tick));
        if tick < newest {
            self.rows_behind += 1;
            self.furthest_behind = self.furthest_behind.max(newest.abs_diff(tick));
        }
        self.range = Some((first.min(tick), newest.max(tick)));
    }
}

impl Profile {
    /// `time` names the one column to look at as a time. Without it all columns of times are, or else all of numbers.
    pub async fn of(
        input: JobInput,
        time: Option<&str>,
        observer: Arc<dyn Observer>,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let table = ScriptTable::new(String::new(), input.clone());
        let job = Job {
            // One partition, so that rows come in their own order.
            resources: Limits {
                threads: Some(1),
                ..Limits::default()
            },
            ..Job::new(Query::Script(Script {
                tables: vec![table],
                ..Script::default()
            }))
        };
        let run = Run::new(&job, observer, interrupt).await?;
        Self::read(&run, &input, time)
            .await
            .inspect_err(|error| run.explain(error))
    }

    async fn read(run: &Run<'_>, input: &JobInput, time: Option<&str>) -> Result<Self> {
        run.start_bad_rows(&[input])?;
        let opened = run.open_in_silence(input, Start::default()).await?;
        let schema = opened.table().schema();
        let names = names_of(schema.fields());
        let of_type = |is: fn(&DataType) -> bool| {
            Vec::from_iter((0..names.len()).filter(|column| is(schema.field(*column).data_type())))
        };
        let temporal = of_type(|own| own.is_temporal() && !matches!(own, DataType::Interval(_)));
        let times = match time {
            Some(name) => vec![find_column(&names, name, "time", &input.location)?],
            None if temporal.is_empty() => of_type(DataType::is_numeric),
            None => temporal,
        };
        let order = |column: usize| {
            let time = TimeColumn::new(
                format!("column '{}'", names[column]),
                schema.field(column),
                None,
            )?;
            let scale = TimeScale::new(PerSide::both(time), PerSide::default(), [])?;
            Ok(TimeOrder {
                column,
                scale,
                range: None,
                rows_behind: 0,
                furthest_behind: 0,
            })
        };
        let mut orders = times.into_iter().map(order).collect::<Result<Vec<_>>>()?;

        let mut batches = run.ctx.read_table(opened.table())?.execute_stream().await?;
        let (mut rows, mut nulls) = (0, vec![0; names.len()]);
        while let Some(batch) = run.interrupt.unless_raised(batches.try_next()).await? {
            rows += batch.num_rows();
            for (nulls, column) in nulls.iter_mut().zip(batch.columns()) {
                *nulls += column.logical_null_count();
            }
            // A number too large to be a time is simply not reported as one.
            orders.retain_mut(|order| {
                let ticks = order
                    .scale
                    .ticks(order.scale.column(Side::A), batch.column(order.column));
                ticks
                    .map(|ticks| ticks.iter().flatten().for_each(|tick| order.see(tick)))
                    .is_ok()
            });
        }
        Ok(Self {
            opened,
            rows,
            nulls,
            orders,
        })
    }
}
