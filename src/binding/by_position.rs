//! The join of whole frames, of which Python hands over only the compared columns.
//!
//! Two plain frames go straight to `frames`, without a session. A path, a shaping or a zone needs one first, in which
//! the inputs are read to their ends. A frame then takes its rows' positions along, since a condition may drop some.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::collect;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};

use super::call::{JoinCall, input_of, with_causes};
use super::listener::Listener;
use super::options::Keywords;
use crate::columnar::{names_of, with_category_orders};
use crate::definition::{HIDDEN, JoinDefinition, TypedJoin};
use crate::exec::CountGaps;
use crate::frames::{self, BATCH_ROWS, Frame, Joined, POSITION, compared_columns};
use crate::job::{
    JobInput, JoinSummary, Level, Observer, OpenJoin, Shaping, check_has_end, runtime_within,
};
use crate::plan::{names_in, prepared_inputs};
use crate::spec::{JoinOptions, NamedOptions, PerSide, Side};

/// One side of a join of whole frames.
pub enum FrameInput {
    /// A path, which is read to its end.
    Path(Box<JobInput>),
    /// The columns of a frame that [`JoinCall::compared`] has asked for, and its options for zones.
    Frame(Frame, Keywords),
}

/// The result of [`JoinCall::by_position`].
pub struct JoinedFrames {
    /// Where its rows and columns come from.
    pub joined: Joined,
    /// For a side that was a path, the rows that the positions refer to. There is at least one batch.
    pub read: [Option<Vec<RecordBatch>>; 2],
}

/// Both sides as they go into the join.
struct Sides {
    frames: PerSide<Frame>,
    options: JoinOptions,
    read: PerSide<Option<Vec<RecordBatch>>>,
}

impl JoinCall {
    /// The places among `names` of the columns that the join needs of a frame, in rising order. `others` are those of
    /// the other side, as far as they are known.
    ///
    /// # Errors
    ///
    /// If the options do not make a join, or name a column that is not there.
    pub fn compared(&self, side: Side, names: &[&str], others: &[&str]) -> Result<Vec<usize>> {
        let (shapings, options) = self.shaped()?;
        let added = Vec::from_iter(shapings[side].added());
        let all = Vec::from_iter(
            names
                .iter()
                .copied()
                .chain(added.iter().map(String::as_str)),
        );
        let compared = compared_columns(self.kind, &options, side, &all, others)?;
        let is_needed =
            |place: &usize| compared.contains(place) || shapings[side].reads(names[*place]);
        Ok((0..names.len()).filter(is_needed).collect())
    }

    /// Joins whole frames. Unless it `reads_rows`, a path counts as empty, which is enough to learn the result's types.
    ///
    /// # Errors
    ///
    /// If the options do not fit the inputs, or if reading or joining them fails.
    pub async fn by_position(
        &self,
        inputs: [FrameInput; 2],
        keeps_late: bool,
        reads_rows: bool,
        listener: &Arc<Listener>,
    ) -> Result<JoinedFrames> {
        let (inputs, (shapings, options)) = (PerSide::from(inputs), self.shaped()?);
        let inputs = match inputs {
            PerSide {
                a: FrameInput::Frame(a, a_reading),
                b: FrameInput::Frame(b, b_reading),
            } if a_reading.is_empty()
                && b_reading.is_empty()
                && shapings.iter().all(Shaping::is_empty) =>
            {
                let sides = Sides {
                    frames: PerSide::new(a, b),
                    options,
                    read: PerSide::default(),
                };
                return self.join_sides(sides, keeps_late, |_| 0, listener).await;
            }
            others => others,
        };

        let PerSide { a, b } = inputs.each_ref().try_map(FrameInput::as_input)?;
        let (ctx, open) = self.open([a, b], Some(false), listener).await?;
        let joining = async {
            let sides = Box::pin(self.read_sides(&ctx, &open, &inputs, reads_rows)).await?;
            open.inputs
                .guesses()
                .iter()
                .for_each(|guess| listener.guess(guess));
            self.join_sides(sides, keeps_late, |side| open.bad_rows(side), listener)
                .await
        };
        joining
            .await
            .map_err(|error| with_causes(error, &open.inputs, listener))
    }

    async fn read_sides(
        &self,
        ctx: &SessionContext,
        open: &OpenJoin,
        inputs: &PerSide<FrameInput>,
        reads_rows: bool,
    ) -> Result<Sides> {
        let (plans, options) =
            prepared_inputs(open.plans.clone(), self.kind, open.options.clone())?;
        // So a mistake shows before the files are read again.
        let definition = JoinDefinition::without_output(
            self.kind,
            options.clone(),
            &plans.each_ref().map(names_in),
        )?;
        let schemas = plans.each_ref().map(|plan| plan.schema().as_arrow());
        TypedJoin::new(&definition.with_rules(open.rules.clone()), schemas)?;

        let read = |side: Side| all_rows(ctx, &plans[side], side, reads_rows);
        let (a, b) = futures::try_join!(read(Side::A), read(Side::B))?;
        let (mut tables, names) = (
            PerSide::new(Some(a), Some(b)),
            schemas.map(|schema| names_of(schema.fields())),
        );
        // The positions are no column of the result.
        let shown = |name: &&'_ str| if *name == POSITION { HIDDEN } else { name }.to_owned();
        let frames = PerSide::try_from_fn(|side| -> Result<_> {
            let mut places = compared_columns(
                self.kind,
                &options,
                side,
                &names[side],
                &names[side.other()],
            )?;
            let (batches, rows) = match &inputs[side] {
                FrameInput::Path(_) => (tables[side].clone().unwrap_or_default(), None),
                FrameInput::Frame(frame, _) => {
                    places.push(frame.names.len());
                    (tables[side].take().unwrap_or_default(), Some(frame.rows))
                }
            };
            Ok(Frame {
                names: names[side].iter().map(shown).collect(),
                schema: Arc::new(batches[0].schema_ref().project(&places)?),
                rows: rows.unwrap_or(rows_in(&batches)),
                batches: batches
                    .iter()
                    .map(|batch| batch.project(&places))
                    .collect::<Result<_, _>>()?,
            })
        })?;
        Ok(Sides {
            frames,
            options,
            read: tables,
        })
    }

    async fn join_sides(
        &self,
        Sides {
            frames,
            options,
            read,
        }: Sides,
        keeps_late: bool,
        bad_rows: impl Fn(Side) -> usize,
        listener: &Listener,
    ) -> Result<JoinedFrames> {
        let settings = frames::Settings {
            timezone: self.flags.owned("timezone"),
            keeps_late,
            has_one_thread: self.limits.threads == Some(1),
            context: self.context()?,
        };
        let (joined, operator) = frames::join(self.kind, options, frames, settings).await?;
        let of_counts = || JoinSummary::of_counts(self.kind, joined.counts);
        let mut summary = operator.as_ref().map_or_else(of_counts, JoinSummary::of);
        summary.add_bad_rows(|side, _| bad_rows(side));
        if let Some(note) = operator.as_ref().and_then(|operator| operator.typed.note()) {
            listener.tell(Level::Note, note);
        }
        listener.join_has_ended(operator.as_ref(), &summary);
        Ok(JoinedFrames {
            joined,
            read: read.into(),
        })
    }

    fn context(&self) -> Result<Arc<TaskContext>> {
        // Making one takes about as long as joining a hundred rows.
        static USUAL: LazyLock<Arc<TaskContext>> = LazyLock::new(|| {
            Arc::new(
                TaskContext::default()
                    .with_session_config(SessionConfig::new().with_batch_size(BATCH_ROWS)),
            )
        });
        let (limits, counts_gaps) = (&self.limits, self.flags.is_on("stats"));
        if limits.batch_size.is_none() && limits.memory_limit.is_none() && !counts_gaps {
            return Ok(Arc::clone(&USUAL));
        }
        let mut config =
            SessionConfig::new().with_batch_size(limits.batch_size.unwrap_or(BATCH_ROWS));
        if counts_gaps {
            config.set_extension(Arc::new(CountGaps));
        }
        let context = TaskContext::default().with_session_config(config);
        Ok(Arc::new(
            context.with_runtime(runtime_within(limits.memory_limit)?),
        ))
    }
}

impl FrameInput {
    /// A frame becomes a table with all of its names, so that its columns keep their places, and a message can list
    /// them. Those that nothing reads are empty, and the positions come last.
    fn as_input(&self) -> Result<JobInput> {
        let (names, compared, batches, reading) = match self {
            Self::Path(input) => return Ok((**input).clone()),
            Self::Frame(
                Frame {
                    names,
                    schema,
                    batches,
                    ..
                },
                reading,
            ) => (
                names,
                with_category_orders(schema, batches),
                batches,
                reading,
            ),
        };
        let places = Vec::from_iter(names.iter().map(|name| compared.index_of(name).ok()));
        let fields = names.iter().zip(&places).map(|(name, place)| match place {
            Some(place) => compared.field(*place).clone(),
            None => Field::new(name, DataType::Null, true),
        });
        let position = Field::new(POSITION, DataType::Int64, false);
        let schema = Arc::new(Schema::new(Vec::from_iter(fields.chain([position]))));

        let mut start = 0;
        let widened = |batch: &RecordBatch| {
            let rows = batch.num_rows();
            let positions: ArrayRef =
                Arc::new(Int64Array::from_iter_values(start..start + rows as i64));
            start += rows as i64;
            let columns = places.iter().map(|place| match place {
                Some(place) => Arc::clone(batch.column(*place)),
                None => new_null_array(&DataType::Null, rows),
            });
            RecordBatch::try_new(Arc::clone(&schema), columns.chain([positions]).collect())
        };
        let batches = batches.iter().map(widened).collect::<Result<_, _>>()?;
        input_of(Arc::new(MemTable::try_new(schema, vec![batches])?), reading)
    }
}

fn rows_in(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::num_rows).sum()
}

/// The first batch is empty, and has the schema.
async fn all_rows(
    ctx: &SessionContext,
    plan: &LogicalPlan,
    side: Side,
    reads_rows: bool,
) -> Result<Vec<RecordBatch>> {
    let rows = DataFrame::new(ctx.state(), plan.clone());
    let (context, plan) = (
        Arc::new(rows.task_ctx()),
        rows.create_physical_plan().await?,
    );
    check_has_end(&*plan, &side.to_string())?;
    let mut batches = vec![RecordBatch::new_empty(plan.schema())];
    if reads_rows {
        batches.extend(collect(plan, context).await?);
    }
    Ok(batches)
}
