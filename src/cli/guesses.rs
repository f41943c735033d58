//! Shows what the reader guessed, with its options spelled as flags.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::progress::Notes;
use super::spelling::as_flag;
use crate::source::Guess;

pub(super) fn line(guess: &Guess) -> String {
    format!(
        "{}: {}",
        if guess.is_warning() {
            "warning"
        } else {
            "note"
        },
        guess.spelled(as_flag)
    )
}

/// Prints each guess once, though a file may be opened for both sides.
#[derive(Clone)]
pub(super) struct Teller {
    notes: Notes,
    is_quiet: bool,
    told: Arc<Mutex<HashSet<String>>>,
}

impl Teller {
    pub fn new(notes: Notes, is_quiet: bool) -> Self {
        Self {
            notes,
            is_quiet,
            told: Arc::default(),
        }
    }

    pub fn tell(&self, guess: &Guess) {
        self.say(line(guess), guess.is_warning());
    }

    pub fn note(&self, text: &str) {
        self.say(format!("note: {text}"), false);
    }

    fn say(&self, line: String, is_warning: bool) {
        let is_new = self
            .told
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(line.clone());
        if is_new && (is_warning || !self.is_quiet) {
            self.notes.print(&line);
        }
    }
}
