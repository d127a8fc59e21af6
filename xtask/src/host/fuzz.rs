//! Builds the fuzz targets with the flags that cargo-fuzz would pass, on any toolchain, and runs each.
//! CONTRIBUTING.md lists the variables that change the build.

use crate::install::apt;
use crate::shell::{self, Run, setting};
use anyhow::{Context, Result, bail, ensure};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

const INSTRUMENTED: &str = "--cfg=fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";

/// Without arguments the run is CI's: quick, and unoptimized, since optimizing would add five minutes.
pub fn run(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let (seconds, named) = arguments.split_first().unwrap_or((&"3", &[]));
    seconds.parse::<NonZeroU32>().context("usage: cargo xtask fuzz [SECONDS [NAME...]]")?;
    sh.change_dir("fuzz");
    let package = super::describe(sh, "losskit-fuzz")?;
    let targets = if named.is_empty() { package.targets("bin") } else { named.to_vec() };
    ensure!(!targets.is_empty(), "fuzz/Cargo.toml lists no target");
    let built = build(sh, &targets, arguments.is_empty() || setting("QUICK").is_some())?;
    targets.iter().try_for_each(|target| fuzz(sh, &built, target, seconds))
}

/// Returns the folder of the programs.
fn build(sh: &Shell, targets: &[&str], quick: bool) -> Result<PathBuf> {
    let (sanitizer, profile) = (setting("SANITIZER"), setting("PROFILE").unwrap_or("dev".into()));
    let mut flags = INSTRUMENTED.to_owned();
    if let Some(sanitizer) = &sanitizer {
        ensure!(!quick, "a sanitizer must instrument everything, so it needs SECONDS and cannot be QUICK");
        sh.set_var("RUSTC_BOOTSTRAP", "1");
        flags += &format!(" -Zsanitizer={sanitizer}");
    }
    // libFuzzer is C++.
    apt::programs(sh, &[("c++", "g++")])?;

    let mut options: Vec<_> = targets.iter().map(|target| format!("--bin={target}")).collect();
    let mut configure = |packages: &[&str], settings: &[&str]| {
        for package in packages {
            let key = format!("profile.{profile}.package.{package}");
            options.extend(settings.iter().map(|setting| format!("--config={key}.{setting}")));
        }
    };
    if setting("OPTIMIZED").is_some() {
        // Only the packages that hold the kernels' code, so that the other dependencies serve again.
        // Every target takes some of that code from the C library, even when it is itself optimized.
        let release = ["opt-level=3", "debug-assertions=false", "overflow-checks=false", "codegen-units=16"];
        configure(&["losskit", "losskit-c", "losskit-fuzz"], &release);
    }
    let (directory, built) = if quick {
        sh.set_var("RUSTC_WRAPPER", shell::root().join(".ci/rustc-wrapper"));
        sh.set_var("LOSSKIT_RUSTFLAGS", flags);
        // Cargo does not see a wrapper's flags. A setting of their own keeps these builds apart from plain ones.
        configure(&["losskit", "losskit-c"], &["codegen-units=2"]);
        (shell::target_dir(), shell::target_dir())
    } else {
        sh.set_var("RUSTFLAGS", flags);
        // Naming the host keeps the flags away from build scripts and macros.
        let host = shell::host_tuple(sh)?;
        options.push(format!("--target={host}"));
        let directory = sh.current_dir().join("target").join(sanitizer.as_deref().unwrap_or("plain"));
        (directory.clone(), directory.join(host))
    };
    cmd!(sh, "cargo build -q --locked {options...} --profile {profile} --target-dir {directory}")
        .checked()?;
    Ok(built.join(if profile == "dev" { "debug" } else { &profile }))
}

fn fuzz(sh: &Shell, built: &Path, target: &str, seconds: &str) -> Result<()> {
    let corpus = sh.create_dir(format!("corpus/{target}"))?;
    let artifacts = sh.create_dir(format!("artifacts/{target}"))?;
    let seed = setting("SEED").unwrap_or("1".into());
    let (passed, log) = cmd!(
        sh,
        "{built}/{target} {corpus} -max_total_time={seconds} -seed={seed} -artifact_prefix={artifacts}/"
    )
    .args(["-max_len=512", "-len_control=0", "-timeout=60", "-malloc_limit_mb=64"])
    .attempt()?;
    sh.write_file(artifacts.join("log"), &log)?;
    if !passed {
        let is_progress = |line: &str| {
            line.strip_prefix('#').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        let report: Vec<_> = log.lines().filter(|line| !is_progress(line)).collect();
        bail!("the target {target}:\n{}", report[report.len().saturating_sub(80)..].join("\n"));
    }
    println!("{target}: {}", log.lines().find(|line| line.starts_with("Done")).unwrap_or("done"));
    Ok(())
}
