//! What the reader decided without being told, as data that every front end shows.

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::spec::{in_backticks, with_options};

/// Something about a file that the reader decided by itself, and the option that overrides it.
///
/// It prints as one line, such as ``bank.csv: the text is read as windows-1252; `encoding` names another``.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guess {
    file: String,
    /// What it is about. Files of one table that agree on this share a guess.
    topic: String,
    finding: String,
    /// Names options in backticks, and holds no text from the file.
    advice: &'static str,
    /// The finding names options too. Any text from the file in it is in single quotes.
    finding_has_options: bool,
    is_warning: bool,
    more_files: usize,
}

impl Guess {
    pub(crate) fn note(topic: impl Into<String>, finding: String, advice: &'static str) -> Self {
        Self {
            file: String::new(),
            topic: topic.into(),
            finding,
            advice,
            finding_has_options: false,
            is_warning: false,
            more_files: 0,
        }
    }

    pub(crate) fn warning(topic: impl Into<String>, finding: String, advice: &'static str) -> Self {
        Self {
            is_warning: true,
            ..Self::note(topic, finding, advice)
        }
    }

    pub(crate) fn warning_with_options(
        topic: String,
        finding: String,
        advice: &'static str,
    ) -> Self {
        Self {
            finding_has_options: true,
            ..Self::warning(topic, finding, advice)
        }
    }

    /// The file or table that it is about.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Whether another reading is possible. If not, the data proves the guess, and it is a mere note.
    pub fn is_warning(&self) -> bool {
        self.is_warning
    }

    /// The line, with each option as `spell` writes it.
    pub(crate) fn spelled(&self, spell: impl Fn(&str) -> String) -> String {
        let others = if self.more_files > 0 {
            format!(" (and {} more)", self.more_files)
        } else {
            "".into()
        };
        let finding = match self.finding_has_options {
            true => &with_options(&self.finding, &spell),
            false => &self.finding,
        };
        format!(
            "{}{others}: {finding}; {}",
            self.file,
            with_options(self.advice, spell)
        )
    }
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(in_backticks))
    }
}

type Listener = Box<dyn Fn(&Guess) + Send>;

#[derive(Default)]
struct Told {
    /// Each with the further files that it holds for.
    guesses: Vec<(Guess, HashSet<String>)>,
    listener: Option<Listener>,
    /// The rows that could not be read, and were set aside.
    bad_rows: Arc<AtomicUsize>,
}

/// The guesses about one table. Some are made only while its rows are read.
#[derive(Clone, Default)]
pub(crate) struct Guesses(Arc<Mutex<Told>>);

impl Guesses {
    fn lock(&self) -> MutexGuard<'_, Told> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Telling a topic again brings its finding up to date.
    pub(crate) fn tell(&self, file: &str, guess: Guess) {
        let (guess, mut told) = (
            Guess {
                file: file.to_owned(),
                ..guess
            },
            self.lock(),
        );
        let is_alike =
            |known: &Guess| known.topic == guess.topic && known.is_warning == guess.is_warning;
        match told.guesses.iter_mut().find(|(known, _)| is_alike(known)) {
            Some((known, _)) if known.file == file => known.finding = guess.finding,
            Some((known, others)) => known.more_files += usize::from(others.insert(guess.file)),
            None => {
                log::log!(
                    if guess.is_warning {
                        log::Level::Warn
                    } else {
                        log::Level::Info
                    },
                    "{guess}"
                );
                told.listener.iter().for_each(|listener| listener(&guess));
                told.guesses.push((guess, HashSet::new()));
            }
        }
    }

    pub(crate) fn bad_rows(&self) -> Arc<AtomicUsize> {
        Arc::clone(&self.lock().bad_rows)
    }

    pub fn list(&self) -> Vec<Guess> {
        self.lock()
            .guesses
            .iter()
            .map(|(guess, _)| guess.clone())
            .collect()
    }

    /// The listener hears of the guesses so far, and of each new one.
    pub fn listen(&self, listener: impl Fn(&Guess) + Send + 'static) {
        let mut told = self.lock();
        told.guesses.iter().for_each(|(guess, _)| listener(guess));
        told.listener = Some(Box::new(listener));
    }
}

impl fmt::Debug for Guesses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.list()).finish()
    }
}
