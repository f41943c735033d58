//! Puts an unordered input in order: sorted runs, spilled when memory is short, and then merged.
//!
//! The merge goes by slices of time, not row by row. It takes from each run the rows up to a limit
//! that no run's unread rows precede, and sorts that slice, which is small enough for the cache.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::spill_file::SpillFile;
use datafusion::physical_plan::SpillManager;
use futures::stream::{self, BoxStream, StreamExt};

use super::key_runs::KeyRuns;
use super::reorder_buffer::ReorderBuffer;
use crate::columnar::{
    Codebook, Coder, Position, SortColumns, Waste, compacted_batch, footprint, slices,
};
use crate::engine::Resources;
use crate::exec::off_runtime::off_runtime;

/// A run has at most the bytes of this many batches.
const RUN_BATCHES: usize = 16;
/// A slice of the merge holds about this many rows, whatever the number of runs.
const SLICE_ROWS: usize = 1 << 16;
const FEWEST_PIECE_ROWS: usize = 512;
const FEWEST_PIECE_BYTES: usize = 1 << 15;
/// So many spilled runs are merged at once.
const FAN_IN: RangeInclusive<usize> = 4..=32;
/// The partitions of an input together keep about this many files open, since a process may often have only 1,024.
const OPEN_FILES: usize = 256;
/// DataFusion reads a spill file in blocks of 128 KiB, of which about three are alive at a time.
const OPEN_FILE_BYTES: usize = 3 << 17;

pub(crate) struct Sorter {
    sort: SortColumns,
    spills: SpillManager,
    reservation: MemoryReservation,
    /// The share of the pool that this input may fill, so that the other one and the join have room.
    budget: usize,
    resources: Resources,
    /// Of the rows in memory. It is chosen by the first batch.
    coder: Option<Coder>,
    has_begun: bool,
    /// What the rows in memory would take without their codes.
    plain_bytes: usize,
    /// While it has these, it sorts nothing.
    pub key_runs: Option<KeyRuns>,
    unsorted: Vec<RecordBatch>,
    unsorted_rows: usize,
    unsorted_bytes: usize,
    runs: Vec<Vec<RecordBatch>>,
    spilled: Vec<Arc<dyn SpillFile>>,
}

impl Sorter {
    pub fn new(
        of: impl Display,
        sort: SortColumns,
        spills: SpillManager,
        resources: &Resources,
    ) -> Self {
        Self {
            sort,
            spills,
            reservation: resources.reservation(&format!("sort of {of}")),
            budget: resources.pool_share / 4,
            resources: resources.clone(),
            coder: None,
            has_begun: false,
            plain_bytes: 0,
            key_runs: None,
            unsorted: Vec::new(),
            unsorted_rows: 0,
            unsorted_bytes: 0,
            runs: Vec::new(),
            spilled: Vec::new(),
        }
    }

    pub async fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if let Some(key_runs) = &mut self.key_runs
            && !key_runs.see(&batch)?
        {
            self.sort_after_all()?;
        }
        let plain_bytes = footprint(batch.columns());
        // Short strings lie within their views. Once the buffers are gone, views are copied as plain numbers.
        let batch = compacted_batch(&self.coded(batch).await?, Waste::Little)?;
        self.plain_bytes += plain_bytes;
        let fits = self
            .reservation
            .try_grow(footprint(batch.columns()))
            .is_ok();
        self.add_unsorted(batch)?;
        if !fits || self.holds_too_much() {
            self.spill().await?;
        }
        Ok(())
    }

    /// If both inputs have turned out to be sorted by key: the pieces of each key, for [`merge_of`](Self::merge_of).
    /// Otherwise it must [`finish`](Self::finish).
    pub async fn finish_by_key(&mut self) -> Result<Option<Vec<Vec<RecordBatch>>>> {
        let Some(key_runs) = self.key_runs.take() else {
            return Ok(None);
        };
        let keys = key_runs.finish(&self.unsorted).await;
        match keys {
            Some(_) => self.unsorted.clear(),
            None => self.cut_into_runs()?,
        }
        Ok(keys)
    }

    /// For pieces that are each in order, and stand in row order.
    pub fn merge_of(&mut self, pieces: Vec<RecordBatch>) -> Merge {
        pieces
            .into_iter()
            .for_each(|piece| self.add_run(vec![piece]));
        self.merge_in_memory()
    }

    pub async fn finish(&mut self) -> Result<Merge> {
        if self.spilled.is_empty() {
            self.close_run()?;
            return Ok(self.merge_in_memory());
        }
        self.spill().await?;
        let fan_in = self.fan_in();
        // The open runs of one task are a constant. Those of many are counted, as far as the pool has room.
        if self.resources.partitions > 1 {
            let open_runs = self.spilled.len().min(fan_in) * self.open_run_bytes();
            _ = self
                .reservation
                .try_resize(open_runs.min(self.merge_budget()));
        }
        while self.spilled.len() > fan_in {
            // Only neighbours are merged, which keeps the sort stable, and no more of them than must be.
            let mut rest = std::mem::take(&mut self.spilled);
            while rest.len() > 1 && self.spilled.len() + rest.len() > fan_in {
                let excess = self.spilled.len() + rest.len() - fan_in;
                let group = Vec::from_iter(rest.drain(..(excess + 1).min(fan_in).min(rest.len())));
                let merge = self.merge_spilled(&group)?;
                self.write(merge).await?;
            }
            self.spilled.extend(rest);
        }
        let files = std::mem::take(&mut self.spilled);
        self.merge_spilled(&files)
    }

    /// In a query with several joins, all the budgets together exceed the pool.
    fn holds_too_much(&self) -> bool {
        let held = self.reservation.size();
        held > self.budget || (held > self.budget / 8 && self.resources.is_pool_crowded())
    }

    /// For the spilled runs that are open. In a partition they are counted, and must leave the engine room.
    fn merge_budget(&self) -> usize {
        match self.resources.partitions {
            1 => self.budget,
            _ => self.budget / 2,
        }
    }

    fn fan_in(&self) -> usize {
        (self.merge_budget() / self.open_run_bytes())
            .min(OPEN_FILES / self.resources.partitions)
            .clamp(*FAN_IN.start(), *FAN_IN.end())
    }

    /// A merge holds two pieces of each run, and the buffers of its file.
    fn open_run_bytes(&self) -> usize {
        2 * self.piece_bytes() + OPEN_FILE_BYTES
    }

    /// Sorting a slice copies the pieces of all runs.
    fn piece_bytes(&self) -> usize {
        (self.budget / (4 * FAN_IN.end()))
            .clamp(1 << 14, 1 << 18)
            .min(self.resources.thresholds.batch_bytes)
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

    fn add_unsorted(&mut self, batch: RecordBatch) -> Result<()> {
        self.unsorted_rows += batch.num_rows();
        self.unsorted_bytes += footprint(batch.columns());
        self.unsorted.push(batch);
        let thresholds = self.resources.thresholds;
        let run_bytes = (self.budget / 4).min(RUN_BATCHES * thresholds.batch_bytes);
        let is_full = self.unsorted_rows >= thresholds.run_rows || self.unsorted_bytes >= run_bytes;
        if is_full && self.key_runs.is_none() {
            self.close_run()?;
        }
        Ok(())
    }

    fn sort_after_all(&mut self) -> Result<()> {
        if self.key_runs.take().is_some() {
            self.cut_into_runs()?;
        }
        Ok(())
    }

    /// For batches that were held without a limit on their number.
    fn cut_into_runs(&mut self) -> Result<()> {
        (self.unsorted_rows, self.unsorted_bytes) = (0, 0);
        let mut held = std::mem::take(&mut self.unsorted).into_iter();
        held.try_for_each(|batch| self.add_unsorted(batch))
    }

    fn close_run(&mut self) -> Result<()> {
        (self.unsorted_rows, self.unsorted_bytes) = (0, 0);
        let run = self.sort.sort(std::mem::take(&mut self.unsorted))?;
        self.add_run(run);
        Ok(())
    }

    fn add_run(&mut self, run: Vec<RecordBatch>) {
        let Some(first) = run.first().map(|batch| self.sort.position(batch, 0, 0)) else {
            return;
        };
        let precedes =
            |batch: &RecordBatch| self.sort.position(batch, batch.num_rows() - 1, 0) <= first;
        match self.runs.last_mut() {
            Some(previous) if previous.last().is_some_and(precedes) => previous.extend(run),
            _ => self.runs.push(run),
        }
    }

    async fn spill(&mut self) -> Result<()> {
        self.sort_after_all()?;
        self.close_run()?;
        let merge = self.merge_in_memory();
        self.write(merge).await?;
        self.reservation.free();
        self.plain_bytes = 0;
        Ok(())
    }

    async fn write(&mut self, mut merge: Merge) -> Result<()> {
        let (piece_bytes, spills) = (self.piece_bytes(), self.spills.clone());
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
        let batch_bytes = self.resources.thresholds.batch_bytes;
        let bytes = (batch_bytes / self.runs.len().max(1))
            .max(FEWEST_PIECE_BYTES)
            .min(batch_bytes);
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
