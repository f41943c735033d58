//! Messages name an option in backticks, so that each front end can spell it in its own way.
//!
//! The command turns `` `max_buffer_per_side` `` into its flag, and SQL and Python show it as it is. The helpers for
//! plurals in messages are here too.

/// The text, with each option as `spell` writes it. A user's text, in single quotes, stays as it is.
pub(crate) fn with_options(text: &str, spell: impl Fn(&str) -> String) -> String {
    let (mut spelled, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['`', '\'']) {
        let (before, marked) = rest.split_at(start);
        let (mark, after) = marked.split_at(1);
        spelled.push_str(before);

        let is_apostrophe = mark == "'" && before.ends_with(char::is_alphanumeric);
        let closes = |(end, _): &(usize, &str)| {
            mark == "`" || !after[end + 1..].starts_with(char::is_alphanumeric)
        };
        let Some((end, _)) = after
            .match_indices(mark)
            .find(closes)
            .filter(|_| !is_apostrophe)
        else {
            spelled.push_str(mark);
            rest = after;
            continue;
        };
        // An option is a word of its own, and no part of a file's name.
        let goes_on = after[end + 1..]
            .strip_prefix('.')
            .unwrap_or(&after[end + 1..])
            .starts_with(|next: char| next.is_alphanumeric() || "_-/".contains(next));
        let stands_alone = !goes_on
            && !spelled.ends_with(|last: char| last.is_alphanumeric() || "_-/".contains(last));
        match mark {
            "`" if stands_alone => spelled.push_str(&spell(&after[..end])),
            _ => spelled.push_str(&marked[..end + 2]),
        }
        rest = &after[end + 1..];
    }
    spelled + rest
}

pub(crate) fn in_backticks(option: &str) -> String {
    format!("`{option}`")
}

/// A number with its noun: `1 row`, `2 rows`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The same as the subject of a sentence: `1 row is`, `2 rows are`.
pub(crate) fn counted_with_verb(count: usize, noun: &str) -> String {
    format!(
        "{} {}",
        counted(count, noun),
        if count == 1 { "is" } else { "are" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_options_but_not_the_text_of_a_cell() {
        let spelled = |text| with_options(text, str::to_uppercase);
        assert_eq!(
            spelled("the join's `size`, or A's `key`"),
            "the join's SIZE, or A's KEY"
        );
        assert_eq!(
            spelled("'it's `size`' is no time: give `schema`"),
            "'it's `size`' is no time: give SCHEMA"
        );
        assert_eq!(
            spelled("logs/`key` or `time`.csv: `size`."),
            "logs/`key` or `time`.csv: SIZE."
        );
        assert_eq!(spelled("`size`: a lone ' or `"), "SIZE: a lone ' or `");
    }
}
