//! Runs tasks as CI does: each in a process of its own, timed, in two lanes side by side.

use crate::{parse, shell, task, tasks};
use anyhow::{Result, ensure};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use wait4::Wait4;
use xshell::Shell;

/// Cargo locks its folder, so the jobs that build in `target` share a lane.
const HOST_LANE: &[&str] = &[
    "format",
    "xtask",
    "tests",
    "training_files",
    "old_x86",
    "lints",
    "features",
    "examples",
    "instructions",
    "api",
    "compat",
    "package",
    "build_cost",
    "defmt",
    "c_lints",
    "fuzz",
];
/// These build in `target/cross`.
const TARGET_LANE: &[&str] = &["cross", "wasm", "c_library", "c_compat", "mpi"];
/// These need neither folder, and go to the lane that is free.
const SPARE: &[&str] = &["candle", "rust_version", "python"];

struct Outcome<'a> {
    job: &'a str,
    passed: bool,
    cpu: Duration,
    elapsed: Duration,
}

pub fn run(_: &Shell, jobs: &[&str]) -> Result<()> {
    for job in jobs {
        task::find(tasks::ALL, task_of(job))?;
    }
    let start = Instant::now();
    let mut outcomes = if jobs.is_empty() {
        both_lanes(start)?
    } else {
        jobs.iter().map(|job| run_job(job, start, true)).collect::<Result<_>>()?
    };

    outcomes.sort_by_key(|outcome| std::cmp::Reverse(outcome.cpu));
    println!("CPU time  elapsed");
    for Outcome { job, cpu, elapsed, .. } in &outcomes {
        println!("{:>6} s {:>6} s  {job}", cpu.as_secs(), elapsed.as_secs());
    }
    let failed: Vec<_> =
        outcomes.iter().filter(|outcome| !outcome.passed).map(|outcome| outcome.job).collect();
    ensure!(failed.is_empty(), "{}, after {} s", failed.join(", "), start.elapsed().as_secs());
    println!("== passed after {} s", start.elapsed().as_secs());
    Ok(())
}

fn task_of(job: &str) -> &str {
    job.split(' ').next().unwrap_or(job)
}

fn both_lanes(start: Instant) -> Result<Vec<Outcome<'static>>> {
    let spare = Mutex::new(SPARE.iter());
    let lane = |jobs: &'static [&str]| -> Result<Vec<_>> {
        let spare = std::iter::from_fn(|| spare.lock().expect("taking a job cannot panic").next());
        jobs.iter().chain(spare).map(|job| run_job(job, start, false)).collect()
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| lane(TARGET_LANE));
        let mut outcomes = lane(HOST_LANE)?;
        outcomes.extend(other.join().expect("the other lane has panicked")?);
        Ok(outcomes)
    })
}

/// A job is a task with its arguments. It also fails if the Rust compiler warns in it. Unless it is
/// `alone`, its output is held back to its end, so that the lanes do not mix.
fn run_job(job: &str, start: Instant, alone: bool) -> Result<Outcome<'_>> {
    let began = start.elapsed();
    println!("== {job}, at {} s", began.as_secs());
    let (reader, writer) = std::io::pipe()?;
    let mut child = Command::new(std::env::current_exe()?)
        .args(job.split(' '))
        .env("CARGO_INCREMENTAL", "0")
        .env("RUSTC_WRAPPER", shell::root().join(".ci/rustc-wrapper"))
        // The compiler's allocator is faster with huge pages.
        .env("MALLOC_CONF", "thp:always,metadata_thp:always")
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut log = String::new();
    for line in BufReader::new(reader).split(b'\n') {
        let line = format!("{}\n", String::from_utf8_lossy(&line?));
        if alone {
            print!("{line}");
        }
        log += &line;
    }
    let used = child.wait4()?;
    if !alone {
        print!("== output of {job}\n{log}");
    }
    let warning = parse::cargo::compiler_warning(&log);
    if let Some(place) = warning {
        println!("the compiler warns at {place}");
    }
    let passed = used.status.success() && warning.is_none();
    if !passed {
        println!("== FAILED: {job}");
    }
    Ok(Outcome { job, passed, cpu: used.rusage.utime + used.rusage.stime, elapsed: start.elapsed() - began })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_known_tasks_are_left_out() {
        let jobs: Vec<_> = [HOST_LANE, TARGET_LANE, SPARE].concat().into_iter().map(task_of).collect();
        let left_out: Vec<_> =
            tasks::ALL.iter().map(|task| task.name).filter(|name| !jobs.contains(name)).collect();
        // `cross` runs the optimized tests on NEON, all of `c_programs`, and the first step of `linking`.
        assert_eq!(left_out, ["ci", "optimized_tests", "c_programs", "linking"]);
    }
}
