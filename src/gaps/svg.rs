//! The report as a picture that stands by itself, with no script, font or style sheet from outside.
//!
//! It has the bounds as its title, the histogram with chance drawn over it, and the findings as its caption.

use std::fmt::{self, Write};

use super::histogram::Histogram;
use super::report::{GapReport, Suggestion};
use super::round::round_lengths;

const WIDTH: f64 = 860.0;
const MARGIN: f64 = 28.0;
/// The edges of the plot.
const LEFT: f64 = 96.0;
const RIGHT: f64 = WIDTH - 2.0 * MARGIN;
const TOP: f64 = 118.0;
const BOTTOM: f64 = 390.0;
const LINE: f64 = 19.0;
/// About how wide a character is, as no font is at hand to ask.
const CHARACTER: f64 = 7.2;

/// Blue and orange stay apart in print, and for those who confuse red and green.
const PAIRS: &str = "#2f6db3";
const CHANCE: &str = "#d9730d";
const BOUNDS: &str = "#e3edf8";
const INK: &str = "#1f2328";
const FAINT: &str = "#59636e";
const GRID: &str = "#d8dde3";

/// XML allows no control characters, even escaped.
fn escaped(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

/// Breaks a sentence into lines that fit the picture.
fn wrapped(sentence: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in sentence.split(' ') {
        let fits = |line: &&mut String| {
            ((line.len() + word.len()) as f64) < (WIDTH - 2.0 * MARGIN) / CHARACTER
        };
        match lines.last_mut().filter(fits) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

/// The end of a label, if all of it would not fit half a line.
fn shortened(label: &str) -> String {
    match label.char_indices().rev().nth(48) {
        Some((start, _)) if start > 4 => format!(
            "{}…{}",
            String::from_iter(label.chars().take(3)),
            &label[start..]
        ),
        _ => label.to_owned(),
    }
}

fn short_count(count: f64) -> String {
    match count {
        1e9.. => format!("{}G", count / 1e9),
        1e6.. => format!("{}M", count / 1e6),
        1e5.. => format!("{}k", count / 1e3),
        _ => count.to_string(),
    }
}

fn text(out: &mut String, (x, y): (f64, f64), attributes: &str, text: &str) -> fmt::Result {
    writeln!(
        out,
        r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#,
        escaped(text)
    )
}

fn rectangle(
    out: &mut String,
    (left, right): (f64, f64),
    (top, bottom): (f64, f64),
    colour: &str,
) -> fmt::Result {
    let (width, height) = (right - left, bottom - top);
    writeln!(
        out,
        r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
    )
}

fn path(out: &mut String, points: &[(f64, f64)], colour: &str, width: f64) -> fmt::Result {
    let points = Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
    writeln!(
        out,
        r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
    )
}

/// Where gaps and counts lie in the picture.
struct Axes {
    first: i128,
    last: i128,
    /// The pairs between two lines of the grid, and at the top.
    step: f64,
    most: f64,
}

impl Axes {
    fn of(histogram: &Histogram) -> Self {
        let (first, height) = (histogram.bars[0].from, histogram.height());
        let power = 10_f64.powf((height / 5.0).log10().floor()).max(1.0);
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|digit| 5.0 * digit * power >= height)
            .unwrap_or(10.0)
            * power;
        Self {
            first,
            last: first + histogram.width * histogram.bars.len() as i128,
            step,
            most: (height / step).ceil() * step,
        }
    }

    fn x(&self, gap: i128) -> f64 {
        LEFT + (RIGHT - LEFT) * (gap - self.first) as f64 / (self.last - self.first) as f64
    }

    fn y(&self, pairs: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * pairs / self.most
    }
}

impl GapReport {
    pub fn to_svg(&self) -> String {
        let mut out = String::new();
        _ = self.write_svg(&mut out);
        out
    }

    fn write_svg(&self, out: &mut String) -> fmt::Result {
        let title = match &self.suggestion {
            Some(Suggestion { bounds, .. }) => {
                let [lower, upper] = [bounds.start(), bounds.end()].map(|gap| self.length(*gap));
                format!("Suggested bounds: {lower} to {upper}")
            }
            None => "Nothing stands out from chance".to_owned(),
        };
        let caption = Vec::from_iter(self.caption().iter().flat_map(|sentence| wrapped(sentence)));
        let first_line = if self.fine.bars.is_empty() {
            TOP - LINE
        } else {
            BOTTOM + 4.0 * LINE
        };
        let height = first_line + LINE * caption.len() as f64 + MARGIN / 3.0;

        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0}" viewBox="0 0 {WIDTH} {height:.0}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">"#
        )?;
        writeln!(out, "<title>{}</title>", escaped(&title))?;
        rectangle(out, (0.0, WIDTH), (0.0, height), "#ffffff")?;
        text(
            out,
            (MARGIN, 40.0),
            r#"font-size="19" font-weight="bold""#,
            &title,
        )?;
        let sides = format!(
            "The time from {} to {}",
            shortened(&self.labels.a),
            shortened(&self.labels.b)
        );
        text(out, (MARGIN, 62.0), &format!(r#"fill="{FAINT}""#), &sides)?;
        if !self.fine.bars.is_empty() {
            self.write_legend(out)?;
            self.write_plot(out)?;
        }
        for (line, words) in caption.iter().enumerate() {
            text(out, (MARGIN, first_line + LINE * line as f64), "", words)?;
        }
        writeln!(out, "</svg>")
    }

    fn caption(&self) -> Vec<String> {
        let found = self.suggestion.iter().flat_map(|suggestion| {
            let comparison = &suggestion.comparison;
            let pairs = comparison
                .policies
                .iter()
                .map(|own| format!("{} {}", own.policy, own.pairs));
            let pairs = (comparison.differing_rows > 0)
                .then(|| format!("Pairs: {}.", Vec::from_iter(pairs).join(", ")));
            [self.finding(suggestion), comparison.verdict()]
                .into_iter()
                .chain(pairs)
        });
        found.chain(self.remarks.iter().cloned()).collect()
    }

    fn write_legend(&self, out: &mut String) -> fmt::Result {
        let pairs = if self.has_key {
            "pairs of rows with equal keys"
        } else {
            "pairs of any two rows"
        };
        let bounds = self
            .suggestion
            .as_ref()
            .map(|_| ("suggested bounds", BOUNDS, 12.0));
        let (mut x, y) = (LEFT, TOP - 24.0);
        for (name, colour, height) in [
            (pairs, PAIRS, 12.0),
            ("what chance would give", CHANCE, 2.0),
        ]
        .into_iter()
        .chain(bounds)
        {
            rectangle(
                out,
                (x, x + 18.0),
                (y - height / 2.0, y + height / 2.0),
                colour,
            )?;
            text(out, (x + 24.0, y + 4.5), "", name)?;
            x += 36.0 + CHARACTER * name.len() as f64;
        }
        Ok(())
    }

    fn write_plot(&self, out: &mut String) -> fmt::Result {
        let (Histogram { width, bars }, axes) = (&self.fine, Axes::of(&self.fine));
        if let Some(Suggestion { bounds, .. }) = &self.suggestion {
            // A bar of one gap is drawn to the right of its mark, and lies within the bounds as a whole.
            let end = bounds.end() + if *width == self.grid { self.grid } else { 0 };
            rectangle(
                out,
                (axes.x(*bounds.start()), axes.x(end)),
                (TOP, BOTTOM),
                BOUNDS,
            )?;
        }
        self.write_axes(out, &axes)?;

        let mut chance = Vec::new();
        for bar in bars {
            let (left, right) = (axes.x(bar.from), axes.x(bar.from + width));
            rectangle(
                out,
                (left + 0.5, right - 0.5),
                (axes.y(bar.pairs), BOTTOM),
                PAIRS,
            )?;
            chance.extend([left, right].map(|x| (x, axes.y(bar.chance))));
        }
        path(out, &chance, CHANCE, 2.0)
    }

    fn write_axes(&self, out: &mut String, axes: &Axes) -> fmt::Result {
        let [centred, to_the_right] =
            ["middle", "end"].map(|anchor| format!(r#"text-anchor="{anchor}" fill="{FAINT}""#));
        for line in 0..=(axes.most / axes.step).round() as u32 {
            let pairs = f64::from(line) * axes.step;
            path(
                out,
                &[(LEFT, axes.y(pairs)), (RIGHT, axes.y(pairs))],
                if line == 0 { FAINT } else { GRID },
                1.0,
            )?;
            text(
                out,
                (LEFT - 8.0, axes.y(pairs) + 4.5),
                &to_the_right,
                &short_count(pairs),
            )?;
        }

        let length = axes.last - axes.first;
        let step = round_lengths(&self.scale)
            .into_iter()
            .find(|step| 8 * step >= length)
            .unwrap_or(length);
        for mark in
            (-(-axes.first).div_euclid(step)..=axes.last.div_euclid(step)).map(|mark| mark * step)
        {
            path(
                out,
                &[(axes.x(mark), BOTTOM), (axes.x(mark), BOTTOM + 5.0)],
                FAINT,
                1.0,
            )?;
            text(
                out,
                (axes.x(mark), BOTTOM + 20.0),
                &centred,
                &self.length(mark),
            )?;
        }

        text(
            out,
            (LEFT.midpoint(RIGHT), BOTTOM + 42.0),
            &centred,
            "tB − tA",
        )?;
        let name = format!("pairs in each step of {}", self.length(self.fine.width));
        text(
            out,
            (-TOP.midpoint(BOTTOM), MARGIN + 4.0),
            &format!(r#"{centred} transform="rotate(-90)""#),
            &name,
        )
    }
}
