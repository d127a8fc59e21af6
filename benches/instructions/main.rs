//! Guards the hot paths by instruction count, which no other load on the machine changes.
//!
//! Built for x86-64, it needs `valgrind` and a CPU with AVX2. Built for AArch64, it needs `qemu-aarch64`.
//! It fails if a count is over its budget.

mod emulated;
#[path = "../workloads/mod.rs"]
mod workloads;

use losskit::Backend;
use std::error::Error;
use std::process::{Command, ExitCode};
use workloads::Inputs;

/// Instructions per element on AVX2 and on NEON, up to about 10% above what Rust 1.95 and 1.94 give.
const BUDGETS: [(&str, [f64; 2]); 21] = [
    ("sigmoid", [12.7, 22.2]),
    ("unweighted-sigmoid", [9.1, 16.8]),
    ("squared-error", [3.3, 5.3]),
    ("hinge", [4.9, 7.5]),
    ("softmax-2", [59.6, 62.2]),
    ("softmax-10", [20.6, 28.3]),
    ("softmax-1000", [4.7, 8.2]),
    ("softmax-8000", [4.3, 7.7]),
    ("probabilities-12", [14.2, 20.8]),
    ("probabilities-1000", [4.4, 8.0]),
    ("logistic", [3.5, 7.7]),
    ("weighted-sum", [0.98, 1.67]),
    ("smoothed-1000", [5.6, 9.8]),
    ("dense-1000", [10.4, 18.6]),
    ("int8-1000", [5.7, 10.3]),
    ("int8-probabilities-10", [31.5, 40.2]),
    ("channels-first-21", [13.5, 19.9]),
    ("one-row-12", [93.0, 93.0]),
    ("one-kernel-12", [31.2, 46.1]),
    ("top-k-all", [158.0, 134.0]),
    ("product", [0.37, 0.44]),
];

const IS_NEON: bool = cfg!(target_arch = "aarch64");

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
    let paths: Vec<_> =
        inputs.hot_paths(1).into_iter().chain(inputs.side_paths()).chain(inputs.inference_paths()).collect();
    let find = |name: &str| paths.iter().find(|path| path.0 == name).ok_or(format!("no workload {name}"));
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, name, repeats] => {
            let (call, repeats) = (&find(name)?.2, repeats.parse()?);
            Backend::Avx2.run(|| (0..repeats).for_each(|_| call(&mut out))).ok_or("this CPU has no AVX2")?;
            return Ok(ExitCode::SUCCESS);
        }
        [_, argument] if argument == emulated::TRACED => {
            for (name, _) in BUDGETS {
                let call = &find(name)?.2;
                emulated::mark_in_trace();
                call(&mut out);
                emulated::mark_in_trace();
            }
            return Ok(ExitCode::SUCCESS);
        }
        _ => {}
    }

    let (traced, mut passed) = (if IS_NEON { emulated::counts()? } else { vec![] }, true);
    for (index, (name, budgets)) in BUDGETS.into_iter().enumerate() {
        let total = if IS_NEON {
            *traced.get(index).ok_or("the trace is short")? as f64
        } else {
            count(name, 2)? - count(name, 1)?
        };
        let (each, budget) = (total / find(name)?.1 as f64, budgets[usize::from(IS_NEON)]);
        println!("{name}: {each:.3} instructions per element, budget {budget}");
        passed &= each <= budget;
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
