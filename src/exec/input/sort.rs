//! Puts an unordered input in order: sorted runs, spilled when memory is short, and then merged.
//!
//! The merge goes by slices of time, not row by row. It takes from each run the rows up to a limit
//! that no run's unread rows precede, and sorts that slice, which is small enough for the cache.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::spill_file::SpillFile;
use datafusion::physical_plan::SpillManager;
use futures::stream::{self, BoxStream, StreamExt};

use super::reorder_buffer::ReorderBuffer;
use crate::columnar::{
    Codebook, Coder, Position, SortColumns, Waste, compacted_batch, footprint, slices,
};
use crate::engine::{Resources, Thresholds};
use crate::exec::off_runtime::off_runtime;
use crate::spec::Side;

/// A run has at most the bytes of this many batches.
const RUN_BATCHES: usize = 16;
/// A slice of the merge holds about this many rows, whatever the number of runs.
const SLICE_ROWS: usize = 1 << 16;
const FEWEST_PIECE_ROWS: usize = 512;
const FEWEST_PIECE_BYTES: usize = 1 << 15;
/// At most this many spilled runs are merged at once.
const FAN_IN: usize = 32;

pub(crate) struct Sorter {
    sort: SortColumns,
    spills: SpillManager,
    reservation: MemoryReservation,
    /// The share of the pool that this input may fill, so that the other one and the join have room.
    budget: usize,
    thresholds: Thresholds,
    /// Of the rows in memory. It is chosen by the first batch.
    coder: Option<Coder>,
    has_begun: bool,
    /// What the rows in memory would take without their codes.
    plain_bytes: usize,
    unsorted: Vec<RecordBatch>,
    unsorted_rows: usize,
    unsorted_bytes: usize,
    runs: Vec<Vec<RecordBatch>>,
    spilled: Vec<Arc<dyn SpillFile>>,
}

impl Sorter {
    pub fn new(side: Side, sort: SortColumns, spills: SpillManager, resources: &Resources) -> Self {
        Self {
            sort,
            spills,
            reservation: resources.reservation(&format!("sort of {side}")),
            budget: resources.pool_share / 4,
            thresholds: resources.thresholds,
            coder: None,
            has_begun: false,
            plain_bytes: 0,
            unsorted: Vec::new(),
            unsorted_rows: 0,
            unsorted_bytes: 0,
            runs: Vec::new(),
            spilled: Vec::new(),
        }
    }

    pub async fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let plain_bytes = footprint(batch.columns());
        // Short strings lie within their views. Once the buffers are gone, views are copied as plain numbers.
        let batch = compacted_batch(&self.coded(batch).await?, Waste::Little)?;
        self.plain_bytes += plain_bytes;
        let bytes = footprint(batch.columns());
        self.unsorted_rows += batch.num_rows();
        self.unsorted_bytes += bytes;
        self.unsorted.push(batch);
        if self.reservation.try_grow(bytes).is_err() || self.reservation.size() > self.budget {
            return self.spill().await;
        }
        let run_bytes = (self.budget / 4).min(RUN_BATCHES * self.thresholds.batch_bytes);
        if self.unsorted_rows >= self.thresholds.run_rows || self.unsorted_bytes >= run_bytes {
            self.close_run()?;
        }
        Ok(())
    }

    pub async fn finish(&mut self) -> Result<Merge> {
        if self.spilled.is_empty() {
            self.close_run()?;
            return Ok(self.merge_in_memory());
        }
        self.spill().await?;
        while self.spilled.len() > FAN_IN {
            // Only neighbours are merged, which keeps the sort stable.
            for group in std::mem::take(&mut self.spilled).chunks(FAN_IN) {
                let merge = self.merge_spilled(group)?;
                self.write(merge).await?;
            }
        }
        let files = std::mem::take(&mut self.spilled);
        self.merge_spilled(&files)
    }

    async fn coded(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.coder = Coder::for_batches_like(&batch)?;
        }
        let Some(coder) = &mut self.coder else {
            return Ok(batch);
        };
        if let Some(coded) = coder.encode(&batch)? {
            return Ok(coded);
        }

        if self.plain_bytes <= self.budget && self.reservation.try_resize(self.plain_bytes).is_ok()
        {
            for held in self.runs.iter_mut().flatten().chain(&mut self.unsorted) {
                *held = coder.book.decode(held.clone())?;
            }
        } else {
            self.spill().await?;
        }
        self.coder = None;
        Ok(batch)
    }

    fn close_run(&mut self) -> Result<()> {
        (self.unsorted_rows, self.unsorted_bytes) = (0, 0);
        let run = self.sort.sort(std::mem::take(&mut self.unsorted))?;
        let Some(first) = run.first().map(|batch| self.sort.position(batch, 0, 0)) else {
            return Ok(());
        };
        let precedes =
            |batch: &RecordBatch| self.sort.position(batch, batch.num_rows() - 1, 0) <= first;
        match self.runs.last_mut() {
            Some(previous) if previous.last().is_some_and(precedes) => previous.extend(run),
            _ => self.runs.push(run),
        }
        Ok(())
    }

    async fn spill(&mut self) -> Result<()> {
        self.close_run()?;
        let merge = self.merge_in_memory();
        self.write(merge).await?;
        self.reservation.free();
        self.plain_bytes = 0;
        Ok(())
    }

    async fn write(&mut self, mut merge: Merge) -> Result<()> {
        // A merge holds two pieces of each run, and sorting a slice copies them.
        let piece_bytes = (self.budget / (4 * FAN_IN))
            .clamp(1 << 14, 1 << 18)
            .min(self.thresholds.batch_bytes);
        let spills = self.spills.clone();
        let mut file =
            off_runtime(move || spills.create_in_progress_file("sorting an input of a time join"))
                .await?;
        while let Some(batches) = merge.next().await? {
            let append = move || {
                let mut pieces = batches
                    .into_iter()
                    .flat_map(|batch| slices(batch, usize::MAX, piece_bytes));
                pieces.try_for_each(|piece| file.append_batch(&piece).map(drop))?;
                Ok(file)
            };
            file = off_runtime(append).await?;
        }
        self.spilled
            .extend(off_runtime(move || file.finish()).await?);
        Ok(())
    }

    fn merge_in_memory(&mut self) -> Merge {
        let rows = (SLICE_ROWS / self.runs.len().max(1)).max(FEWEST_PIECE_ROWS);
        let bytes = (self.thresholds.batch_bytes / self.runs.len().max(1))
            .max(FEWEST_PIECE_BYTES)
            .min(self.thresholds.batch_bytes);
        let pieces = |run: Vec<RecordBatch>| {
            stream::iter(
                run.into_iter()
                    .flat_map(move |batch| slices(batch, rows, bytes))
                    .map(Ok),
            )
            .boxed()
        };
        Merge {
            book: self.coder.as_ref().map(|coder| coder.book.clone()),
            ..Merge::new(self.sort, self.runs.drain(..).map(pieces).collect())
        }
    }

    fn merge_spilled(&self, files: &[Arc<dyn SpillFile>]) -> Result<Merge> {
        let read = |file: &Arc<dyn SpillFile>| {
            Ok(self
                .spills
                .read_spill_as_stream_unbuffered(Arc::clone(file), None)?
                .boxed())
        };
        Ok(Merge::new(
            self.sort,
            files.iter().map(read).collect::<Result<_>>()?,
        ))
    }
}

type Pieces = BoxStream<'static, Result<RecordBatch>>;

pub(crate) struct Merge {
    sort: SortColumns,
    book: Option<Codebook>,
    /// What is read of each run, and what is not yet.
    runs: Vec<(ReorderBuffer, Option<Pieces>)>,
}

impl Merge {
    fn new(sort: SortColumns, runs: Vec<Pieces>) -> Self {
        let runs = runs
            .into_iter()
            .enumerate()
            .map(|(run, unread)| (ReorderBuffer::new(sort, run), Some(unread)));
        Self {
            sort,
            book: None,
            runs: runs.collect(),
        }
    }

    /// The next slice, as batches in order.
    pub async fn next(&mut self) -> Result<Option<Vec<RecordBatch>>> {
        for (read, unread) in &mut self.runs {
            while let Some(pieces) = unread.as_mut().filter(|_| read.batches() < 2) {
                match pieces.next().await {
                    Some(piece) => read.push(piece?),
                    None => *unread = None,
                }
            }
        }
        let unfinished = self.runs.iter().filter(|(_, unread)| unread.is_some());
        let limit = unfinished
            .filter_map(|(read, _)| read.last())
            .min()
            .unwrap_or(Position::LAST);
        let (mut slice, mut unlimited) = (Vec::new(), usize::MAX);
        self.runs
            .iter_mut()
            .for_each(|(read, _)| read.take_until(limit, &mut unlimited, &mut slice));
        slice = self.sort.sort(slice)?;
        if let Some(book) = &self.book {
            slice = slice
                .into_iter()
                .map(|rows| book.decode(rows))
                .collect::<Result<_>>()?;
        }
        Ok(Some(slice).filter(|slice| !slice.is_empty()))
    }
}
