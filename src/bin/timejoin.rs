//! The `timejoin` command. Its code is in the library's `cli` module, which can use the private parts.
//!
//! The Python package starts the same code, so only the choice of allocator is here.

use datafusion_timejoin::cli::{self, Allocator};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> std::process::ExitCode {
    cli::main(std::env::args_os()).into()
}
