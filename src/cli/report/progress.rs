//! A line on the terminal that shows how long work is getting on.
//!
//! The line is drawn on standard error, from the counts of the running join. All other text for the terminal goes
//! through here too, so that the line is cleared first and never mixed into a result.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::stderr::note;
use crate::error::lock;
use crate::exec::TimeJoinExec;
use crate::plan::rows_in;
use crate::spec::PerSide;

/// Work that is done by now never shows a line.
const DELAY: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(200);

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Default)]
struct State {
    plan: Option<Weak<dyn ExecutionPlan>>,
    hidden: bool,
    rows: u64,
}

pub(crate) struct Progress {
    bar: ProgressBar,
    state: Arc<Mutex<State>>,
}

impl Progress {
    pub fn start(quiet: bool) -> Self {
        let progress = Self {
            bar: ProgressBar::hidden(),
            state: Arc::default(),
        };
        if !quiet && std::io::stderr().is_terminal() {
            let (bar, state) = (progress.bar.clone(), Arc::downgrade(&progress.state));
            std::thread::spawn(move || {
                std::thread::sleep(DELAY);
                let mut last = Instant::now() - DELAY;
                while let Some(state) = state.upgrade() {
                    draw(
                        &bar,
                        &mut lock(&state),
                        std::mem::replace(&mut last, Instant::now()).elapsed(),
                    );
                    drop(state);
                    std::thread::sleep(REFRESH);
                }
            });
        }
        progress
    }

    /// Shows the plan's time join for as long as the plan is kept.
    pub fn watch(&self, plan: &Plan) {
        let plan = Some(Arc::downgrade(plan));
        *lock(&self.state) = State {
            plan,
            ..State::default()
        };
    }

    pub fn around_output<T>(&self, write: impl FnOnce() -> T) -> T {
        if !self.bar.is_hidden() && std::io::stdout().is_terminal() {
            self.bar.suspend(write)
        } else {
            write()
        }
    }

    /// Prints a line above the progress line, from any thread.
    pub fn print(&self, line: &str) {
        self.bar.suspend(|| note(line));
    }

    pub fn hide(&self) {
        lock(&self.state).hidden = true;
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.hide();
    }
}

fn draw(bar: &ProgressBar, state: &mut State, since_last: Duration) {
    if state.hidden {
        return;
    }
    if bar.is_hidden() {
        bar.reset();
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    let plan = state.plan.as_ref().and_then(Weak::upgrade);
    let (mut template, mut message) = ("{spinner} {wide_msg}", "reading".to_owned());
    if let Some((plan, join)) = plan
        .as_ref()
        .and_then(|plan| Some((plan, TimeJoinExec::find(plan)?)))
    {
        let counts = join.counts();
        let rows = join.watch.lock().joined_rows as u64;
        let rate =
            (rows - std::mem::replace(&mut state.rows, rows)) as f64 / since_last.as_secs_f64();
        let totals: Option<usize> = join.children().into_iter().map(rows_in).sum();
        if plan.boundedness().is_unbounded() {
            let watched = join.watch.lock();
            let PerSide { a, b } = watched
                .watermarks
                .map(|tick| tick.map_or("-".to_owned(), |tick| join.typed.scale.show(tick)));
            message = format!(
                "{} rows/s, {} waiting, A at {a}, B at {b}",
                HumanCount(rate as u64),
                HumanCount(watched.waiting as u64)
            );
        } else if rows > 0 {
            message = format!(
                "rows: {}, pairs: {}",
                HumanCount(rows),
                HumanCount(counts.pairs as u64)
            );
            if let Some(total) = totals {
                template = "{bar:30} {percent}% {wide_msg}";
                bar.set_length(total as u64);
                bar.set_position(rows);
            }
        }
    }
    bar.set_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()),
    );
    bar.set_message(message);
    bar.tick();
}
