//! The order in which the unread parts of an input's files are read.
//!
//! It is that of their first times, with three exceptions. A reading that was broken off goes on first. The rotated
//! files of one log come before the log itself. And the rest of a file stays ahead of a new file that overlaps it, as
//! it would in one run over all the data.

use std::time::SystemTime;

use crate::source::format::first_times::Span;

/// What the order goes by.
#[derive(Debug, Clone, Copy)]
pub(super) struct Piece {
    pub is_under_way: bool,
    /// None of its file's rows has been read.
    pub is_new: bool,
    /// For a rotated file of an input that is one file: when it was last written to.
    pub rotated: Option<SystemTime>,
    /// `None` if it has no row with a time.
    pub span: Option<Span>,
}

/// The places of the pieces, which stand in the order of their paths, in the order in which to read them.
pub(super) fn reading_order(pieces: &[Piece]) -> Vec<usize> {
    // A new file without a time stays behind the one before it, as in a plain run.
    let firsts = pieces.iter().scan(i128::MIN, |before, piece| {
        let first = piece.span.map(|span| span.first);
        *before = first.unwrap_or(*before);
        Some(first.unwrap_or(if piece.is_new && piece.rotated.is_none() {
            *before
        } else {
            i128::MIN
        }))
    });
    let firsts = Vec::from_iter(firsts);
    let mut order = Vec::from_iter(0..pieces.len());
    let rank = |piece: &Piece| {
        (
            piece.rotated.is_none(),
            piece.rotated.is_some() && piece.is_new,
            !piece.is_under_way,
        )
    };
    order.sort_by_key(|place| {
        (
            rank(&pieces[*place]),
            firsts[*place],
            pieces[*place].is_new,
            pieces[*place].rotated,
            // Rotations in quick succession leave the same time of modification, and `.1` is newer than `.2`.
            pieces[*place]
                .rotated
                .and(pieces[*place].span)
                .map(|span| span.last),
        )
    });

    // Whichever goes second is late by as much as the other's end is ahead of its start.
    let goes_ahead = |rest: &Piece, new: &Piece| {
        let overlap = rest
            .span
            .zip(new.span)
            .is_some_and(|(rest, new)| rest.last - new.first <= new.last - rest.first);
        overlap && !rest.is_new && new.is_new && rank(rest) == rank(new)
    };
    for mut place in 1..order.len() {
        while place > 0 && goes_ahead(&pieces[order[place]], &pieces[order[place - 1]]) {
            order.swap(place - 1, place);
            place -= 1;
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new(first: i128, last: i128) -> Piece {
        Piece {
            is_under_way: false,
            is_new: true,
            rotated: None,
            span: Some(Span { first, last }),
        }
    }

    fn rest(first: i128, last: i128) -> Piece {
        Piece {
            is_new: false,
            ..new(first, last)
        }
    }

    #[test]
    fn first_times_decide() {
        assert_eq!(
            reading_order(&[new(10, 10), new(9, 9), rest(3, 4)]),
            [2, 1, 0]
        );
        assert_eq!(reading_order(&[rest(5, 5), new(3, 4)]), [1, 0]);
    }

    #[test]
    fn the_last_lines_of_an_hour_stay_ahead_of_the_next_hour() {
        assert_eq!(reading_order(&[rest(3605, 3606), new(3598, 7200)]), [0, 1]);
    }

    #[test]
    fn a_reading_that_was_broken_off_goes_on() {
        let under_way = Piece {
            is_under_way: true,
            ..rest(50, 90)
        };
        assert_eq!(reading_order(&[rest(1, 2), under_way]), [1, 0]);
    }

    #[test]
    fn rotated_files_come_before_their_log() {
        let rotated = |piece| Piece {
            rotated: Some(SystemTime::UNIX_EPOCH),
            ..piece
        };
        let pieces = [
            new(1, 1),
            rotated(new(8, 9)),
            rotated(new(5, 6)),
            rotated(rest(7, 7)),
        ];
        assert_eq!(reading_order(&pieces), [3, 2, 1, 0]);
        assert_eq!(
            reading_order(&[rotated(new(5, 9)), rotated(new(5, 5))]),
            [1, 0]
        );
    }
}
