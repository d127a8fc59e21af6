//! Guards the hot paths by instruction count, which no other load on the machine changes.
//!
//! Needs `valgrind` and an x86-64 CPU with AVX2. Fails if a count is over its budget.

mod workloads;

use losskit::Backend;
use std::error::Error;
use std::process::{Command, ExitCode};
use workloads::Inputs;

/// Instructions per element on AVX2, up to about 10% above what Rust 1.95 gives.
const BUDGETS: [(&str, f64); 14] = [
    ("sigmoid", 12.7),
    ("squared-error", 3.3),
    ("hinge", 4.9),
    ("softmax-10", 20.6),
    ("softmax-1000", 5.3),
    ("probabilities-12", 14.2),
    ("weighted-sum", 1.6),
    ("smoothed-1000", 6.8),
    ("dense-1000", 10.4),
    ("int8-1000", 6.8),
    ("channels-first-21", 13.5),
    ("one-row-12", 93.0),
    ("one-kernel-12", 31.6),
    ("top-k-all", 158.0),
];

/// The instructions of a process that makes the named call `repeats` times.
fn count(name: &str, repeats: usize) -> Result<f64, Box<dyn Error>> {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(std::env::current_exe()?)
        .args([name, &repeats.to_string()])
        .output()
        .map_err(|error| format!("valgrind: {error}"))?;
    let log = String::from_utf8_lossy(&output.stderr);
    let total =
        log.lines().find_map(|line| line.split_once("Collected : ")).filter(|_| output.status.success());
    Ok(total.ok_or_else(|| format!("{name} failed:\n{log}"))?.1.parse()?)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (inputs, mut out) = (Inputs::new(65_536), vec![0.0; 65_536]);
    let paths: Vec<_> = inputs.hot_paths(1).into_iter().chain(inputs.side_paths()).collect();
    let find = |name: &str| paths.iter().find(|path| path.0 == name).ok_or(format!("no workload {name}"));
    if let [_, name, repeats] = &std::env::args().collect::<Vec<_>>()[..] {
        let (call, repeats) = (&find(name)?.2, repeats.parse()?);
        Backend::Avx2.run(|| (0..repeats).for_each(|_| call(&mut out))).ok_or("this CPU has no AVX2")?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut passed = true;
    for (name, budget) in BUDGETS {
        let each = (count(name, 2)? - count(name, 1)?) / find(name)?.1 as f64;
        println!("{name}: {each:.2} instructions per element, budget {budget}");
        passed &= each <= budget;
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
