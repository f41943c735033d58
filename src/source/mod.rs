//! The one way in: tables from files as people save them, from pipes, from S3 and from Kafka.
//!
//! ```text
//! store ────────── format ─────────────── schema ───────────▶ Source ─▶ adapt ─▶ TableProvider
//! where the bytes  text, workbook:        infer the types,    batches,  reverse,
//! are: a disk, S3  rows of cells          convert the cells   and a     place in
//! or a pipe        Parquet, Arrow: batches ─ widen ─────────▶ Position  a zone
//! ```
//!
//! [`open`] is the only dispatcher. It opens a location at a [`Start`](position::Start), which for a plain run is the
//! beginning, and for a job with a checkpoint is where the last run stopped. Whatever it finds becomes a
//! [`Source`](table::Source). A topic has no bytes to list, so `kafka` goes straight to `schema`.
//! Files that a job comes back to, and that change meanwhile, are the business of `growing`.

mod adapt;
mod error;
mod format;
mod given;
mod growing;
mod input;
#[cfg(feature = "kafka")]
mod kafka;
mod open;
mod opened;
mod options;
mod overlap;
mod pipe;
mod position;
mod schema;
mod store;
mod table;

#[cfg(feature = "cluster")]
pub(crate) use adapt::typed_times::InTimezone;
pub(crate) use error::{Change, ReadError, cannot_read};
#[cfg(feature = "cluster")]
pub(crate) use format::{parquet::source::ParquetTable, sequence::Sequence};
#[cfg(feature = "kafka")]
pub(crate) use kafka::client::{
    address::TopicAddress, describe::Description, error::TopicError, error::is_refusal,
    producer::TopicProducer, settings::REGISTRY_URL, settings::Settings,
    settings::TRANSACTIONAL_ID, troubles::Troubles,
};
#[cfg(feature = "kafka")]
pub use kafka::options::{KafkaOptions, KafkaStart};
#[cfg(feature = "kafka")]
pub(crate) use kafka::registry::schemas::Registry;
pub use open::open_table;
pub use opened::OpenedTable;
pub use options::named::KAFKA_OPTIONS;
pub(crate) use options::named::kafka_settings;
pub use options::read_options::{READ_OPTIONS, ReadOptions};
pub(crate) use options::roles::{DateAndTime, Roles};
pub(crate) use options::values::TypeChange;
pub use options::values::{BadTimes, ClockChange};
pub(crate) use overlap::{OutputPlace, check_outputs, files_read_by};
pub(crate) use position::{
    FilesPosition, Position, Progress, Sample, SampleFacts, SeenFile, Start, TextPlace, Turn,
};
pub use schema::guess::Guess;
pub(crate) use schema::kind::JSON_TEXT;
pub(crate) use schema::parse::clock_order::ClockOrder;
pub(crate) use schema::parse::zone::Zone;
pub(crate) use schema::problem::{BadCell, CellProblem};
pub(crate) use schema::report::Counts;
pub(crate) use schema::saved_types::SavedTypes;
pub(crate) use schema::set_aside::{BadLine, SetAside};
pub(crate) use store::known_file::{Checksum, KnownFile};
pub(crate) use store::location::{Location, name_of};
pub(crate) use store::registry::StoresOnDemand;
pub(crate) use store::s3::error::Right;
pub(crate) use store::s3::remote::Remote;
pub(crate) use store::scratch::Scratch;
pub(crate) use table::SourceTable;
