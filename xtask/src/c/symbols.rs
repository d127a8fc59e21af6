//! Checks which symbols the installed library defines.

use super::OWN_LIBM;
use crate::parse::{binutils, source};
use crate::shell::Run;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::path::Path;
use xshell::{Shell, cmd};

pub fn declared(sh: &Shell) -> Result<BTreeSet<String>> {
    Ok(source::c_functions(&sh.read_file("bindings/c/include/losskit.h")?))
}

fn globals(sh: &Shell, library: &Path) -> Result<BTreeSet<String>> {
    let table = if library.extension().is_some_and(|kind| kind == "so") { "--dyn-syms" } else { "--syms" };
    Ok(binutils::globals(&cmd!(sh, "readelf --wide {table} {library}").read()?))
}

pub fn exports_only_the_header(sh: &Shell, library: &Path) -> Result<()> {
    let (declared, exported) = (declared(sh)?, globals(sh, library)?);
    let differing: Vec<_> = declared.symmetric_difference(&exported).collect();
    ensure!(differing.is_empty(), "{} and losskit.h differ in {differing:?}", library.display());
    Ok(())
}

/// Asks the linker for every function that Rust's own archive defines under a C name, with that archive
/// and then with ours first on the line. Ours must supply none of them. The two programs are left in
/// `prefix`, as `raw` and `own_libm`.
pub fn replaces_nothing(
    sh: &Shell,
    target: &str,
    prefix: &Path,
    compiler: &str,
    flags: &[&str],
) -> Result<()> {
    let raw = crate::cross::target_dir().join(target).join("release/liblosskit_c.a");
    let symbols = globals(sh, &raw)?;
    let wanted: &Vec<_> =
        &binutils::c_library_names(&symbols).iter().map(|name| format!("-Wl,-u,{name},-y,{name}")).collect();
    let trace = |archive: &Path, program: &str| {
        cmd!(
            sh,
            "{compiler} {flags...} -fno-builtin -I{prefix}/include {OWN_LIBM} {wanted...} {archive} -lm -o"
        )
        .arg(prefix.join(program))
        .transcript()
    };
    let (raw_trace, own_trace) = (trace(&raw, "raw")?, trace(&prefix.join("lib/liblosskit.a"), "own_libm")?);
    let rusts = binutils::supplied_by("liblosskit_c", &raw_trace);
    let ours = binutils::supplied_by("liblosskit", &own_trace);
    ensure!(rusts.contains(&"fmodf"), "the trace misses Rust's fmodf");
    println!("of {} C symbols, Rust's archive supplies {}, ours {}", wanted.len(), rusts.len(), ours.len());
    ensure!(ours.is_empty(), "liblosskit.a replaces {ours:?} of the C library");
    Ok(())
}
