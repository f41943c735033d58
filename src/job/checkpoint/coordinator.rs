//! Takes a join's output and its snapshots, which come by different ways, and saves each in its place.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use tokio::sync::Notify;

use super::crash;
use super::folder::{Folder, SAMPLE_ENDING};
use super::format::Checkpoint;
use super::kept_output::{KeptOutput, Sealed};
use super::save::{Save, Saves};
use crate::exec::{Keeper, Occasion, Snapshot};
use crate::source::Sample;
use crate::spec::{PerSide, Side};

/// The part that the join sees. It runs ahead of the output.
pub(crate) struct Inbox {
    /// The join hands its late rows over as it goes, so they are sealed as a snapshot comes.
    late: Option<Mutex<KeptOutput>>,
    snapshots: Mutex<VecDeque<(Snapshot, Option<Sealed>)>>,
    unsaved: AtomicUsize,
    failure: Mutex<Option<DataFusionError>>,
    has_failed: Notify,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Keeper for Inbox {
    fn is_busy(&self) -> bool {
        self.unsaved.load(Ordering::Relaxed) > 0
    }

    fn keep(&self, snapshot: Snapshot) -> Result<()> {
        let is_finished = snapshot.occasion == Occasion::Finish;
        let late = self
            .late
            .as_ref()
            .map(|late| lock(late).seal(is_finished))
            .transpose()?;
        self.unsaved.fetch_add(1, Ordering::Relaxed);
        lock(&self.snapshots).push_back((snapshot, late));
        Ok(())
    }
}

impl Inbox {
    pub fn write_late(&self, rows: &RecordBatch) -> Result<()> {
        self.late.iter().try_for_each(|late| lock(late).write(rows))
    }

    /// Waits for a save to fail, which may happen while no row comes.
    pub async fn failure(&self) -> DataFusionError {
        loop {
            if let Some(error) = lock(&self.failure).take() {
                return error;
            }
            self.has_failed.notified().await;
        }
    }
}

pub(crate) struct Saver {
    saves: Arc<Saves>,
    pub inbox: Arc<Inbox>,
    output: KeptOutput,
    rows: usize,
    last: Checkpoint,
    /// The join goes on meanwhile. It gives `None` if it has failed.
    under_way: Option<JoinHandle<Option<Checkpoint>>>,
}

/// Saves checkpoint number 0, which fixes the options and the types.
pub(crate) fn begin(
    folder: &Folder,
    mut checkpoint: Checkpoint,
    samples: PerSide<Option<Sample>>,
) -> Result<Checkpoint> {
    for side in Side::BOTH {
        if let Some(Sample { bytes, about }) = &samples[side] {
            let name = format!("{}{SAMPLE_ENDING}", side.to_string().to_lowercase());
            let file = folder.write(&name, |file| Ok(file.write_all(bytes)?))?;
            checkpoint.inputs[side].sample = Some((file, about.clone()));
        }
    }
    folder.write_next(&checkpoint)?;
    crash::after(0, "next");
    folder.promote_next()?;
    crash::after(0, "rename");
    Ok(checkpoint)
}

impl Saver {
    /// Takes the folder and the outputs back to what the checkpoint counts.
    pub fn start(
        saves: Saves,
        mut output: KeptOutput,
        mut late: Option<KeptOutput>,
    ) -> Result<Self> {
        saves.folder.remove_all_but(&saves.first)?;
        [&mut output]
            .into_iter()
            .chain(&mut late)
            .try_for_each(KeptOutput::start)?;
        let inbox = Inbox {
            late: late.map(Mutex::new),
            snapshots: Mutex::default(),
            unsaved: AtomicUsize::new(0),
            failure: Mutex::default(),
            has_failed: Notify::new(),
        };
        Ok(Self {
            last: saves.first.clone(),
            saves: Arc::new(saves),
            inbox: Arc::new(inbox),
            output,
            rows: 0,
            under_way: None,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 {
            self.rows += batch.num_rows();
            return self.output.write(batch);
        }
        let next = lock(&self.inbox.snapshots)
            .pop_front_if(|(snapshot, _)| snapshot.output_rows == self.rows);
        let Some((snapshot, late)) = next else {
            return Ok(());
        };

        self.wait()?;
        let save = Save {
            number: self.last.number + 1,
            output: self.output.seal(snapshot.occasion == Occasion::Finish)?,
            snapshot,
            late,
        };
        if self.output.commits() {
            self.last = self.saves.save(save, |number| self.output.commit(number))?;
            self.inbox.unsaved.fetch_sub(1, Ordering::Relaxed);
            return Ok(());
        }
        let (saves, inbox) = (Arc::clone(&self.saves), Arc::clone(&self.inbox));
        self.under_way = Some(std::thread::spawn(move || {
            match saves.save(save, |_| Ok(())) {
                Ok(checkpoint) => {
                    inbox.unsaved.fetch_sub(1, Ordering::Relaxed);
                    Some(checkpoint)
                }
                Err(error) => {
                    *lock(&inbox.failure) = Some(error);
                    inbox.has_failed.notify_one();
                    None
                }
            }
        }));
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        if let Some(under_way) = self.under_way.take() {
            let failure = || {
                lock(&self.inbox.failure)
                    .take()
                    .unwrap_or_else(|| exec_datafusion_err!("a save has failed"))
            };
            self.last = under_way.join().ok().flatten().ok_or_else(failure)?;
        }
        Ok(())
    }

    /// Returns the checkpoint that stands.
    pub fn end(mut self) -> Result<Checkpoint> {
        self.wait()?;
        self.output.end()?;
        Ok(self.last)
    }
}
