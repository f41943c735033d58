//! All that there is to tell about the reading of one input: the guesses, and the rows that went elsewhere.
//!
//! Some of it is known when the input is opened, and some only while its rows are read, on other threads. So a
//! report is shared, and a listener can hear of each guess as it is made.

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use log::Level;

use super::guess::Guess;
use super::saved_types::SavedTypes;
use super::set_aside::SetAside;
use crate::error::lock;

type Listener<T> = Box<dyn Fn(&T) + Send>;

#[derive(Default)]
struct Told {
    /// Each with the further files that it holds for.
    guesses: Vec<(Guess, HashSet<String>)>,
    listener: Option<Listener<Guess>>,
    hears_of_waits: Option<Listener<str>>,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// The rows that could not be read, and were set aside or dropped.
    pub bad_rows: usize,
    /// The rows that have left a live pipe.
    pub piped_rows: usize,
    /// For each scan of that pipe, the rows that it has passed on.
    pub passed_on: Vec<Arc<AtomicUsize>>,
}

impl Counts {
    /// The rows that have left the pipe, but that some scan since the last call has not passed on.
    pub fn take_undelivered(&mut self) -> usize {
        let scans = self.passed_on.drain(..);
        let fewest = scans.map(|rows| rows.load(Ordering::Relaxed)).min();
        fewest.map_or(0, |rows| self.piped_rows.saturating_sub(rows))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Report {
    told: Arc<Mutex<Told>>,
    counts: Arc<Mutex<Counts>>,
    proposal: Arc<Mutex<Option<SavedTypes>>>,
    /// Under a checkpoint, the bad rows of files that no position counts yet.
    pub set_aside: Arc<Mutex<SetAside>>,
}

impl Report {
    /// Telling a topic again brings its finding up to date. From another file, it only counts that file.
    pub fn tell(&self, file: &str, mut guess: Guess) {
        guess.file = file.to_owned();
        let mut told = lock(&self.told);
        let is_alike =
            |known: &Guess| known.topic == guess.topic && known.is_warning() == guess.is_warning();
        match told.guesses.iter_mut().find(|(known, _)| is_alike(known)) {
            Some((known, _)) if known.file == file => known.finding = guess.finding,
            Some((known, others)) => known.more_files += usize::from(others.insert(guess.file)),
            None => {
                let level = if guess.is_warning() {
                    Level::Warn
                } else {
                    Level::Info
                };
                log::log!(level, "{guess}");
                told.listener.iter().for_each(|listener| listener(&guess));
                told.guesses.push((guess, HashSet::new()));
            }
        }
    }

    pub fn guesses(&self) -> Vec<Guess> {
        Vec::from_iter(
            lock(&self.told)
                .guesses
                .iter()
                .map(|(guess, _)| guess.clone()),
        )
    }

    /// The listener hears of the guesses so far, and of each new one.
    pub fn listen(&self, listener: impl Fn(&Guess) + Send + 'static) {
        let mut told = lock(&self.told);
        told.guesses.iter().for_each(|(guess, _)| listener(guess));
        told.listener = Some(Box::new(listener));
    }

    /// The listener hears of each wait for a service at once, which may be while the input is still being opened.
    pub fn listen_for_waits(&self, listener: impl Fn(&str) + Send + 'static) {
        lock(&self.told).hears_of_waits = Some(Box::new(listener));
    }

    #[cfg(feature = "kafka")]
    pub fn tell_of_wait(&self, text: &str) {
        match &lock(&self.told).hears_of_waits {
            Some(listener) => listener(text),
            None => log::warn!("{text}"),
        }
    }

    /// A reader has met a row that needs these types, and has stopped before it. The first proposal stands.
    pub fn propose(&self, wider: SavedTypes) {
        lock(&self.proposal).get_or_insert(wider);
    }

    pub fn take_proposal(&self) -> Option<SavedTypes> {
        lock(&self.proposal).take()
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.told, &other.told)
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        lock(&self.counts)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.guesses()).finish()
    }
}
