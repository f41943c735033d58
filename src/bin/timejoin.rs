//! The `timejoin` command. Its code is in the library's `cli` module, which can use the private parts.
//!
//! The Python package starts the same code, so only the choice of allocator is here.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    datafusion_timejoin::cli::main(std::env::args_os()).into()
}
