//! One save: from a snapshot to a checkpoint on disk.
//!
//! ```text
//! rows ─ outputs ─ next.json ─ [commit] ─ rename ─ show new files ─ remove old ones
//! ╰──────── each is synced ───────╯   ╰─ from here on, it counts
//! ```

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use super::crash;
use super::folder::{Folder, ROWS_ENDING};
use super::format::{Checkpoint, RowsFile, SavedCounts, SavedInput, SavedStream};
use super::kept_output::Sealed;
use super::rows_file::{write_pending, write_waiting};
use crate::definition::TypedJoin;
use crate::exec::{Occasion, Snapshot};
use crate::source::OpenedTable;
use crate::spec::{PerSide, Side};

/// What stays the same for all saves of a run.
pub(crate) struct Saves {
    pub folder: Folder,
    /// The checkpoint that the run started from.
    pub first: Checkpoint,
    pub join: Arc<TypedJoin>,
    /// Of the join's inputs.
    pub schemas: PerSide<SchemaRef>,
    pub inputs: PerSide<OpenedTable>,
}

pub(crate) struct Save {
    pub number: u64,
    pub snapshot: Snapshot,
    pub output: Sealed,
    pub late: Option<Sealed>,
}

impl Saves {
    /// `commit` makes the output's rows count, where that is a step of its own.
    pub(crate) fn save(
        &self,
        save: Save,
        commit: impl FnOnce(u64) -> Result<()>,
    ) -> Result<Checkpoint> {
        let Save {
            number,
            mut snapshot,
            output,
            late,
        } = save;
        crash::after(number, "snapshot");
        let inputs = PerSide::try_from_fn(|side| self.save_input(number, &mut snapshot, side))?;
        crash::after(number, "rows");
        let outputs = || [&output].into_iter().chain(&late);
        outputs().try_for_each(Sealed::sync)?;
        crash::after(number, "outputs");

        let (first, counts) = (&self.first, snapshot.counts);
        let checkpoint = Checkpoint {
            number,
            is_finished: snapshot.occasion == Occasion::Finish,
            join: first.join.clone(),
            options: first.options.clone(),
            edition: first.edition,
            inputs,
            clock: Some((snapshot.clock.order, snapshot.clock.tie)),
            pairs: first.pairs + counts.pairs,
            doubtful_pairs: counts
                .doubtful_pairs
                .map(|pairs| pairs + first.doubtful_pairs.unwrap_or(0)),
            output: output.saved.clone(),
            late: late.as_ref().map(|late| late.saved.clone()),
        };
        self.folder.write_next(&checkpoint)?;
        crash::after(number, "next");
        commit(number)?;
        crash::after(number, "commit");
        self.folder.promote_next()?;
        crash::after(number, "rename");
        outputs().try_for_each(Sealed::publish)?;
        crash::after(number, "publish");
        self.folder.remove_all_but(&checkpoint)?;
        Ok(checkpoint)
    }

    fn save_input(&self, number: u64, snapshot: &mut Snapshot, side: Side) -> Result<SavedInput> {
        let (first, schema, streams) = (
            &self.first.inputs[side],
            &self.schemas[side],
            &snapshot.streams[side],
        );
        let name = |what: &str| {
            format!(
                "{number}-{}-{what}{ROWS_ENDING}",
                side.to_string().to_lowercase()
            )
        };
        let pending_rows = streams
            .iter()
            .flat_map(|stream| &stream.pending)
            .map(|pending| pending.rows.num_rows())
            .sum();
        let pending = (pending_rows > 0).then(|| {
            self.folder.write(&name("pending"), |file| {
                write_pending(file, schema, streams)
            })
        });
        let (waiting_rows, held) = (snapshot.held.len(side), &mut snapshot.held);
        let waiting = (waiting_rows > 0).then(|| {
            self.folder.write(&name("waiting"), |file| {
                write_waiting(file, schema, held, side)
            })
        });

        let rows_before =
            |partition: usize| first.streams.get(partition).map_or(0, |stream| stream.rows);
        let new_rows = streams
            .iter()
            .enumerate()
            .map(|(partition, stream)| stream.state.rows - rows_before(partition));
        let (before, new) = (
            first.counts,
            PerSide::new(snapshot.counts.a, snapshot.counts.b)[side],
        );
        let saved = |stream: &crate::exec::SavedStream| SavedStream {
            rows: stream.state.rows,
            newest: stream.state.newest,
            has_ended: stream.state.has_ended,
        };
        Ok(SavedInput {
            location: first.location.clone(),
            watermark: snapshot.watermarks[side].map(|tick| self.join.scale.show(tick)),
            position: self.inputs[side].position(&Vec::from_iter(new_rows))?,
            sample: first.sample.clone(),
            streams: streams.iter().map(saved).collect(),
            counts: SavedCounts {
                invalid: before.invalid + new.invalid,
                late: before.late + new.late,
                matched: before.matched + new.matched,
                overflow: before.overflow + new.overflow,
                unmatched: before.unmatched + new.unmatched,
                waiting: snapshot.held.undecided(side) + pending_rows,
            },
            waiting: waiting.transpose()?.map(|file| RowsFile {
                file,
                rows: waiting_rows,
            }),
            pending: pending.transpose()?.map(|file| RowsFile {
                file,
                rows: pending_rows,
            }),
        })
    }
}
