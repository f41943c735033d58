//! Files that a job comes back to: they grow, are rotated and renamed, and new ones appear beside them.
//!
//! ```text
//!           ╭──────────────────────── a look ─────────────────────────╮
//! position ─▶ listing ─▶ recognition ─▶ survey ────────▶ order ───────▶ reader ─▶ batches, and the next position
//!    ▲        what is    which file     what is unread,  by first        │
//!    │        there      is which       new, or gone     times           │
//!    ╰───────────────────────────────── watch, under `follow` ◀──────────╯
//! ```
//!
//! A file is known by its content. Its name, and what the system says of it, only spare the job from opening a file
//! that cannot have changed. `text` and `typed` are the two kinds of file, and `source` is their face as a table.

mod listing;
mod look;
mod order;
mod reader;
mod recognition;
mod source;
mod survey;
mod text;
mod typed;
mod watch;

pub(super) use source::open_growing;
