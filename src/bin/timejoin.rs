//! The `timejoin` command. Its code is in the library's `cli` module, which can use the private parts.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    datafusion_timejoin::cli::main()
}
