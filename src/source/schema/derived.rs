//! Cells that are made from others: a member of a JSON object, and a date with a time of day.
//!
//! A join can name `user.id`, or a date and a time, as one column. The cell is made for each row before inference or
//! conversion sees it, so both treat it like any other.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;

use super::kind::is_missing_marker;
use super::record::{CellAt, Form, Record, cell_of};
use crate::source::options::roles::DateAndTime;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Derivation {
    /// By its dotted name.
    Member(String),
    DateAndTime(DateAndTime),
}

#[derive(Debug, Clone)]
pub(crate) struct Derived {
    pub derivation: Derivation,
    /// The column of the very name and the one with the object, or the date and the time of day.
    parts: [CellAt; 2],
    /// The dotted name within the object.
    path: String,
    /// Some input has had the columns to make it from.
    pub is_found: bool,
    text: Vec<u8>,
    form: Form,
}

impl Derived {
    pub fn new(derivation: Derivation) -> Self {
        let parts = [CellAt::Absent, CellAt::Absent];
        Self {
            derivation,
            parts,
            path: String::new(),
            is_found: false,
            text: Vec::new(),
            form: Form::Plain,
        }
    }

    /// Finds its parts among an input's columns and folders.
    pub fn locate(&mut self, names: &[String], partitions: &[(String, String)]) {
        let source = |wanted: &str| {
            let is_alike = |name: &String| name.to_lowercase() == wanted.to_lowercase();
            let cell = names
                .iter()
                .position(|name| name == wanted)
                .or_else(|| names.iter().position(is_alike));
            let folder = || partitions.iter().find(|(name, _)| is_alike(name));
            cell.map(CellAt::Place)
                .or_else(|| folder().map(|(_, value)| CellAt::Folder(value.clone())))
        };
        let parts = match &self.derivation {
            Derivation::Member(name) => {
                let parent = name
                    .rmatch_indices('.')
                    .find_map(|(dot, _)| Some((source(&name[..dot])?, dot)));
                self.path = parent
                    .as_ref()
                    .map_or("", |(_, dot)| &name[dot + 1..])
                    .to_owned();
                self.is_found |= parent.is_some();
                [source(name), parent.map(|(source, _)| source)]
            }
            Derivation::DateAndTime(DateAndTime { date, time }) => {
                let parts = [source(date), source(time)];
                self.is_found |= parts.iter().all(Option::is_some);
                parts
            }
        };
        self.parts = parts.map(|part| part.unwrap_or(CellAt::Absent));
    }

    /// Makes the cell of this row.
    pub fn fill(&mut self, record: &Record) {
        let [(first, form), (second, _)] = self.parts.each_ref().map(|part| part.of(record));
        self.text.clear();
        self.form = Form::Plain;
        match self.derivation {
            Derivation::DateAndTime(_) => join_date_and_time(first, second, &mut self.text),
            Derivation::Member(_) if !first.is_empty() || form != Form::Plain => {
                self.text.extend_from_slice(first);
                self.form = form;
            }
            Derivation::Member(_) => {
                if let Some(Ok((text, form))) = member(second, &self.path).map(cell_of) {
                    self.text.extend_from_slice(text.as_bytes());
                    self.form = form;
                }
            }
        }
    }

    pub fn cell(&self) -> (&[u8], Form) {
        (&self.text, self.form)
    }
}

/// Nothing is written unless both are there.
pub(crate) fn join_date_and_time(date: &[u8], time: &[u8], joined: &mut Vec<u8>) {
    if [date, time]
        .iter()
        .all(|part| !part.is_empty() && !is_missing_marker(part))
    {
        // Spreadsheets and databases write a date as its midnight.
        let midnights = [" 00:00:00", "T00:00:00", " 00:00", " 0:00"];
        let bare = midnights
            .iter()
            .find_map(|midnight| date.strip_suffix(midnight.as_bytes()));
        [bare.unwrap_or(date), b" ", time]
            .iter()
            .for_each(|part| joined.extend_from_slice(part));
    }
}

fn member<'a>(object: &'a [u8], path: &str) -> Option<&'a RawValue> {
    let members: HashMap<Cow<str>, &RawValue> = serde_json::from_slice(object).ok()?;
    let child = |wanted: &str| {
        let mut alike = members
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
        members
            .get(wanted)
            .or_else(|| Some(alike.next().filter(|_| alike.next().is_none())?.1))
            .copied()
    };
    let deeper =
        |(dot, _): (usize, &str)| member(child(&path[..dot])?.get().as_bytes(), &path[dot + 1..]);
    child(path).or_else(|| path.rmatch_indices('.').find_map(deeper))
}
