//! What each join computes, mostly against the brute-force model.

mod aggregating;
mod batch;
mod calendars;
mod conditions;
mod exact_numbers;
mod horizons;
mod live;
mod local_days;
mod long_inputs;
mod matching;
mod pressure;
mod ranges;
mod types;
