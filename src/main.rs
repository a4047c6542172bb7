//! The `quorate` command line.

mod cli;

/// A large problem is millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What Linux gives a main thread. Windows gives an eighth of it.
const STACK_BYTES: usize = 8 << 20;

fn main() -> std::process::ExitCode {
    match std::thread::Builder::new().name("main".into()).stack_size(STACK_BYTES).spawn(cli::main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => cli::main(),
    }
}
