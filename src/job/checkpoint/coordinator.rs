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
//! At most one save is under way. It runs on a thread of its own while the join goes on.
//!
//! There is one coordinator for each plan of a run. Without a checkpoint it only keeps the rows for the next plan.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use tokio::sync::Notify;

use super::bad_rows::write_bad_rows;
use super::crash;
use super::folder::ROWS_ENDING;
use super::format::{Checkpoint, RowsFile, SavedInput};
use super::rows_file::{write_pending, write_summaries, write_waiting};
use super::store::Store;
use crate::definition::TypedJoin;
use crate::error::lock;
use crate::exec::{Coordinator, JoinCounts, Snapshot, SnapshotKind, TimeJoinExec};
use crate::job::late::LateOutput;
use crate::job::metrics::scrape::Scrape;
use crate::sink::{Prepared, Sink, Written};
use crate::source::{OpenedTable, Position, Progress};
use crate::spec::{PerSide, Side};

/// An output at a snapshot: what it will hold, and the commit that makes it so.
type PreparedOutput = (Written, Box<dyn Prepared>);

fn prepare(sink: &mut dyn Sink, kind: SnapshotKind) -> Result<PreparedOutput> {
    let prepared = sink.prepare(kind)?;
    Ok((sink.written(), prepared))
}

/// The sinks for bad rows by their locations. They outlast each plan.
pub(crate) type BadRowsSinks = Arc<Mutex<BTreeMap<String, Box<dyn Sink>>>>;

/// One side of the join that is saved.
pub(crate) struct SavedSide {
    pub opened: OpenedTable,
    /// Of its rows as the join gets them.
    pub schema: SchemaRef,
    /// Where its bad rows go.
    pub bad_rows: Option<String>,
}

/// What one plan of a job has to save.
pub(crate) struct ToSave {
    pub store: Arc<Store>,
    /// The last checkpoint, with the options, types and ticks of this plan. A snapshot's counts are added to its own.
    pub first: Checkpoint,
    pub sides: PerSide<SavedSide>,
    pub join: Arc<TypedJoin>,
    pub late: Option<LateOutput>,
    pub bad_rows: BadRowsSinks,
    pub scrape: Option<Arc<Scrape>>,
}

pub(crate) struct CheckpointCoordinator {
    own: ToSave,
    /// The bad rows that its saves have passed.
    bad_rows: Mutex<PerSide<usize>>,
    /// The snapshots whose barrier has not come yet, each with the late rows up to it.
    queue: Mutex<VecDeque<(Snapshot, Option<PreparedOutput>)>>,
    /// Those, and the one that is being saved.
    unsaved: AtomicUsize,
    under_way: Mutex<Option<JoinHandle<Result<()>>>>,
    last_kind: Mutex<Option<SnapshotKind>>,
    failed: Notify,
}

impl Coordinator for CheckpointCoordinator {
    fn is_saving(&self) -> bool {
        self.unsaved.load(Ordering::Relaxed) > 0
    }

    /// The join hands its late rows over as it goes, so they are prepared now, and not at the barrier.
    fn snapshot(&self, snapshot: Snapshot) -> Result<()> {
        let late = self.own.late.as_ref().filter(|_| self.own.store.is_saved);
        let late = late.map(|late| late.with_sink(|sink| prepare(sink, snapshot.kind)));
        self.unsaved.fetch_add(1, Ordering::Relaxed);
        lock(&self.queue).push_back((snapshot, late.transpose()?.flatten()));
        Ok(())
    }
}

impl CheckpointCoordinator {
    pub fn new(own: ToSave) -> Arc<Self> {
        Arc::new(Self {
            own,
            bad_rows: Mutex::default(),
            queue: Mutex::default(),
            unsaved: AtomicUsize::new(0),
            under_way: Mutex::default(),
            last_kind: Mutex::default(),
            failed: Notify::new(),
        })
    }

    /// Gives the counts that a save would have at the time of each call. It is made before the join starts.
    pub fn live_counts(&self) -> impl Fn(&TimeJoinExec) -> JoinCounts + use<> {
        let (first, is_saved) = (self.own.first.clone(), self.own.store.is_saved);
        let inputs = self.own.sides.each_ref().map(|side| side.opened.clone());
        // Once the job has saved, the bad rows that were found before this plan are in its counts.
        let counted = inputs
            .each_ref()
            .map(|input| first.clock.map_or(0, |_| input.bad_rows()));
        move |join| {
            let mut counts = join.counts();
            for (side, own) in Side::BOTH.into_iter().zip([&mut counts.a, &mut counts.b]) {
                if is_saved {
                    let bad_rows = inputs[side].bad_rows() - counted[side];
                    own.rows = join.watch.lock().taken_rows[side] + bad_rows;
                    own.invalid += bad_rows;
                }
            }
            first.counts_with(counts)
        }
    }

    /// A batch without rows has come out of the join, after so many rows of this plan. If it is the barrier of the
    /// next snapshot, that is saved.
    pub fn barrier(self: &Arc<Self>, sink: &mut dyn Sink, rows: usize) -> Result<()> {
        let next = lock(&self.queue).pop_front_if(|(snapshot, _)| snapshot.output_rows == rows);
        let Some((snapshot, late)) = next else {
            return Ok(());
        };
        self.wait()?;
        let output = self
            .own
            .store
            .is_saved
            .then(|| prepare(sink, snapshot.kind))
            .transpose()?;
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

    /// Waits for the last save, and says what kind it was.
    pub fn finish(&self) -> Result<Option<SnapshotKind>> {
        self.wait().map(|()| *lock(&self.last_kind))
    }

    fn wait(&self) -> Result<()> {
        match lock(&self.under_way).take().map(JoinHandle::join) {
            Some(Ok(saved)) => saved,
            Some(Err(_)) => Err(self
                .own
                .store
                .folder()?
                .cannot_save("its thread has failed")),
            None => Ok(()),
        }
    }

    fn save(
        &self,
        mut snapshot: Snapshot,
        output: Option<PreparedOutput>,
        late: Option<PreparedOutput>,
    ) -> Result<()> {
        let (store, mut next) = (&self.own.store, self.own.first.clone());
        let folder = store.folder()?;
        let number = store.of_last(|last| last.number).unwrap_or(0) + 1;
        crash::after(number, "snapshot");
        next.add_counts(snapshot.counts);
        for side in Side::BOTH {
            self.save_rows(number, &mut snapshot, side, &mut next.inputs[side])?;
            self.save_position(&snapshot, side, &mut next.inputs[side])?;
        }
        crash::after(number, "rows");

        let mut prepared = Vec::from_iter(output.map(|output| (&mut next.output, output)));
        prepared.extend(next.late.as_mut().zip(late));
        let mut bad_rows = lock(&self.own.bad_rows);
        for (location, state) in &mut next.bad_rows {
            if let Some(sink) = bad_rows.get_mut(location) {
                prepared.push((state, prepare(sink.as_mut(), snapshot.kind)?));
            }
        }
        let mut commits = Vec::new();
        for (state, (written, prepared)) in prepared {
            prepared.sync()?;
            state.written = written;
            commits.push(prepared);
        }
        crash::after(number, "outputs");

        next.number = number;
        next.is_finished = snapshot.kind == SnapshotKind::Final;
        next.clock = Some((snapshot.clock.order, snapshot.clock.tie));
        folder.write_next(&next)?;
        crash::after(number, "next");

        let (remote, local): (Vec<_>, Vec<_>) =
            commits.into_iter().partition(|own| own.is_remote());
        // They are all one transaction.
        remote.into_iter().try_for_each(|own| own.commit(number))?;
        crash::after(number, "commit");
        folder.promote_next()?;
        crash::after(number, "rename");
        local.into_iter().try_for_each(|own| own.commit(number))?;
        crash::after(number, "publish");
        folder.remove_all_but(&next)?;
        store.set_last(next);
        self.own.scrape.iter().for_each(|scrape| scrape.note_save());
        *lock(&self.last_kind) = Some(snapshot.kind);
        self.unsaved.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    }

    fn save_rows(
        &self,
        number: u64,
        snapshot: &mut Snapshot,
        side: Side,
        input: &mut SavedInput,
    ) -> Result<()> {
        let (folder, schema) = (self.own.store.folder()?, &self.own.sides[side].schema);
        let (streams, held) = (&snapshot.streams[side], &mut snapshot.held);
        let write =
            |what: &str, rows: usize, fill: &mut dyn FnMut(&mut dyn io::Write) -> Result<()>| {
                let name = format!(
                    "{number}-{}-{what}{ROWS_ENDING}",
                    side.to_string().to_lowercase()
                );
                let file = (rows > 0).then(|| folder.write(&name, fill)).transpose();
                file.map(|file| file.map(|file| RowsFile { file, rows }))
            };
        let pending = streams.iter().flat_map(|stream| &stream.pending);
        let pending_rows = pending.map(|pending| pending.rows.num_rows()).sum();
        input.pending = write("pending", pending_rows, &mut |file| {
            write_pending(file, schema, streams)
        })?;
        input.waiting = write("waiting", held.len(side), &mut |file| {
            write_waiting(file, schema, held, side)
        })?;
        input.summaries = match held.summaries.as_ref().filter(|_| side == Side::B) {
            Some(summaries) => {
                let summaries = summaries.to_batch()?;
                write("summaries", summaries.num_rows(), &mut |file| {
                    write_summaries(file, &summaries)
                })?
            }
            None => None,
        };
        input.counts.waiting = held.undecided(side) + pending_rows;
        Ok(())
    }

    /// Brings `input` from the start of the plan up to the snapshot, and writes the bad rows on the way.
    fn save_position(&self, snapshot: &Snapshot, side: Side, input: &mut SavedInput) -> Result<()> {
        let (own, streams) = (&self.own.sides[side], &snapshot.streams[side]);
        // A source counts its rows from where this plan has opened it.
        let before = input
            .streams
            .iter()
            .map(|stream| stream.rows)
            .chain(std::iter::repeat(0));
        let new_rows = streams
            .iter()
            .zip(before)
            .map(|(stream, before)| stream.state.rows - before);
        let mut counts = lock(&self.bad_rows);
        if let Some(Progress {
            position,
            mut set_aside,
        }) = own.opened.progress(&Vec::from_iter(new_rows))
        {
            if matches!(position, Position::Whole { .. }) && self.own.first.clock.is_some() {
                // Every run reads it anew, and the first has written these.
                set_aside.clear();
            }
            for rows in set_aside {
                counts[side] += rows.count;
                if let Some(sink) =
                    lock(&self.own.bad_rows).get_mut(own.bad_rows.as_deref().unwrap_or_default())
                {
                    write_bad_rows(sink.as_mut(), rows)?;
                }
            }
            input.position = Some(position);
        }
        let is_one_reading = self.own.sides.a.opened.report.is(&own.opened.report);
        input.counts.invalid += counts[if is_one_reading { Side::A } else { side }];
        input.streams = streams.iter().map(|stream| stream.state).collect();
        input.watermark = snapshot.watermarks[side].map(|tick| self.own.join.scale.show(tick));
        input
            .types
            .take_if(|_| snapshot.kind == SnapshotKind::Final);
        Ok(())
    }
}
