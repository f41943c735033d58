//! A join's lengths in ticks, and the calendar that they follow.
//!
//! Calendar lengths and tumbling windows follow `window_zone`. Without one, zoned times follow the run's `timezone`, and
//! else UTC. Times without a zone are local times already, whose clocks never change.

use std::sync::Arc;

use datafusion::common::Result;

use crate::columnar::{
    BusinessDays, CalendarBounds, LocalCalendar, LocalDays, Moves, TimeScale, WindowSize, ZoneRules,
};
use crate::joiner::FrameBounds;
use crate::spec::{Amount, JoinSpec, RuleSpec};

pub(super) struct Timing {
    pub rule: RuleSpec,
    pub calendar_bounds: Option<Arc<CalendarBounds>>,
    pub local_days: Option<Arc<LocalDays>>,
    pub horizons: Option<Arc<Moves>>,
    pub frames: Vec<FrameBounds>,
    /// The zone whose calendar it follows, if it follows any.
    pub calendar_zone: Option<ZoneRules>,
}

impl Timing {
    /// It puts the zone that is followed into `spec`, and into `scale`, which shows the edges of windows in it.
    pub fn new(
        spec: &mut JoinSpec,
        scale: &mut TimeScale,
        timezone: Option<&String>,
    ) -> Result<Self> {
        let can_follow_zone = spec.size.is_some_and(Amount::fits_local_days)
            || spec.calendar_lengths().next().is_some();
        if spec.window_zone.is_none() && can_follow_zone && scale.is_zoned() {
            spec.window_zone = timezone.cloned();
        }
        let mut zone = ZoneRules::utc();
        if let Some(given) = &spec.window_zone {
            zone = ZoneRules::named("window_zone", given)?;
            scale.show_in(Arc::clone(&zone.name))?;
        }

        let calendar = LocalCalendar::new(zone.clone(), BusinessDays::new(&spec.holidays)?, scale);
        let calendar = Arc::new(calendar);
        let rule_of =
            |spec: &JoinSpec| RuleSpec::of(spec)?.in_ticks(|length| calendar.extent(length, scale));
        let exact_bounds_of = |spec: &JoinSpec| {
            let bounds = spec.calendar_bounds()?;
            Some(Arc::new(CalendarBounds::new(
                Arc::clone(&calendar),
                bounds,
                scale,
            )))
        };
        let windows = spec.each_window();
        let (mut rule, mut frames) = (rule_of(&windows[0])?, Vec::new());
        for window in &windows {
            let own = rule_of(window)?;
            if let Some((bounds, _)) = own.window() {
                let exact = exact_bounds_of(window).map(|exact| exact as _);
                frames.push(FrameBounds { bounds, exact });
            }
            if windows.len() > 1 {
                rule = rule.with_window_of(own);
            }
        }
        let horizons = Moves::new(&spec.horizons, &calendar, scale)?.map(Arc::new);
        if let (RuleSpec::Lookups { moves, .. }, Some(horizons)) = (&mut rule, &horizons) {
            *moves = horizons.extent;
        }
        let local_days = match (rule, spec.size) {
            (RuleSpec::Tumbling { offset, .. }, Some(size))
                if size.is_calendar() || spec.window_zone.is_some() =>
            {
                Some(Arc::new(LocalDays {
                    zone: zone.clone(),
                    size: match size.steps.months {
                        0 => WindowSize::Ticks(scale.length(size)),
                        months => WindowSize::Months(months),
                    },
                    second: scale.length(Amount::SECOND),
                    offset,
                }))
            }
            _ => None,
        };
        Ok(Self {
            rule,
            calendar_zone: (local_days.is_some() || spec.calendar_lengths().next().is_some())
                .then_some(zone),
            local_days,
            horizons,
            calendar_bounds: exact_bounds_of(spec).filter(|_| frames.is_empty()),
            frames,
        })
    }
}

/// What the user may not expect of a join's calendar, once its [`Timing`] is made.
pub(super) fn calendar_note(spec: &JoinSpec, scale: &TimeScale) -> Option<&'static str> {
    let has_lengths = spec.calendar_lengths().next().is_some();
    let counts_business_days = (spec.calendar_lengths()).any(|own| own.steps.business_days != 0);
    let follows_utc = scale.is_zoned() && spec.window_zone.is_none();
    Some(match spec.size {
        Some(size) if follows_utc && size.is_whole_days() => {
            "the days of the tumbling join are UTC's; for local days, give `window_zone`"
        }
        _ if !spec.holidays.is_empty() && !counts_business_days => {
            "`holidays` changes nothing here: only a length in business days, such as 2bd, skips them"
        }
        _ if follows_utc && has_lengths => {
            "the calendar lengths follow the days of UTC; for local days, give `window_zone`"
        }
        None if spec.window_zone.is_some() && !has_lengths => {
            "`window_zone` changes nothing here: a day is 24 hours in 1d, and follows the zone in 1cd"
        }
        _ => return None,
    })
}
