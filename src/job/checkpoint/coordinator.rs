//! The checkpoint coordinator, which makes one save of a snapshot, the inputs' positions and the outputs' states.
//!
//! The join runs ahead of its output, so a snapshot arrives before the rows that precede it have been written. It
//! waits in a queue until its barrier comes out of the join. Then the save goes like this:
//!
//! ```text
//! prepare ─ held rows ─ sync outputs ─ next.json ─ remote commit ─ rename ─ local commit ─ remove old rows
//!           ╰─────────── each is synced ─────────╯ ╰─ from here on, it counts
//! ```
//!
//! At most one save is under way. It runs on a thread of its own while the join goes on, unless a commit is remote.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionConfig;
use tokio::sync::Notify;

use super::crash;
use super::folder::{Folder, ROWS_ENDING, SAMPLE_ENDING};
use super::format::{Checkpoint, RowsFile, SavedCounts, SavedInput};
use super::rows_file::write_summaries;
use super::rows_file::{write_pending, write_waiting};
use super::store::Store;
use crate::definition::TypedJoin;
use crate::error::lock;
use crate::exec::{Checkpointing, Coordinator, Snapshot, SnapshotKind, TimeJoinExec};
use crate::job::late::LateOutput;
use crate::sink::{Format, Prepared, Sink, SinkState, Written};
use crate::source::{OpenedTable, Sample};
use crate::spec::{Edition, JoinKind, PerSide, Side};

/// A job with a checkpoint, with its inputs opened where the last run stopped.
pub(crate) struct Resume {
    pub store: Store,
    pub kind: JoinKind,
    pub locations: PerSide<String>,
    pub inputs: PerSide<OpenedTable>,
    /// The two inputs are readings of one source.
    pub one_source: bool,
}

impl Resume {
    /// Starts the coordinator, and puts it where the join will find it. A new job first saves checkpoint 0, which
    /// fixes its options and its types. `format` is that of the `sink`.
    pub fn start(
        self,
        plan: &Arc<dyn ExecutionPlan>,
        sink: &dyn Sink,
        format: Format,
        late: Option<LateOutput>,
        config: &mut SessionConfig,
    ) -> Result<Arc<CheckpointCoordinator>> {
        let [join] = TimeJoinExec::all(plan)[..] else {
            return plan_err!("a job with a `checkpoint` has exactly one time join");
        };
        let schemas = join.plans().map(|input| input.schema());
        let restored = Mutex::new(self.store.restore(&join.typed, &schemas)?);
        let first = match &self.store.last {
            Some(last) => last.clone(),
            None => {
                let state = |sink: &dyn Sink, format: Format| SinkState {
                    format: format.name().to_owned(),
                    written: sink.written(),
                };
                let late = late
                    .as_ref()
                    .map(|late| late.with_sink(|sink| Ok(state(sink, late.format))));
                self.save_first(join, state(sink, format), late.transpose()?.flatten())?
            }
        };
        self.store.folder.remove_all_but(&first)?;

        let coordinator = Arc::new(CheckpointCoordinator {
            folder: self.store.folder,
            inputs: self.inputs,
            join: Arc::clone(&join.typed),
            last: Mutex::new(first.clone()),
            first,
            schemas,
            late,
            queue: Mutex::default(),
            unsaved: AtomicUsize::new(0),
            under_way: Mutex::default(),
            failed: Notify::new(),
        });
        config.set_extension(Arc::new(Checkpointing {
            coordinator: Arc::clone(&coordinator) as _,
            every: self.store.options.every,
            finishes: self.store.options.finishes,
            one_source: self.one_source,
            restored,
        }));
        Ok(coordinator)
    }

    fn save_first(
        &self,
        join: &TimeJoinExec,
        output: SinkState,
        late: Option<SinkState>,
    ) -> Result<Checkpoint> {
        let folder = &self.store.folder;
        let input = |side: Side| -> Result<_> {
            let write = |sample: &Sample| -> Result<_> {
                let name = format!("{}{SAMPLE_ENDING}", side.to_string().to_lowercase());
                let file = folder.write(&name, |file| Ok(file.write_all(&sample.bytes)?))?;
                Ok((file, sample.about.clone()))
            };
            let partitions = join.plans()[side].output_partitioning().partition_count();
            Ok(SavedInput {
                location: self.locations[side].clone(),
                watermark: None,
                position: self.inputs[side].position(&vec![0; partitions])?,
                sample: self.inputs[side].source.sample().map(write).transpose()?,
                streams: Vec::new(),
                counts: SavedCounts::default(),
                waiting: None,
                pending: None,
                summaries: None,
            })
        };
        let checkpoint = Checkpoint {
            number: 0,
            is_finished: false,
            join: self.kind.to_string(),
            options: self.store.options.fixed.clone(),
            edition: Edition::default(),
            inputs: PerSide::try_from_fn(input)?,
            clock: None,
            pairs: 0,
            doubtful_pairs: None,
            output,
            late,
        };
        folder.write_next(&checkpoint)?;
        crash::after(0, "next");
        folder.promote_next()?;
        crash::after(0, "rename");
        Ok(checkpoint)
    }
}

/// An output at a snapshot: what it will hold, and the commit that makes it so.
type PreparedOutput = (Written, Box<dyn Prepared>);

fn prepare(sink: &mut dyn Sink, kind: SnapshotKind) -> Result<PreparedOutput> {
    let prepared = sink.prepare(kind)?;
    Ok((sink.written(), prepared))
}

pub(crate) struct CheckpointCoordinator {
    folder: Folder,
    inputs: PerSide<OpenedTable>,
    join: Arc<TypedJoin>,
    /// Of the join's inputs.
    schemas: PerSide<SchemaRef>,
    late: Option<LateOutput>,
    /// The checkpoint that the run started from. A snapshot's counts are added to its own.
    first: Checkpoint,
    /// The checkpoint that counts now.
    last: Mutex<Checkpoint>,
    /// The snapshots whose barrier has not come yet, each with the late rows up to it.
    queue: Mutex<VecDeque<(Snapshot, Option<PreparedOutput>)>>,
    /// Those, and the one that is being saved.
    unsaved: AtomicUsize,
    under_way: Mutex<Option<JoinHandle<Result<()>>>>,
    failed: Notify,
}

impl Coordinator for CheckpointCoordinator {
    fn is_saving(&self) -> bool {
        self.unsaved.load(Ordering::Relaxed) > 0
    }

    /// The join hands its late rows over as it goes, so they are prepared now, and not at the barrier.
    fn snapshot(&self, snapshot: Snapshot) -> Result<()> {
        let late = self
            .late
            .as_ref()
            .map(|late| late.with_sink(|sink| prepare(sink, snapshot.kind)));
        self.unsaved.fetch_add(1, Ordering::Relaxed);
        lock(&self.queue).push_back((snapshot, late.transpose()?.flatten()));
        Ok(())
    }
}

impl CheckpointCoordinator {
    /// A batch without rows has come out of the join, after so many rows of this run. If it is the barrier of the
    /// next snapshot, that is saved.
    pub fn barrier(self: &Arc<Self>, sink: &mut dyn Sink, rows: usize) -> Result<()> {
        let next = lock(&self.queue).pop_front_if(|(snapshot, _)| snapshot.output_rows == rows);
        let Some((snapshot, late)) = next else {
            return Ok(());
        };
        self.wait()?;
        let output = prepare(sink, snapshot.kind)?;
        if output.1.is_remote() {
            return self.save(snapshot, output, late);
        }
        let own = Arc::clone(self);
        let saving = move || {
            own.save(snapshot, output, late)
                .inspect_err(|_| own.failed.notify_one())
        };
        *lock(&self.under_way) = Some(std::thread::spawn(saving));
        Ok(())
    }

    /// Waits for a save to fail, which may happen while no row comes. [`finish`](Self::finish) gives the error.
    pub async fn has_failed(&self) {
        self.failed.notified().await;
    }

    /// Waits for the last save, and returns the checkpoint that stands.
    ///
    /// It unlocks the folder outright, since the join's tasks may hold the coordinator a little longer than the run.
    pub fn finish(&self) -> Result<Checkpoint> {
        let saved = self.wait();
        self.folder.unlock();
        saved.map(|()| lock(&self.last).clone())
    }

    fn wait(&self) -> Result<()> {
        match lock(&self.under_way).take().map(JoinHandle::join) {
            Some(Ok(saved)) => saved,
            Some(Err(_)) => Err(self.folder.cannot_save("its thread has failed")),
            None => Ok(()),
        }
    }

    fn save(
        &self,
        mut snapshot: Snapshot,
        output: PreparedOutput,
        late: Option<PreparedOutput>,
    ) -> Result<()> {
        let mut next = self.first.clone();
        let number = lock(&self.last).number + 1;
        crash::after(number, "snapshot");
        for side in Side::BOTH {
            self.save_input(number, &mut snapshot, side, &mut next.inputs[side])?;
        }
        crash::after(number, "rows");
        let states = [Some(&mut next.output), next.late.as_mut()];
        let mut commits = Vec::new();
        for (state, (written, prepared)) in states
            .into_iter()
            .flatten()
            .zip([output].into_iter().chain(late))
        {
            prepared.sync()?;
            state.written = written;
            commits.push(prepared);
        }
        crash::after(number, "outputs");

        let counts = snapshot.counts;
        next.number = number;
        next.is_finished = snapshot.kind == SnapshotKind::Final;
        next.clock = Some((snapshot.clock.order, snapshot.clock.tie));
        next.pairs += counts.pairs;
        next.doubtful_pairs = counts
            .doubtful_pairs
            .map(|pairs| pairs + next.doubtful_pairs.unwrap_or(0));
        self.folder.write_next(&next)?;
        crash::after(number, "next");
        let (remote, local): (Vec<_>, Vec<_>) =
            commits.into_iter().partition(|own| own.is_remote());
        debug_assert!(remote.len() <= 1, "two remote commits cannot be one step");
        remote.into_iter().try_for_each(|own| own.commit(number))?;
        crash::after(number, "commit");
        self.folder.promote_next()?;
        crash::after(number, "rename");
        local.into_iter().try_for_each(|own| own.commit(number))?;
        crash::after(number, "publish");
        self.folder.remove_all_but(&next)?;
        *lock(&self.last) = next;
        self.unsaved.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    }

    /// Writes a side's rows, and brings `input` from the start of the run up to the snapshot.
    fn save_input(
        &self,
        number: u64,
        snapshot: &mut Snapshot,
        side: Side,
        input: &mut SavedInput,
    ) -> Result<()> {
        let schema = &self.schemas[side];
        let streams = &snapshot.streams[side];
        let held = &mut snapshot.held;
        let write =
            |what: &str, rows: usize, fill: &mut dyn FnMut(&mut dyn io::Write) -> Result<()>| {
                let name = format!(
                    "{number}-{}-{what}{ROWS_ENDING}",
                    side.to_string().to_lowercase()
                );
                let file = (rows > 0)
                    .then(|| self.folder.write(&name, fill))
                    .transpose();
                file.map(|file| file.map(|file| RowsFile { file, rows }))
            };
        input.summaries = None;
        let pending = streams.iter().flat_map(|stream| &stream.pending);
        let pending_rows = pending.map(|pending| pending.rows.num_rows()).sum();
        input.pending = write("pending", pending_rows, &mut |file| {
            write_pending(file, schema, streams)
        })?;
        input.waiting = write("waiting", held.len(side), &mut |file| {
            write_waiting(file, schema, held, side)
        })?;

        if let Some(summaries) = held.summaries.as_ref().filter(|_| side == Side::B) {
            let summaries = summaries.to_batch()?;
            input.summaries = write("summaries", summaries.num_rows(), &mut |file| {
                write_summaries(file, &summaries)
            })?;
        }

        // A source counts its rows from where this run opened it.
        let before = input
            .streams
            .iter()
            .map(|stream| stream.rows)
            .chain(std::iter::repeat(0));
        let new_rows = streams
            .iter()
            .zip(before)
            .map(|(stream, before)| stream.state.rows - before);
        input.position = self.inputs[side].position(&Vec::from_iter(new_rows))?;
        input.streams = streams.iter().map(|stream| stream.state).collect();
        input.watermark = snapshot.watermarks[side].map(|tick| self.join.scale.show(tick));

        let counts = &mut input.counts;
        let new = PerSide::new(snapshot.counts.a, snapshot.counts.b)[side];
        counts.invalid += new.invalid;
        counts.late += new.late;
        counts.strays += new.strays;
        counts.matched += new.matched;
        counts.overflow += new.overflow;
        counts.unmatched += new.unmatched;
        counts.waiting = held.undecided(side) + pending_rows;
        Ok(())
    }
}
