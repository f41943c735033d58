//! It has no code. See `Cargo.toml`.
