//! Keeps text in CSV and TSV from being run by a spreadsheet, by putting `'` before it.
//!
//! Users' text must stay text when the file is opened. By default only cells that would really run get the mark, and
//! they are counted so that the summary can say so.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Which text gets the mark.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Escaping {
    /// What a spreadsheet would run. `@handle` and `+1(555)0100` stay as they are.
    #[default]
    WhatWouldRun,
    /// All that starts as a formula can, unless it is a number.
    EverySign,
    Nothing,
}

/// Its clones count together, so one note covers all the outputs of a run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Formulas {
    escaping: Escaping,
    escaped: Arc<AtomicUsize>,
}

impl Formulas {
    /// With the same count.
    pub fn escaping(&self, escaping: Escaping) -> Self {
        Self {
            escaping,
            escaped: Arc::clone(&self.escaped),
        }
    }

    pub fn are_kept(&self) -> bool {
        self.escaping == Escaping::Nothing
    }

    /// Marks the text from `start` on, if that is called for.
    #[inline]
    pub fn escape(&self, start: usize, out: &mut Vec<u8>) {
        if matches!(out.get(start), Some(b'=' | b'+' | b'-' | b'@' | ..=b' '))
            && self.is_marked(&out[start..])
        {
            out.insert(start, b'\'');
            self.escaped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// The cells that got the mark without anyone asking, since the last call.
    pub fn take_unasked(&self) -> usize {
        let escaped = self.escaped.swap(0, Ordering::Relaxed);
        if self.escaping == Escaping::WhatWouldRun {
            escaped
        } else {
            0
        }
    }

    fn is_marked(&self, text: &[u8]) -> bool {
        let is_number =
            || str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok_and(f64::is_finite));
        // A function's name may be in any script, and end in digits, as LOG10 does.
        let calls = |rest: &[u8]| {
            let before_brackets = rest.split(|byte| *byte == b'(').rev().skip(1);
            before_brackets.into_iter().any(|before| {
                let name = String::from_utf8_lossy(before);
                name.trim_end_matches(|last: char| last.is_ascii_digit())
                    .ends_with(char::is_alphabetic)
            })
        };
        match (self.escaping, text.trim_ascii_start()) {
            (Escaping::Nothing, _) => false,
            (Escaping::EverySign, _) if matches!(text, [b'\t' | b'\r', ..]) => true,
            (Escaping::EverySign, [b'=' | b'+' | b'-' | b'@', ..]) => !is_number(),
            (_, [b'=', ..]) => true,
            (_, [b'+' | b'-' | b'@', rest @ ..]) => rest.contains(&b'|') || calls(rest),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_escaped(escaping: Escaping, text: &str) -> bool {
        let mut out = text.as_bytes().to_vec();
        Formulas::default().escaping(escaping).escape(0, &mut out);
        out != text.as_bytes()
    }

    #[test]
    fn by_default_only_what_would_run_is_marked() {
        for text in [
            "=1+1",
            " =A1",
            "@SUM(A1)",
            "+LOG10(5)",
            "-2+3+cmd|' /C calc'!A0",
            "+СУММ(A1)",
        ] {
            assert!(is_escaped(Escaping::WhatWouldRun, text), "{text}");
            assert!(
                is_escaped(Escaping::EverySign, text) && !is_escaped(Escaping::Nothing, text),
                "{text}"
            );
        }
        for text in ["@handle", "+1(555)0100", "-", "- a note (short)"] {
            assert!(
                !is_escaped(Escaping::WhatWouldRun, text) && is_escaped(Escaping::EverySign, text),
                "{text}"
            );
        }
        assert!(
            !is_escaped(Escaping::EverySign, "-12.50") && !is_escaped(Escaping::EverySign, "a=b")
        );
    }
}
