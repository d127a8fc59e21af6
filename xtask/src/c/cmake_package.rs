//! Uses the library from CMake on this machine: as an installed package, and as a subdirectory.

use crate::shell::Run;
use anyhow::{Result, ensure};
use std::path::Path;
use xshell::{Shell, cmd};

pub fn build_example(sh: &Shell, prefix: &Path, build: &Path) -> Result<()> {
    cmd!(sh, "cmake -S bindings/c/example -B {build} -DCMAKE_PREFIX_PATH={prefix}")
        .ignore_stdout()
        .checked()?;
    cmd!(sh, "cmake --build {build}").ignore_stdout().checked()
}

/// Whether `find_package` takes the package in `prefix` for that request of a version.
fn finds(sh: &Shell, prefix: &Path, request: &str) -> Result<bool> {
    let folder = sh.create_temp_dir()?;
    let project = folder.path();
    let lists = format!(
        "cmake_minimum_required(VERSION 3.19)
        project(finds NONE)
        find_package(losskit {request} QUIET NO_DEFAULT_PATH PATHS {prefix:?})
        message(STATUS \"found=${{losskit_FOUND}}\")\n"
    );
    sh.write_file(project.join("CMakeLists.txt"), lists)?;
    Ok(cmd!(sh, "cmake -S {project} -B {project}/build").read()?.contains("found=1"))
}

pub fn is_found(sh: &Shell, scratch: &Path, prefix: &Path) -> Result<()> {
    let version = cmd!(sh, "pkg-config --modversion {prefix}/lib/pkgconfig/losskit.pc").read()?;
    let met = ["", "0.0.1", "OURS EXACT", "0.0.1...OURS", "OURS...<99"];
    let unmet = ["99", "0.0.1 EXACT", "0.0.1...0.0.2", "0.0.1...<OURS", "98...99"];
    for (requests, expected) in [(met, true), (unmet, false)] {
        for request in requests.map(|request| request.replace("OURS", &version)) {
            ensure!(finds(sh, prefix, &request)? == expected, "CMake misjudges {version} for `{request}`");
        }
    }

    // This link leads into the prefix, as /lib does into /usr.
    let view = sh.create_dir(scratch.join("view"))?;
    std::os::unix::fs::symlink(prefix.join("lib"), view.join("lib"))?;
    build_example(sh, &view, &view.join("build"))?;

    let no_header = sh.create_dir(scratch.join("no_header"))?;
    cmd!(sh, "cp -Rs {prefix}/lib {no_header}").checked()?;
    ensure!(finds(sh, &no_header, "")?, "CMake does not follow links to the package's files");
    let files = sh.read_dir(prefix.join("lib/cmake/losskit"))?;
    cmd!(sh, "cp --remove-destination {files...} {no_header}/lib/cmake/losskit").checked()?;
    ensure!(!finds(sh, &no_header, "")?, "CMake takes a package without its header");
    Ok(())
}

pub fn builds_as_a_subdirectory(sh: &Shell, scratch: &Path) -> Result<()> {
    let parent = scratch.join("parent");
    cmd!(sh, "cmake -S bindings/c/tests/cmake -B {parent}").ignore_stdout().checked()?;
    // DESTDIR is set as it is during a `make install`.
    cmd!(sh, "cmake --build {parent}").env("DESTDIR", scratch.join("elsewhere")).ignore_stdout().checked()?;
    cmd!(sh, "{parent}/example").checked()?;
    let again = cmd!(sh, "cmake --build {parent}").read()?;
    ensure!(!again.contains("Building") && !again.contains("Linking"), "a second build does work again");
    Ok(())
}
