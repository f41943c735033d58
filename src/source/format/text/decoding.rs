//! Bytes in any encoding, as UTF-8.
//!
//! Everything above this works on UTF-8. Unless an option or a byte order mark names the encoding, it is chosen at the
//! first byte beyond ASCII, and reported as a guess.

use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use datafusion::common::{Result, plan_datafusion_err};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::source::error::cannot_read;
use crate::source::schema::guess::Guess;
use crate::source::store::bytes::{Bytes, peek};

/// The detector sees this much, from the first byte beyond ASCII.
const SAMPLE_BYTES: usize = 1 << 16;
/// Without this hint, the detector takes a short `£5` for Polish.
const WESTERN: &[u8] = b"uk";

pub(crate) struct Decoded {
    source: Bytes,
    /// `None` while the text is ASCII, which every candidate reads alike.
    encoding: Option<&'static Encoding>,
    is_given: bool,
    /// A live source is not kept waiting for a whole sample.
    is_live: bool,
}

impl Decoded {
    pub fn new(name: &str, source: Bytes, given: Option<&str>, is_live: bool) -> Result<Self> {
        let (head, source) = peek(source, 3).map_err(|error| cannot_read(name, error))?;
        let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        // The detector does not know UTF-16.
        let unmarked = match head[..] {
            [1..=255, 0, ..] => Some(UTF_16LE),
            [0, 1..=255, ..] => Some(UTF_16BE),
            _ => None,
        };
        let encoding = marked
            .or(given.map(encoding_named).transpose()?)
            .or(unmarked);
        let source = encoding.into_iter().fold(source, transcoded);
        Ok(Self {
            source,
            encoding,
            is_given: given.is_some(),
            is_live,
        })
    }

    /// For the rest of a text that has been UTF-8 so far, or even ASCII.
    pub fn in_the_middle(source: Bytes, is_beyond_ascii: bool) -> Self {
        Self {
            source,
            encoding: is_beyond_ascii.then_some(UTF_8),
            is_given: false,
            is_live: false,
        }
    }

    pub fn known_encoding(&self) -> Option<&'static str> {
        self.encoding.map(Encoding::name)
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.unwrap_or(UTF_8)
    }

    pub fn guess(&self) -> Option<Guess> {
        let encoding = self
            .encoding
            .filter(|encoding| !self.is_given && *encoding != UTF_8)?;
        let name = encoding.name();
        Some(if [UTF_16LE, UTF_16BE].contains(&encoding) {
            Guess::note(
                name,
                format!("the text is read as {name}"),
                "`encoding` says so outright",
            )
        } else {
            let finding = format!("the text is not all UTF-8, and is read as {name}");
            Guess::warning(
                name,
                finding,
                "if letters come out wrong, name the right one with `encoding`",
            )
        })
    }

    fn detect(&mut self, mut sample: Vec<u8>) -> io::Result<()> {
        let start = Encoding::ascii_valid_up_to(&sample).saturating_sub(8);
        let (mut has_ended, step) = (false, if self.is_live { 1 } else { SAMPLE_BYTES });
        let is_enough = |sample: &[u8]| {
            sample.len() >= start + SAMPLE_BYTES
                || (step == 1 && sample.last().is_some_and(u8::is_ascii))
        };
        while !has_ended && !is_enough(&sample) {
            has_ended = self
                .source
                .by_ref()
                .take(step as u64)
                .read_to_end(&mut sample)?
                < step;
        }

        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let end = start + SAMPLE_BYTES;
        detector.feed(
            &sample[start..end.min(sample.len())],
            has_ended && sample.len() <= end,
        );
        let encoding = detector.guess(Some(WESTERN), Utf8Detection::Allow);
        let rest = std::mem::replace(&mut self.source, Box::new(io::empty()));
        let rest = Box::new(Cursor::new(sample).chain(rest));
        // A mark that is not at the text's start is no mark, and its bytes count.
        self.source = if encoding == UTF_8 {
            rest
        } else {
            transcoded(rest, encoding)
        };
        self.encoding = Some(encoding);
        Ok(())
    }
}

impl Read for Decoded {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(into)?;
        if self.encoding.is_some() || into[..count].is_ascii() {
            return Ok(count);
        }
        self.detect(into[..count].to_vec())?;
        self.source.read(into)
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        plan_datafusion_err!(
            "`encoding`: '{label}' is not known; give one like utf-8, utf-16le or windows-1252"
        )
    })
}

/// UTF-8 passes as it is, so that a bad byte in it can be named, and is not replaced.
fn transcoded(source: Bytes, encoding: &'static Encoding) -> Bytes {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(Some(encoding).filter(|encoding| *encoding != UTF_8));
    Box::new(builder.utf8_passthru(true).strip_bom(true).build(source))
}
