//! Releases of Rust and their targets, from rustup or else from conda-forge.

use super::{apt, lock};
use crate::shell::{self, Run};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

/// The budgets on other CPUs are measured with this compiler.
const CROSS_VERSION: &str = "1.94.0";
pub const BARE_TARGETS: [&str; 3] =
    ["thumbv7em-none-eabihf", "thumbv6m-none-eabi", "riscv32imc-unknown-none-elf"];
const HOSTED_TARGETS: [&str; 2] = ["aarch64-unknown-linux-gnu", "wasm32-unknown-unknown"];

fn is_active(sh: &Shell, version: &str) -> Result<bool> {
    Ok(cmd!(sh, "rustc --version").read()?.starts_with(&format!("rustc {version} ")))
}

/// Makes `cargo` and `rustc` that release.
pub fn switch_to(sh: &Shell, version: &str) -> Result<()> {
    if is_active(sh, version)? {
        return Ok(());
    }
    activate(sh, version, &format!("rust-{version}"), &[], &[])
}

/// Makes `cargo` and `rustc` the release for other CPUs, with the targets that most tasks need.
pub fn switch_to_cross(sh: &Shell) -> Result<()> {
    let mut options = vec!["--component=clippy,rust-src".to_owned()];
    options.extend(BARE_TARGETS.iter().chain(&HOSTED_TARGETS).map(|target| format!("--target={target}")));
    let mut packages = vec!["rust-src".to_owned()];
    packages.extend(HOSTED_TARGETS.map(|target| format!("rust-std-{target}")));
    activate(sh, CROSS_VERSION, "rust", &options, &packages)?;
    BARE_TARGETS.iter().try_for_each(|target| add_target(sh, target, "core", "3"))
}

/// `options` are for rustup. Where that fails, conda-forge's `packages` go into `folder` of the cache.
fn activate(sh: &Shell, version: &str, folder: &str, options: &[String], packages: &[String]) -> Result<()> {
    let _lock = lock(folder)?;
    let prefix = shell::cache().join(folder);
    let complete = prefix.join(format!("complete-{version}"));
    let rustup =
        cmd!(sh, "timeout 180 rustup toolchain install {version} --no-self-update --profile minimal");
    if complete.exists() {
        shell::prepend_path(sh, &prefix.join("bin"))?;
    } else if rustup.args(options).attempt()?.0 {
        sh.set_var("RUSTUP_TOOLCHAIN", version);
    } else {
        shell::which(sh, "micromamba").with_context(|| format!("rustup cannot install Rust {version}"))?;
        sh.remove_path(&prefix)?;
        let packages = packages.iter().map(|package| format!("{package}={version}"));
        cmd!(sh, "micromamba create -y -q -p {prefix} -c conda-forge rust={version} {packages...}")
            .transcript()?;
        sh.write_file(complete, "")?;
        shell::prepend_path(sh, &prefix.join("bin"))?;
    }
    ensure!(is_active(sh, version)?, "cannot switch to Rust {version}");
    Ok(())
}

/// Gets a target from rustup. conda-forge has few, so there `build` fills a folder for the sysroot.
fn provide(sh: &Shell, target: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let _lock = lock(target)?;
    let lib = PathBuf::from(cmd!(sh, "rustc --print target-libdir --target {target}").read()?);
    if lib.exists() {
        return Ok(());
    }
    if !lib.starts_with(shell::cache().canonicalize()?) {
        return cmd!(sh, "rustup target add {target}").checked();
    }
    let partial = sh.create_dir(lib.with_extension("partial"))?;
    build(&partial)?;
    Ok(std::fs::rename(partial, lib)?)
}

/// Compiles those crates of the standard library into `lib`, with `settings` as Cargo's only ones.
fn build_std(sh: &Shell, target: &str, crates: &str, settings: &[(&str, &str)], lib: &Path) -> Result<()> {
    let stub = sh.create_temp_dir()?;
    let _inside = sh.push_dir(stub.path());
    cmd!(sh, "cargo init -q --lib --vcs none --name stub").checked()?;
    sh.write_file("src/lib.rs", "#![no_std]\n")?;
    let build =
        cmd!(sh, "cargo build -q --release -Zbuild-std={crates} --target {target} --target-dir target");
    shell::without_profile(build).env("RUSTC_BOOTSTRAP", "1").envs(settings.iter().copied()).checked()?;
    for file in sh.read_dir(format!("target/{target}/release/deps"))? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if (name.ends_with(".rlib") || name.ends_with(".rmeta")) && !name.starts_with("libstub-") {
            sh.copy_file(&file, lib)?;
        }
    }
    Ok(())
}

/// Adds a target. If it has to be compiled, only those `crates` are, at that optimization `level`.
pub fn add_target(sh: &Shell, target: &str, crates: &str, level: &str) -> Result<()> {
    let settings = [
        ("RUSTFLAGS", "-Cembed-bitcode=yes"),
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", level),
        ("CARGO_PROFILE_RELEASE_PANIC", "abort"),
    ];
    provide(sh, target, |lib| build_std(sh, target, crates, &settings, lib))
}

/// Adds `wasm32-wasip1`. If it has to be compiled, that takes minutes, and Debian's C library.
pub fn add_wasi(sh: &Shell) -> Result<()> {
    let target = "wasm32-wasip1";
    provide(sh, target, |lib| {
        build_std(sh, target, "std,panic_abort", &[("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")], lib)?;
        let (libc, contained) = (sh.create_temp_dir()?, sh.create_dir(lib.join("self-contained"))?);
        apt::unpack(sh, &["wasi-libc"], libc.path())?;
        for file in ["crt1-command.o", "libc.a"] {
            sh.copy_file(libc.path().join("usr/lib/wasm32-wasi").join(file), &contained)?;
        }
        Ok(())
    })
}
