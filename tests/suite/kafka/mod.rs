//! Topics as inputs and outputs.

mod checkpoints;
mod mock;
mod real;
mod topics;
