//! Tables from files as people save them, from pipes and from Kafka.

mod backlog;
mod bad_rows;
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
mod overlap;
mod parquet;
mod parquet_codes;
mod parquet_columns;
mod parquet_file;
mod parquet_int96;
mod pipe;
mod placed_in_order;
mod position;
mod resumable;
mod reversed;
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
pub(crate) use overlap::{Output, check_outputs, files_read_by};
pub(crate) use text::JSON_TEXT;
#[cfg(feature = "cli")]
pub(crate) use text::{BAD_TIMES_ADVICE, NO_TIME};
#[cfg(feature = "cli")]
pub(crate) use {
    known_file::KnownFile,
    open::is_stream,
    pipe::name_of,
    position::{InputPosition, Locate, Sample, SampleFacts},
    resumable::{ResumableInput, Resuming},
    roles::{DateAndTime, Roles},
};
#[cfg(feature = "cluster")]
pub(crate) use {parquet::ParquetTable, typed_times::InTimezone};
