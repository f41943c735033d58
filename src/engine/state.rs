//! What a join holds between batches: the rule's waiting rows, their keys and their payloads.
//!
//! The rule refers to rows by handle and to keys by id, and nothing counts those references. Instead a sweep asks the
//! rule what it still holds, and frees the rest. A sweep may run only once the rule has had every admitted row.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use datafusion::common::Result;

use super::aggregates::Summaries;
use super::aggregates::{AnyAggregator, RowsOfB, Selected};
use super::budget::allowance::Allowance;
use super::budget::resources::Resources;
use super::inputs::exclusion::{CAN_MATCH, IS_INVALID, LACKS_TIME};
use super::inputs::hashed_keys::HashedKeys;
use super::inputs::layout::{ColumnRole, Extras, Layout};
use super::pair_filter::PairFilter;
use super::results::batching::{Batching, Ungathered};
use super::results::tally::Tally;
use crate::columnar::{HashSeed, KeyIds, Matches, RowStore, int_values};
use crate::definition::TypedJoin;
use crate::joiner::{
    Driver, Events, KeyId, LATE, Marks, NO_KEY, NO_TIME, Outcomes, RowRef, Settings, WindowCounts,
    WindowSettings, choosing_driver_for, driver_for,
};
use crate::spec::{PerSide, Side};

/// One side's rows that are stored, and on their way into the rule.
#[derive(Default)]
struct Admitted {
    /// `None` once the rule has had them all.
    rows: Option<RecordBatch>,
    keys: Vec<KeyId>,
    first_row: RowRef,
    sets_aside: bool,
    /// Empty, unless the rows are restored.
    marks: Vec<Marks>,
    done: usize,
}

pub(super) struct JoinState {
    pub driver: Box<dyn Driver>,
    /// The rule proposes pairs, and chooses once they are tested.
    pub chooses: bool,
    pub aggregator: Option<AnyAggregator>,
    pub keys: KeyIds,
    pub stores: PerSide<RowStore>,
    layouts: PerSide<Arc<Layout>>,
    pub hashed_keys: PerSide<Arc<HashedKeys>>,
    pub join: Arc<TypedJoin>,
    settings: Settings,
    admitted: PerSide<Admitted>,
}

impl JoinState {
    pub fn new(
        join: &Arc<TypedJoin>,
        layouts: PerSide<Arc<Layout>>,
        extras: Extras,
        resources: &Resources,
        is_live: bool,
    ) -> Result<Self> {
        let thresholds = resources.thresholds;
        let aggregator = aggregator_for(join)?;
        let settings = Settings {
            horizons: join.horizons.clone().map(|horizons| horizons as _),
            interpolates: !join.spec.interpolate.is_empty(),
            has_condition: join.spec.condition.is_some(),
            is_live,
            is_resumable: extras.held_rows,
            windows: WindowSettings {
                frames: join.frames.clone(),
                prevailing: join.spec.prevailing,
                b_has_ends: join.ends.b.is_some(),
                returns_empty: join.spec.how.keeps_single(Side::A),
                reads: (aggregator.as_ref())
                    .map(|own| own.reads(extras.held_rows))
                    .unwrap_or_default(),
            },
            in_time_order: join.spec.is_in_time_order(),
            calendar: join.local_days.clone().map(|days| days as _),
            exact_bounds: join.calendar_bounds.clone().map(|bounds| bounds as _),
            max_buffer: join.spec.max_buffer_per_side,
            // A hint must not be what makes a join pass its memory limit.
            haste_bytes: (join.has_default_policy && extras.haste)
                .then_some(resources.pool_share / 128),
            existence_only: join.spec.how.returns_only_a()
                && extras.pair_filter.is_none()
                && extras.condition.is_none()
                && !join.tests_calendar_bounds(),
        };
        let store = |side| {
            let matches = if join.rule.reuses(side) || (side == Side::B && join.tests_windows()) {
                Matches::Many
            } else {
                Matches::One
            };
            RowStore::new(
                layouts[side].stored_types(),
                matches,
                thresholds.batch_bytes,
            )
        };
        let (seed, most_codes) = (HashSeed::default(), 4 * thresholds.sweep_keys);
        let hashed_keys = PerSide::from_fn(|side| {
            Arc::new(HashedKeys::new(
                side,
                &layouts[side],
                &join.key_parts,
                seed.clone(),
                most_codes,
            ))
        });
        let choosing = choosing_driver(join);
        Ok(Self {
            aggregator,
            chooses: choosing.is_some() || (join.horizons.is_some() && settings.has_condition),
            driver: choosing.unwrap_or_else(|| driver_for(join.rule, settings.clone())),
            settings,
            keys: KeyIds::with_seed(seed),
            stores: PerSide::from_fn(store),
            layouts,
            hashed_keys,
            join: Arc::clone(join),
            admitted: PerSide::default(),
        })
    }

    /// Once the rule has decided all rows: a new one takes its place. The next sweep frees the payloads.
    pub fn restart(&mut self) -> Result<()> {
        let join = &self.join;
        self.driver =
            choosing_driver(join).unwrap_or_else(|| driver_for(join.rule, self.settings.clone()));
        self.aggregator = aggregator_for(join)?;
        self.keys.clear();
        Ok(())
    }

    /// Stores the rows and numbers their keys. The rule must have had those before them.
    pub fn admit(&mut self, side: Side, rows: RecordBatch, marks: Vec<Marks>) -> Result<()> {
        let (layout, admitted) = (&self.layouts[side], &mut self.admitted[side]);
        debug_assert!(
            admitted.rows.is_none(),
            "the rule has not had the rows before"
        );
        debug_assert!(int_values(&rows, layout.sort.order).is_sorted());
        self.hashed_keys[side].number(&rows, &mut self.keys, &mut admitted.keys)?;

        let exclusions = layout.exclusions(&rows);
        admitted.sets_aside = exclusions.iter().fold(CAN_MATCH, |any, one| any | one) != CAN_MATCH;
        if admitted.sets_aside {
            for (id, exclusion) in admitted.keys.iter_mut().zip(exclusions) {
                *id = match *exclusion {
                    CAN_MATCH => *id,
                    LACKS_TIME => NO_TIME,
                    IS_INVALID => NO_KEY,
                    _ => LATE,
                };
            }
        }

        admitted.first_row =
            self.stores[side].add(&rows.columns()[..layout.stored], rows.num_rows());
        for (row, _) in (admitted.first_row..)
            .zip(&marks)
            .filter(|(_, marks)| marks.is_matched)
        {
            self.stores[side].mark(row);
        }
        if let Some(range_ends) = &self.join.ends[side] {
            let ends = rows.column(layout.place(ColumnRole::End));
            let lasts = range_ends.lasts(int_values(&rows, layout.sort.order), ends.as_primitive());
            self.driver.expect_ranges(side, admitted.first_row, lasts);
        }
        (admitted.rows, admitted.marks, admitted.done) = (Some(rows), marks, 0);
        Ok(())
    }

    /// What the aggregates know of the rows of B that are no longer held, if there are such rows.
    pub fn summaries(&mut self) -> Result<Option<Summaries>> {
        (self.aggregator.as_mut()).map_or(Ok(None), |own| own.summaries(self.driver.as_mut()))
    }

    /// Before any row is restored.
    pub fn restore_summaries(&mut self, summaries: Summaries) {
        if let Some(own) = &mut self.aggregator {
            own.restore(summaries, self.driver.as_mut());
        }
    }

    pub fn has_rows_to_feed(&self) -> bool {
        self.admitted.iter().any(|admitted| admitted.rows.is_some())
    }

    /// Whether the rule shows every row that is still needed.
    pub fn can_be_swept(&self) -> bool {
        !self.has_rows_to_feed() && !self.driver.has_backlog()
    }

    /// Gives the rule admitted rows, until they are used up or `out` holds `enough`.
    pub fn feed(&mut self, enough: usize, out: &mut Outcomes) {
        let mut events = PerSide::from_fn(|side| {
            let (layout, admitted) = (&self.layouts[side], &self.admitted[side]);
            let Some(rows) = &admitted.rows else {
                return Events::default();
            };
            let order = int_values(rows, layout.sort.order);
            let (ticks, order) = match self.join.spec.is_in_time_order() {
                true => (order, None),
                false => (
                    int_values(rows, layout.place(ColumnRole::Tick)),
                    Some(order),
                ),
            };
            let Admitted {
                ref keys,
                ref marks,
                first_row,
                sets_aside,
                done,
                ..
            } = *admitted;
            Events {
                keys,
                ticks,
                order,
                first_row,
                sets_aside,
                marks,
                done,
            }
        });
        self.driver
            .feed(&mut events, self.keys.limit(), enough, out);

        let done = events.map(|events| events.done);
        let is_done = events.iter().all(Events::is_done);
        for side in Side::BOTH {
            self.admitted[side].done = done[side];
            self.admitted[side].rows.take_if(|_| is_done);
        }
    }

    /// Lets any aggregates catch up with the rule.
    pub fn aggregate(
        &mut self,
        condition: Option<&PairFilter>,
        batching: &Batching,
        allowance: &Allowance,
    ) -> Result<WindowCounts> {
        let rows = RowsOfB {
            join: &self.join,
            condition,
            batching,
            stores: &self.stores,
            allowance,
        };
        match &mut self.aggregator {
            Some(own) => own.catch_up(self.driver.as_mut(), rows),
            None => Ok(WindowCounts::default()),
        }
    }

    /// The next batch of the rows that the join returns, with any aggregates.
    pub fn select(
        &mut self,
        returned: &mut Ungathered,
        condition: Option<&PairFilter>,
        batching: &Batching,
        allowance: &Allowance,
    ) -> Result<Selected> {
        let rows = RowsOfB {
            join: &self.join,
            condition,
            batching,
            stores: &self.stores,
            allowance,
        };
        match &mut self.aggregator {
            Some(own) => own.select(returned, self.driver.as_mut(), rows),
            None => Ok(match batching.next(returned, &self.stores) {
                Some(selection) => Selected::Rows(selection, None),
                None => Selected::End(Vec::new()),
            }),
        }
    }

    /// Asks the rule which rows and keys it still holds, and frees the rest. Up to `spare_keys` keys
    /// that come and go are cheaper kept than numbered again.
    pub fn sweep(&mut self, spare_keys: usize, tally: &mut Tally) -> Result<()> {
        debug_assert!(
            self.can_be_swept(),
            "it would free rows that the rule is still to get"
        );
        let Self {
            driver,
            stores,
            keys,
            ..
        } = self;
        let mut live_keys = match driver.windows() {
            Some(windows) => (0..keys.limit())
                .map(|key| windows.has_summary_of(key))
                .collect(),
            None => vec![false; keys.limit()],
        };
        driver.visit(&mut |side, key, _, row| {
            live_keys[key as usize] = true;
            stores[side].count_live(*row);
        });

        stores.iter_mut().for_each(RowStore::choose_leaving);
        driver.visit(&mut |side, _, _, row| stores[side].relocate(row));
        for store in stores.iter_mut() {
            tally.compacted_rows += store.finish_sweep()?;
        }

        let before = keys.len();
        if before > spare_keys && before > live_keys.iter().filter(|live| **live).count() * 3 / 2 {
            keys.retain(&live_keys);
            tally.forgotten_keys += before - keys.len();
        }
        Ok(())
    }

    pub fn payload_bytes(&self) -> usize {
        self.stores.iter().map(RowStore::heap_bytes).sum()
    }

    pub fn bytes(&self) -> usize {
        let summaries = self
            .aggregator
            .as_ref()
            .map_or(0, AnyAggregator::heap_bytes);
        self.payload_bytes() + self.driver.heap_bytes() + self.keys.heap_bytes() + summaries
    }
}

fn aggregator_for(join: &TypedJoin) -> Result<Option<AnyAggregator>> {
    let new = |aggregation| AnyAggregator::new(aggregation, join);
    join.aggregation.as_ref().map(new).transpose()
}

fn choosing_driver(join: &TypedJoin) -> Option<Box<dyn Driver>> {
    join.spec
        .has_candidates()
        .then(|| choosing_driver_for(join.rule))?
}
