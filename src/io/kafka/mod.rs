//! What reading from Kafka and writing to it share.

mod address;
mod settings;
mod troubles;

pub(crate) use address::TopicAddress;
pub(crate) use settings::Settings;
pub(crate) use troubles::{PATIENCE, Troubles};
