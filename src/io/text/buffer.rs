//! A window of UTF-8 text that slides over a stream in any encoding.

use std::io::{ErrorKind, Read};

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err, plan_datafusion_err};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::io::bytes::{Bytes, peek};
use crate::io::listing::cannot_read;

const CHUNK: usize = 1 << 18;
pub(super) const LONGEST_ROW: usize = 64 << 20;

pub(super) fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label(label.as_bytes()).ok_or_else(|| {
        plan_datafusion_err!(
            "--encoding: '{label}' is not known; give one like utf-8, utf-16le or windows-1252"
        )
    })
}

pub(super) struct Buffer {
    pub name: String,
    source: Bytes,
    decoder: Decoder,
    raw: Vec<u8>,
    pub text: Vec<u8>,
    /// The first byte not yet consumed, and its line.
    pub start: usize,
    pub line: usize,
    pub ended: bool,
    /// UTF-8 was a guess, and nothing but ASCII has been seen to support it.
    only_guessed: bool,
    /// What turns out not to be UTF-8 is read as Windows-1252, unless it has been UTF-8 before.
    pub encoding: &'static Encoding,
}

impl Buffer {
    pub fn new(name: &str, source: Bytes, given: Option<&str>) -> Result<Self> {
        let (head, source) = peek(source, 3).map_err(|error| cannot_read(name, error))?;
        let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        let known = marked.or(given.map(encoding_named).transpose()?).or(match head[..] {
            [1..=255, 0, ..] => Some(UTF_16LE),
            [0, 1..=255, ..] => Some(UTF_16BE),
            _ => None,
        });
        let encoding = known.unwrap_or(UTF_8);
        let decoder = if marked.is_some() {
            encoding.new_decoder_with_bom_removal()
        } else {
            encoding.new_decoder_without_bom_handling()
        };
        let (raw, text) = (vec![0; CHUNK], Vec::new());
        Ok(Self {
            name: name.to_owned(),
            source,
            decoder,
            raw,
            text,
            start: 0,
            line: 1,
            ended: false,
            only_guessed: known.is_none(),
            encoding,
        })
    }

    pub fn unread(&self) -> &[u8] {
        &self.text[self.start..]
    }

    /// Reads once more from the source. It drops what has been consumed.
    pub fn fill(&mut self) -> Result<()> {
        if self.unread().len() > LONGEST_ROW {
            return Err(self.error(format!(
                "the row is longer than the limit of {} MiB; is a quote left open?",
                LONGEST_ROW >> 20
            )));
        }
        self.text.drain(..self.start);
        self.start = 0;
        // A long row is scanned again after each read, so reads grow with it.
        let wanted = self.text.len().max(CHUNK);
        self.raw.resize(wanted, 0);
        let mut count = 0;
        while !self.ended
            && (count == 0 || (self.text.len() > 4 * CHUNK && count < wanted / 2) || self.is_undecided(count))
        {
            self.raw.resize(self.raw.len().max(count + 4), 0);
            match self.source.read(&mut self.raw[count..]) {
                Ok(read) => (count, self.ended) = (count + read, read == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(cannot_read(&self.name, error)),
            }
        }
        self.decode(count)
    }

    /// The first byte beyond ASCII has come, but too few after it to tell whether it is UTF-8.
    fn is_undecided(&self, count: usize) -> bool {
        let (settled, last) = self.raw[..count].split_at(count.saturating_sub(3));
        self.only_guessed
            && std::str::from_utf8(last).is_err_and(|error| error.error_len().is_none())
            && settled.is_ascii()
    }

    fn decode(&mut self, count: usize) -> Result<()> {
        let (filled, raw) = (self.text.len(), &self.raw[..count]);
        if self.only_guessed && raw.is_ascii() {
            self.text.extend_from_slice(raw);
        } else {
            if self.only_guessed {
                self.only_guessed = false;
                let error = std::str::from_utf8(raw).err();
                let begins_well = |valid: usize| !raw[..valid].is_ascii();
                if error.is_some_and(|error| {
                    (error.error_len().is_some() || self.ended) && !begins_well(error.valid_up_to())
                }) {
                    self.encoding = encoding_rs::WINDOWS_1252;
                    self.decoder = self.encoding.new_decoder_without_bom_handling();
                }
            }
            self.text.resize(
                filled + self.decoder.max_utf8_buffer_length_without_replacement(count).unwrap_or(0),
                0,
            );
            let (result, _, written) =
                self.decoder.decode_to_utf8_without_replacement(raw, &mut self.text[filled..], self.ended);
            self.text.truncate(filled + written);
            if let DecoderResult::Malformed(..) = result {
                let line = self.line + memchr::memchr_iter(b'\n', &self.text).count();
                return exec_err!(
                    "{}, line {line}: this is not {} text; name its encoding with --encoding",
                    self.name,
                    self.encoding.name()
                );
            }
        }
        if let Some(at) = memchr::memchr(0, &self.text[filled..]) {
            let line = self.line + memchr::memchr_iter(b'\n', &self.text[..filled + at]).count();
            return exec_err!(
                "{}, line {line}: a zero byte, so this is no text; a table is CSV, JSON Lines, Parquet or Arrow IPC",
                self.name
            );
        }
        Ok(())
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> DataFusionError {
        exec_datafusion_err!("{}, line {}: {problem}", self.name, self.line)
    }
}
