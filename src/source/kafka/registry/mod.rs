//! A schema registry with Confluent's API, which gives the schema for the id at the start of each message.
//!
//! `http` makes the requests, and waits while the registry is down. `schemas` is what an input and an output ask of it.
//! A schema may use types that are registered by themselves, and `references` puts those into it.

mod http;
mod references;
pub(crate) mod schemas;
