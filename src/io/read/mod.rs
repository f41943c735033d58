//! Tables from files as people save them, from pipes and from Kafka.

mod backlog;
mod blocking_table;
mod bytes;
mod clock_order;
mod fingerprint;
mod guess;
mod in_thread;
mod ipc;
mod ipc_frames;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "kafka")]
mod kafka_options;
mod known_file;
mod lakes;
mod listing;
mod live;
mod merged_schema;
mod open;
mod opened;
mod option_types;
mod options;
mod parquet;
mod parquet_codes;
mod parquet_int96;
mod pipe;
mod placed_in_order;
mod position;
mod resumable;
mod roles;
mod s3_objects;
mod sealed_files;
mod selection;
mod stream_table;
mod text;
mod typed_times;
mod unread_files;
mod workbook;
mod zone;

pub use guess::Guess;
#[cfg(all(feature = "kafka", feature = "cli"))]
pub(crate) use in_thread::in_thread;
#[cfg(feature = "kafka")]
pub use kafka_options::{KafkaOptions, KafkaStart};
pub use open::open_table;
pub use opened::OpenedTable;
pub use option_types::{BadTimes, ClockChange};
pub use options::{READ_OPTIONS, ReadOptions};
#[cfg(feature = "cluster")]
pub(crate) use parquet::ParquetTable;
#[cfg(feature = "cli")]
pub(crate) use text::{BAD_TIMES_ADVICE, JSON_TEXT, NO_TIME, TRIM_ZEROS};
#[cfg(feature = "cli")]
pub(crate) use {
    known_file::KnownFile,
    open::is_stream,
    pipe::name_of,
    position::{InputPosition, Locate, Sample, SampleFacts},
    resumable::{ResumableInput, Resuming},
    roles::{DateAndTime, Roles},
};
