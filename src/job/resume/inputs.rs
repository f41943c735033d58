//! A job's inputs from one plan to the next: where each stands, and which types it has or asks for.
//!
//! Planning opens them, and may do so several times before a plan stands. Only an epoch that has run moves them on.

use std::collections::BTreeMap;
use std::sync::Mutex;

use datafusion::common::{Result, internal_datafusion_err};

use crate::error::lock;
use crate::job::checkpoint::store::Store;
use crate::job::definition::JobInput;
use crate::job::run::Run;
use crate::source::{Location, OpenedTable, ReadOptions, SavedTypes, Start, Turn, TypeChange};

#[derive(Default, Clone)]
struct Slot {
    /// With the types that the last plan had.
    start: Start,
    /// As the last plan had it, or the first attempt at one.
    earlier: Option<OpenedTable>,
    /// The types that it has asked for since.
    wider: Option<SavedTypes>,
    refused: Vec<TypeChange>,
    /// Some plan of this run has read it.
    has_been_read: bool,
    /// As the plan at hand has it.
    now: Option<(JobInput, OpenedTable)>,
    /// The table of which it is a second reading, and whose types it shares.
    second_of: Option<String>,
}

impl Slot {
    fn gives_up_nanoseconds(&self) -> bool {
        let (Some(wider), Some(earlier), Some((input, _))) =
            (&self.wider, &self.start.types, &self.now)
        else {
            return false;
        };
        wider.gives_up_nanoseconds(earlier, |column| input.options.roles.may_be_time(column))
    }
}

/// By the names of their tables.
pub(crate) struct Inputs {
    slots: Mutex<BTreeMap<String, Slot>>,
    /// If not, the types of a live input are those of its first rows for good.
    pub(super) can_widen: bool,
}

impl Inputs {
    pub(super) fn new(store: &Store, can_widen: bool) -> Result<Self> {
        let inputs = Self {
            slots: Mutex::default(),
            can_widen,
        };
        inputs.stand_at(store)?;
        Ok(inputs)
    }

    /// For queries that are planned once.
    pub fn plain() -> Self {
        Self {
            slots: Mutex::default(),
            can_widen: false,
        }
    }

    /// Sets each input to where the last save has it.
    fn stand_at(&self, store: &Store) -> Result<()> {
        let mut slots = lock(&self.slots);
        for saved in store
            .of_last(|last| last.inputs.clone())
            .iter()
            .flat_map(|inputs| inputs.iter())
        {
            let start = &mut slots.entry(saved.table.clone()).or_default().start;
            (start.position, start.types) = (saved.position.clone(), saved.types.clone());
            start.sample = store.sample_of(saved)?;
        }
        Ok(())
    }

    pub async fn open(&self, run: &Run<'_>, table: &str, input: &JobInput) -> Result<OpenedTable> {
        let slot = lock(&self.slots)
            .entry(table.to_owned())
            .or_default()
            .clone();
        let types = match (&slot.wider, &slot.start.types) {
            (Some(wider), Some(earlier)) => Some(wider.without(&slot.refused, earlier)),
            (_, earlier) => earlier.clone(),
        };
        let start = Start {
            types,
            ..slot.start.clone()
        };
        self.open_at(run, table, input, slot, start).await
    }

    /// For the other side of a join whose two sides read the table `first`. Each needs a position of its own, unless the
    /// table is read from its start each time, or cannot be read twice. Returns the name of the reading to use.
    pub async fn open_twice(
        &self,
        run: &Run<'_>,
        first: &str,
        second: &str,
    ) -> Result<(String, OpenedTable)> {
        let (input, opened) = self.opened(first)?;
        if !opened.source.goes_on() || Location::of(&input.location) == Location::Pipe {
            return Ok((first.to_owned(), opened));
        }
        let mut slot = lock(&self.slots)
            .entry(second.to_owned())
            .or_default()
            .clone();
        (slot.second_of, slot.refused) = (Some(first.to_owned()), input.options.refused.clone());
        // A topic's newest offsets may have moved since the first reading has asked for them.
        let position = slot
            .start
            .position
            .clone()
            .or_else(|| opened.first_position());
        let start = Start {
            types: opened.source.saved_types(),
            position,
            is_second_reading: true,
            ..slot.start.clone()
        };
        Ok((
            second.to_owned(),
            self.open_at(run, second, &input, slot, start).await?,
        ))
    }

    async fn open_at(
        &self,
        run: &Run<'_>,
        table: &str,
        input: &JobInput,
        mut slot: Slot,
        start: Start,
    ) -> Result<OpenedTable> {
        let (job, resuming) = (run.job, &run.job.resuming);
        let widens = self.can_widen && input.options.live;
        let input = JobInput {
            options: ReadOptions {
                widens,
                refused: slot.refused.clone(),
                ..input.options.clone()
            },
            ..input.clone()
        };
        let start = Start {
            turn: match () {
                _ if resuming.finishes => Turn::Last,
                _ if resuming.follows => Turn::Following,
                _ if job.saves() => Turn::OneOfMany,
                _ => Turn::Only,
            },
            is_saved: job.saves(),
            // A gap is accepted once, by the first plan that reads on.
            accepts_gap: resuming.accepts_gap && !slot.has_been_read,
            fixes_header: run.format.is_untyped(),
            outputs: job.locations_written().map(str::to_owned).collect(),
            ..start
        };
        let opened = match &slot.earlier {
            None => Box::pin(run.open(&input, start)).await?,
            Some(earlier) => {
                let opening =
                    Box::pin(earlier.open_again(&run.ctx, &input.location, &input.options, start));
                let opened = run.interrupt.unless_raised(opening).await?;
                run.inputs.add(&input.location, &opened);
                opened
            }
        };
        if slot.earlier.is_none() {
            slot.start.types = slot.start.types.or_else(|| opened.source.saved_types());
            slot.earlier = Some(opened.clone());
        }
        slot.now = Some((input, opened.clone()));
        lock(&self.slots).insert(table.to_owned(), slot);
        Ok(opened)
    }

    /// A table as the plan at hand has opened it.
    pub fn opened(&self, table: &str) -> Result<(JobInput, OpenedTable)> {
        let opened = lock(&self.slots)
            .get(table)
            .and_then(|slot| slot.now.clone());
        opened.ok_or_else(|| internal_datafusion_err!("the table {table} is not open"))
    }

    /// An epoch has ended with a save, for a new plan.
    pub(super) fn move_on(&self, store: &Store, has_migrated: bool) -> Result<()> {
        self.stand_at(store)?;
        let mut slots = lock(&self.slots);
        let mut proposals = Vec::new();
        for (name, slot) in slots.iter_mut() {
            let opened = slot.now.as_ref().map(|(_, opened)| opened.clone());
            let wider = opened.as_ref().and_then(OpenedTable::take_wider_types);
            proposals.extend(
                wider.map(|wider| (slot.second_of.as_ref().unwrap_or(name).clone(), wider)),
            );
            // A job in format 1 was opened under its old flags, and has read nothing.
            (slot.earlier, slot.wider) = (opened.filter(|_| !has_migrated), None);
            slot.has_been_read = !has_migrated;
        }
        for (name, wider) in proposals {
            slots.entry(name).or_default().wider.get_or_insert(wider);
        }
        // The join counts in the finer unit of its sides. For a time in the year 9999, both must give up nanoseconds.
        let has_far_time = slots.values().any(Slot::gives_up_nanoseconds);
        for slot in slots.values_mut() {
            if let Some((input, _)) = slot.now.take()
                && has_far_time
                && slot.second_of.is_none()
            {
                let types = slot.wider.take().or_else(|| slot.start.types.clone());
                let is_time = |column: &str| input.options.roles.may_be_time(column);
                slot.wider = types.map(|types| types.without_nanoseconds(is_time));
            }
        }
        Ok(())
    }

    /// What the inputs ask for, each with its table.
    pub(super) fn changes(&self) -> Vec<(String, TypeChange)> {
        let of_slot = |(name, slot): (&String, &Slot)| {
            let changes = slot
                .wider
                .iter()
                .zip(&slot.start.types)
                .flat_map(|(wider, earlier)| wider.changes_from(earlier));
            Vec::from_iter(
                changes
                    .filter(|change| !slot.refused.contains(change))
                    .map(|change| (name.clone(), change)),
            )
        };
        lock(&self.slots).iter().flat_map(of_slot).collect()
    }

    pub(super) fn set_refused(&self, changes: &[(String, TypeChange)], are_refused: bool) {
        for (name, slot) in lock(&self.slots).iter_mut() {
            for (_, change) in changes.iter().filter(|(table, _)| table == name) {
                slot.refused.retain(|other| other != change);
                slot.refused.extend(are_refused.then(|| change.clone()));
            }
        }
    }
}
