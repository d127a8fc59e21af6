//! The checks of this repository. `cargo xtask` lists them, and CONTRIBUTING.md is the manual.
//!
//! The tasks in `host`, `cross` and `c` run programs. What those print is read in `parse`, whose
//! functions take text and so have unit tests.

mod c;
mod ceiling;
mod ci;
mod cross;
mod host;
mod install;
mod parse;
mod shell;
mod task;
mod tasks;
mod test_program;

use std::process::ExitCode;

fn main() -> ExitCode {
    shell::forget_cargo_run();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["help" | "-h" | "--help"] => {
            print!("usage: cargo xtask TASK [ARGUMENT...]\n\n{}", task::list(tasks::ALL));
            Ok(())
        }
        [name, arguments @ ..] => task::find(tasks::ALL, name).and_then(|task| task.run(arguments)),
    };
    if let Err(error) = outcome {
        eprintln!("FAILED: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
