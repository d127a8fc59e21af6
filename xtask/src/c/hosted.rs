//! Installs the C library for this machine, and runs programs against it.

use super::{EXAMPLE, cmake_package, installer, symbols};
use crate::install::apt;
use crate::shell::{self, Run};
use anyhow::{Context, Result, ensure};
use std::os::unix::fs::symlink;
use std::path::Path;
use xshell::{Shell, TempDir, cmd};

const STRICT: [&str; 4] = ["-pedantic", "-Wall", "-Wextra", "-Werror"];

fn prepare(sh: &Shell) -> Result<TempDir> {
    let compilers = [("cc", "gcc"), ("c++", "g++"), ("readelf", "binutils"), ("objcopy", "binutils")];
    let namesakes = ["cmake", "make", "pkg-config", "busybox"].map(|name| (name, name));
    apt::programs(sh, &[compilers, namesakes].concat())?;
    sh.set_var("CARGO_TARGET_DIR", crate::cross::target_dir());
    super::unoptimized(sh);
    Ok(sh.create_temp_dir()?)
}

/// Installs with few tools, over an older library, in a prefix whose `lib` is a link out of it.
pub fn with_std(sh: &Shell) -> Result<()> {
    let folder = prepare(sh)?;
    let scratch = folder.path();
    let (prefix, in_use) = (sh.create_dir(scratch.join("prefix"))?, scratch.join("in_use"));
    symlink(sh.create_dir(scratch.join("disk/libraries"))?, prefix.join("lib"))?;
    sh.write_file(&in_use, "older")?;
    sh.hard_link(&in_use, prefix.join("lib/liblosskit.so.0"))?;
    let tools = installer::few_tools(sh, scratch.join("tools"))?;
    installer::with_only(sh, &tools, &prefix).checked()?;
    ensure!(prefix.join("lib").is_symlink(), "install replaces the link lib");
    ensure!(sh.read_binary_file(in_use)? == b"older", "install writes into a library that may be in use");

    runs_programs(sh, &prefix)?;
    installer::finds_what_it_lacks(sh, scratch, &prefix)?;
    cmake_package::builds_as_a_subdirectory(sh, scratch)
}

/// Installs under DESTDIR, and moves the prefix afterwards.
pub fn without_std(sh: &Shell) -> Result<()> {
    let folder = prepare(sh)?;
    let (staged, prefix) = (folder.path().join("staged"), folder.path().join("prefix"));
    cmd!(sh, "bindings/c/install --no-std /opt/losskit").env("DESTDIR", &staged).checked()?;
    std::fs::rename(staged.join("opt/losskit"), &prefix)?;
    runs_programs(sh, &prefix)?;
    cmake_package::is_found(sh, folder.path(), &prefix)
}

/// Builds the suite, then the example by pkg-config and by CMake, each shared and static.
fn runs_programs(sh: &Shell, prefix: &Path) -> Result<()> {
    symbols::exports_only_the_header(sh, &prefix.join("lib/liblosskit.a"))?;
    symbols::exports_only_the_header(sh, &prefix.join("lib/liblosskit.so"))?;

    sh.set_var("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    let shared = cmd!(sh, "pkg-config --cflags --libs losskit").read()?;
    let shared = format!("{shared} -Wl,-rpath,{}/lib", prefix.display());
    let fixed = format!("-static {}", cmd!(sh, "pkg-config --static --cflags --libs losskit").read()?);
    let (shared, fixed): (&Vec<_>, &Vec<_>) =
        (&shared.split_whitespace().collect(), &fixed.split_whitespace().collect());
    let suite = super::suite(sh)?;
    cmd!(sh, "cc -std=c99 {STRICT...} {suite...} {shared...} -lm -o {prefix}/suite").checked()?;
    cmd!(sh, "c++ -std=c++11 {STRICT...} bindings/c/tests/header.cpp {shared...} -o {prefix}/cpp")
        .checked()?;
    cmd!(sh, "cc -std=c99 {STRICT...} {EXAMPLE} {shared...} -o {prefix}/example").checked()?;
    cmd!(sh, "cc -std=c99 {STRICT...} {EXAMPLE} {fixed...} -o {prefix}/example_static").checked()?;
    cmake_package::build_example(sh, prefix, &prefix.join("cmake"))?;

    cmd!(sh, "{prefix}/suite").checked()?;
    cmd!(sh, "{prefix}/cpp").checked()?;
    for folder in [prefix, &prefix.join("cmake")] {
        cmd!(sh, "{folder}/example").checked()?;
        cmd!(sh, "{folder}/example_static").checked()?;
        let needs = |program| cmd!(sh, "readelf -d {folder}/{program}").read();
        ensure!(needs("example")?.contains("[liblosskit.so.0]"), "{folder:?}: the example is not shared");
        ensure!(!needs("example_static")?.contains("liblosskit"), "{folder:?}: the example is not static");
        super::links_only_what_it_calls(sh, &folder.join("example_static"))?;
    }

    symbols::replaces_nothing(sh, &shell::host_tuple(sh)?, prefix, "cc", &[])?;
    cmd!(sh, "{prefix}/own_libm").checked().context("sqrtf or fmodf is not the C library's")?;
    cmd!(sh, "{prefix}/raw").refusal().context("own_libm.c does not notice Rust's sqrtf and fmodf")?;
    Ok(())
}
