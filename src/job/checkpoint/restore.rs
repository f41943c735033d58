//! From a checkpoint to what a newly planned join goes on from.
//!
//! The plan may have wider types than the one that was saved, and so a finer tick. The clock and the watermarks are
//! counted anew, and the rows and summaries are converted. Whatever cannot be is found here, before any row is read.

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlanProperties;

use super::error::CheckpointError;
use super::folder::Folder;
use super::format::{Checkpoint, SavedInput, Ticks, TimeKind};
use super::rows_file::{check_waiting, read_pending, read_summaries, read_waiting};
use crate::columnar::{Axis, Position, ZoneRules};
use crate::definition::TypedJoin;
use crate::engine::summaries_for;
use crate::exec::{Restored, StreamProgress, StreamSnapshot, TimeJoinExec, WaitingBatches};
use crate::source;
use crate::spec::PerSide;

impl TimeKind {
    fn in_words(self) -> &'static str {
        match self {
            Self::Instants => "times with a zone",
            Self::LocalTimes => "times without a zone",
            Self::TimesOfDay => "times of day",
            Self::Numbers => "numbers",
        }
    }
}

impl Ticks {
    pub fn of(join: &TypedJoin) -> Self {
        let kind = |axis: &Axis| match axis {
            Axis::Instant(Some(_)) => TimeKind::Instants,
            Axis::Instant(None) => TimeKind::LocalTimes,
            Axis::Elapsed => TimeKind::TimesOfDay,
            _ => TimeKind::Numbers,
        };
        // Numbers with a unit can stand against any of the others.
        let column = join.scale.typed().min_by_key(|column| column.is_number());
        let zone = join.calendar_zone().filter(|zone| !zone.is_utc());
        Self {
            of: column.map(|column| kind(&column.axis)),
            places: join.scale.places,
            window_zone: zone.map(|zone| zone.name.to_string()),
        }
    }
}

/// Counts a saved tick in the ticks of a new plan.
struct Recount {
    places: [i32; 2],
    /// The zone that local times have since been placed in.
    zone: Option<ZoneRules>,
}

impl Recount {
    fn new(then: &Ticks, join: &TypedJoin) -> Result<Self, CheckpointError> {
        let now = Ticks::of(join);
        let zone_of = |axis: &Axis| match axis {
            Axis::Instant(Some(zone)) => ZoneRules::of(zone),
            _ => None,
        };
        let zone = match then.of.zip(now.of) {
            Some((TimeKind::LocalTimes, TimeKind::Instants)) => {
                join.scale.typed().find_map(|column| zone_of(&column.axis))
            }
            // A side that had no time so far may turn out to have another kind than the numbers of the other.
            Some((TimeKind::Numbers, _))
                if join.scale.counts_seconds() && join.scale.unit().is_some() =>
            {
                None
            }
            Some((then, now)) if then != now => {
                return Err(CheckpointError::OtherTimes(now.in_words(), then.in_words()));
            }
            Some(_) if then.window_zone != now.window_zone => {
                let [now, then] = [&now, then].map(|ticks| {
                    ticks
                        .window_zone
                        .clone()
                        .unwrap_or_else(|| "UTC".to_owned())
                });
                return Err(CheckpointError::OtherWindowZone(now, then));
            }
            _ => None,
        };
        Ok(Self {
            places: [then.places, now.places],
            zone,
        })
    }

    /// The first new tick that is not before it, and whether that is the very same time.
    fn tick(&self, tick: i64) -> Result<(i64, bool), CheckpointError> {
        let [then, now] = self.places;
        if [i64::MIN, i64::MAX].contains(&tick) {
            return Ok((tick, true));
        }
        let too_fine = || CheckpointError::TimesTooFine(now);
        let [finer, coarser] =
            [now - then, then - now].map(|places| 10_i128.checked_pow(places.max(0) as u32));
        let (scaled, coarser) = finer
            .and_then(|finer| i128::from(tick).checked_mul(finer))
            .zip(coarser)
            .ok_or_else(too_fine)?;
        let mut counted = -(-scaled).div_euclid(coarser);
        if let Some(zone) = &self.zone {
            counted = zone.first_reaching(counted, 10_i128.pow(now as u32));
        }
        Ok((
            counted.try_into().map_err(|_| too_fine())?,
            scaled % coarser == 0,
        ))
    }

    fn progress(&self, saved: StreamProgress) -> Result<StreamProgress, CheckpointError> {
        let leap = saved.leap.map(|leap| self.tick(leap)).transpose()?;
        Ok(StreamProgress {
            newest: self.tick(saved.newest)?.0,
            leap: leap.map(|(tick, _)| tick),
            ..saved
        })
    }
}

/// `None` if no row has been read yet.
///
/// # Errors
///
/// If the join cannot go on from it with the types that it has now.
pub(super) fn restore(
    folder: &Folder,
    checkpoint: &Checkpoint,
    join: &TimeJoinExec,
) -> Result<Option<Restored>> {
    let Some((order, tie)) = checkpoint.clock else {
        return Ok(None);
    };
    let (inputs, plans) = (&checkpoint.inputs, join.plans());
    let recount = Recount::new(
        &checkpoint
            .ticks
            .clone()
            .unwrap_or_else(|| Ticks::of(&join.typed)),
        &join.typed,
    )?;
    let streams = PerSide::try_from_fn(|side| -> Result<_> {
        let SavedInput {
            location,
            streams,
            pending,
            ..
        } = &inputs[side];
        let stream = |saved: &StreamProgress| {
            Ok(StreamSnapshot {
                state: recount.progress(*saved)?,
                pending: Vec::new(),
            })
        };
        let streams = streams
            .iter()
            .take(plans[side].output_partitioning().partition_count().max(1));
        let mut streams = streams.map(stream).collect::<Result<Vec<_>>>()?;
        if let Some(pending) = pending {
            read_pending(
                folder.open(&pending.file)?,
                &plans[side].schema(),
                location,
                &mut streams,
            )?;
        }
        Ok(streams)
    })?;
    let waiting = PerSide::try_from_fn(|side| {
        let (input, schema) = (&inputs[side], plans[side].schema());
        let Some(rows) = &input.waiting else {
            return Ok(Box::new(std::iter::empty()) as WaitingBatches);
        };
        check_waiting(folder.open(&rows.file)?, &schema, &input.location)?;
        read_waiting(folder.open(&rows.file)?, &schema, &input.location)
    })?;
    let summaries = inputs
        .b
        .summaries
        .as_ref()
        .map(|saved| summaries_for(&join.typed, &read_summaries(folder.open(&saved.file)?)?));
    let (order, is_exact) = recount.tick(order)?;
    // The streams of B have their turns after those of A, which may have gained partitions.
    let streams_of_a = inputs.a.streams.len() as i64;
    let added = match checkpoint.inputs.a.position {
        Some(source::Position::Topic { .. }) if tie >= streams_of_a => {
            (plans.a.output_partitioning().partition_count() as i64 - streams_of_a).max(0)
        }
        _ => 0,
    };
    let clock = Position {
        order,
        tie: if is_exact {
            tie.saturating_add(added)
        } else {
            0
        },
    };
    Ok(Some(Restored {
        clock,
        streams,
        waiting,
        summaries: summaries.transpose()?,
    }))
}
