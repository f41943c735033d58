//! Topics as inputs and outputs.

mod checkpoints;
mod mock;
mod operations;
mod real;
mod topics;
