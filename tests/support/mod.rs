//! What the unit tests and the integration tests share. Each of the two uses only a part of it.

#![allow(dead_code, unused_imports)]

pub mod deadline;
pub mod files;
pub mod model;
pub mod model_batches;
pub mod model_calendar;
pub mod model_matching;
pub mod random;
pub mod tables;
