//! The state of one running join, and keeping it within its memory.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt8Type;
use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryReservation};

use super::layout::ColumnRole;
use super::prepare::{CAN_MATCH, FATE_NO_KEY, FATE_NO_TIME};
use super::thresholds::Thresholds;
use crate::columnar::{KeyIds, RowStore, int_values, naming_spill_folder};
use crate::exec::stream::Run;
use crate::joiner::{Driver, Events, KeyId, LATE, NO_KEY, NO_TIME, Settings, driver_for};
use crate::spec::Side;

pub(crate) struct Engine {
    run: Arc<Run>,
    pub driver: Box<dyn Driver>,
    pub keys: KeyIds,
    pub retained: [RowStore; 2],
    reservation: MemoryReservation,
    swept_bytes: usize,
    swept_keys: usize,
    has_spilled: bool,
    /// The payload that was left after room was last made.
    unspillable_bytes: usize,
}

impl Engine {
    pub fn new(run: Arc<Run>) -> Self {
        let (spec, rule) = (&run.typed.spec, run.typed.rule);
        let driver = driver_for(
            rule,
            Settings {
                in_time_order: spec.is_in_time_order(),
                max_buffer: spec.max_buffer_per_side,
                existence_only: spec.how.returns_only_a() && run.config.condition.is_none(),
            },
        );
        let retained = Side::BOTH.map(|side| {
            RowStore::new(
                run.layouts[side as usize].retained_types(),
                rule.reuses(side),
                run.thresholds.batch_bytes,
            )
        });
        let reservation = run.reservation("state");
        let keys = if run.config.definition.nulls_equal.contains(&true) {
            KeyIds::numbering_null()
        } else {
            KeyIds::default()
        };
        Self {
            run,
            driver,
            keys,
            retained,
            reservation,
            swept_bytes: 0,
            swept_keys: 0,
            has_spilled: false,
            unspillable_bytes: 0,
        }
    }

    /// Retains a step's rows of one side, and returns them as the rule takes them.
    pub fn admit<'a>(
        &mut self,
        side: Side,
        rows: Option<&'a RecordBatch>,
        ids: &'a mut Vec<KeyId>,
    ) -> Result<Events<'a>> {
        let Some(rows) = rows else { return Ok(Events::default()) };
        let (layout, typed) = (&self.run.layouts[side as usize], &self.run.typed);
        let key = |index| Arc::clone(rows.column(layout.place(ColumnRole::Key(index))));
        self.keys.assign(&(0..typed.key_parts.len()).map(key).collect::<Vec<_>>(), rows.num_rows(), ids)?;
        let fates = rows.column(layout.place(ColumnRole::Fate)).as_primitive::<UInt8Type>().values();
        let sets_aside = fates.iter().fold(CAN_MATCH, |any, fate| any | fate) != CAN_MATCH;
        if sets_aside {
            for (id, fate) in ids.iter_mut().zip(fates).filter(|(_, fate)| **fate != CAN_MATCH) {
                *id = match *fate {
                    FATE_NO_TIME => NO_TIME,
                    FATE_NO_KEY => NO_KEY,
                    _ => LATE,
                };
            }
        }
        let first_row = self.retained[side as usize].add(&rows.columns()[..layout.retained], rows.num_rows());
        let order = int_values(rows, layout.sort.order);
        let (ticks, order) = match typed.spec.is_in_time_order() {
            true => (order, None),
            _ => (int_values(rows, layout.place(ColumnRole::Tick)), Some(order)),
        };
        Ok(Events { keys: ids, ticks, order, first_row, sets_aside, done: 0 })
    }

    /// Between steps: frees what is no longer needed, and accounts for the rest and for `reordering` bytes.
    pub fn tidy(&mut self, reordering: usize) -> Result<()> {
        let Thresholds { sweep_bytes, sweep_keys, .. } = self.run.thresholds;
        // A sweep visits every key id, so it also waits in proportion to those.
        let due = self.payload_bytes() > 2 * self.swept_bytes + sweep_bytes + 8 * self.keys.limit();
        if due || self.keys.len() > 2 * self.swept_keys + sweep_keys.max(self.keys.limit() / 4) {
            self.sweep()?;
        }
        // Once payloads have outgrown memory, there is little point in keeping many of the next ones.
        let allowed = self.run.pool_share / if self.has_spilled { 16 } else { 4 };
        let crowded = self.payload_bytes() > self.unspillable_bytes.max(allowed) + allowed;
        if crowded || self.reservation.try_resize(self.bytes() + reordering).is_err() {
            self.make_room(allowed, reordering)?;
        }
        self.run.metrics.peak_memory.set_max(self.reservation.size());
        Ok(())
    }

    fn make_room(&mut self, allowed: usize, reordering: usize) -> Result<()> {
        self.sweep()?;
        // Without room to spare, every step would sweep again.
        let roomy = self.payload_bytes() < allowed
            && self.reservation.try_resize((self.bytes() + reordering) * 5 / 4).is_ok();
        let disk = &self.run.context.runtime_env().disk_manager;
        if !roomy && disk.tmp_files_enabled() {
            for retained in &mut self.retained {
                let spilled = retained.spill(disk).map_err(|error| naming_spill_folder(disk, error))?;
                let (spills, (rows, bytes)) = (&self.run.metrics.spills, spilled);
                spills.spill_file_count.add(usize::from(rows > 0));
                spills.spilled_rows.add(rows);
                self.run.metrics.spilled_waiting_rows.add(rows);
                spills.spilled_bytes.add(bytes);
                self.has_spilled |= rows > 0;
            }
            self.swept_bytes = self.payload_bytes();
        }
        self.unspillable_bytes = self.payload_bytes();
        let needed = self.bytes() + reordering;
        if self.reservation.try_resize(needed).is_ok() {
            return Ok(());
        }
        let limit = match self.run.context.memory_pool().memory_limit() {
            MemoryLimit::Finite(bytes) => format!(" of {}", datafusion::common::human_readable_size(bytes)),
            _ => String::new(),
        };
        resources_err!(
            "the time join needs {} for {} waiting rows and those held for lateness, which does not fit the \
             memory limit{limit}: raise `memory_limit`, narrow the window or `lateness`, or set \
             `max_buffer_per_side` or `tolerance`",
            datafusion::common::human_readable_size(needed),
            self.driver.waiting()
        )
    }

    fn sweep(&mut self) -> Result<()> {
        let Self { run, driver, retained, keys, .. } = self;
        let mut live_keys = vec![false; keys.limit()];
        driver.visit(&mut |side, key, row| {
            live_keys[key as usize] = true;
            retained[side as usize].count_live(*row);
        });
        retained.iter_mut().for_each(RowStore::choose_leaving);
        driver.visit(&mut |side, _, row| retained[side as usize].relocate(row));
        for retained in retained {
            run.metrics.compacted_rows.add(retained.finish_sweep()?);
        }
        // A few keys that come and go are cheaper kept than numbered again.
        if keys.len() > run.thresholds.sweep_keys / 4
            && keys.len() > live_keys.iter().filter(|live| **live).count() * 3 / 2
        {
            let before = keys.len();
            keys.retain(&live_keys);
            run.metrics.forgotten_keys.add(before - keys.len());
        }
        (self.swept_bytes, self.swept_keys) = (self.payload_bytes(), self.keys.len());
        Ok(())
    }

    fn payload_bytes(&self) -> usize {
        self.retained.iter().map(RowStore::heap_bytes).sum()
    }

    fn bytes(&self) -> usize {
        self.payload_bytes() + self.driver.heap_bytes() + self.keys.heap_bytes()
    }
}
