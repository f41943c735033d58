//! Avro, as files and as the messages of a topic. `arrow-avro` decodes both.
//!
//! Data is always decoded with the schema that it was written with. `columns` then gives it the plain types that the
//! joins and every output can take, and `evolution` brings the rows of several schemas into one table.

pub(crate) mod columns;
pub(crate) mod evolution;
pub(crate) mod file;
#[cfg(feature = "kafka")]
pub(crate) mod messages;
