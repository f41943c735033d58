//! What the Python package calls. It is no part of the crate's API.
//!
//! The package passes its keywords as text, and its inputs as locations or as tables. They fill in a `Job`, just as the
//! command's flags do, so a keyword means what its flag means. A [`JoinCall`] can then be run in four ways:
//!
//! | Way | For | Gives |
//! |---|---|---|
//! | `by_position` | frames in memory | the positions of the rows, from which Python takes the result |
//! | `stream` | readers, `LazyFrame`s and table providers | batches |
//! | `job` | a call with an `output` | a file, a folder or a topic |
//! | `gaps` | `timejoin.gaps` | a report |
//!
//! Nothing here calls Python. Whatever a run has to say waits in a [`Listener`] until the caller's thread asks.

mod by_position;
mod call;
mod errors;
mod in_row_order;
mod jobs;
mod listener;
pub mod options;
mod stream;

pub use by_position::{FrameInput, JoinedFrames};
pub use call::{JoinCall, input_at, input_of};
pub use errors::{is_unreadable, is_without_files, message_of};
pub use jobs::{Gaps, inspect, run_job, sql_job, tables_read_by, threads_of};
pub use listener::{JoinReport, Listener};
pub use options::Keywords;
pub use stream::{JoinStream, StreamEvent, StreamSettings};

pub use crate::columnar::{with_category_orders, without_notes};
pub use crate::frames::{Frame, Joined, LatePositions, Positions, Source, taken_in_chunks};
