//! What only the binary can show: flags, exit statuses, pipes, signals and the files that it writes.

mod bad_input;
mod basics;
mod gaps;
mod metrics;
mod pipes;
mod ranges;
mod round_trip;
mod run_zone;
mod s3;
mod safe_writing;
mod scripts;
mod strays;
mod widening;
