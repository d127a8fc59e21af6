//! Compares the public API with the release's in `api/release`, which it may only add to, and then with
//! its snapshot in `api`.

use super::lints::CORE_ONLY;
use crate::install;
use crate::parse::source;
use crate::shell::{self, Run};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use xshell::{Shell, cmd};

/// rustdoc's JSON is unstable, so the snapshot is always taken with this release.
const RUST_VERSION: &str = "1.95.0";

pub fn check(sh: &Shell, arguments: &[&str]) -> Result<()> {
    ensure!(matches!(arguments, [] | ["--update"]), "usage: cargo xtask api [--update]");
    install::rust::switch_to(sh, RUST_VERSION)?;
    let work = sh.create_temp_dir()?;
    let (rustdoc, now) = (work.path().join("rustdoc"), work.path().join("now"));
    // Set for all of Cargo, this variable would rebuild dependencies, here and in the next command.
    sh.write_file(&rustdoc, "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n")?;
    cmd!(sh, "chmod +x {rustdoc}").checked()?;

    let core = source::rust_items(&public_items(sh, &rustdoc, &CORE_ONLY)?, "");
    let files = [
        (
            "rust-with-features.txt",
            source::rust_items(&public_items(sh, &rustdoc, &["--all-features"])?, &core),
        ),
        ("rust-core.txt", core),
        ("features.txt", super::describe(sh, "losskit")?.feature_lines()?),
        ("losskit.h", source::c_declarations(&sh.read_file("bindings/c/include/losskit.h")?)),
    ];
    let write_to =
        |folder: &Path| files.iter().try_for_each(|(name, text)| sh.write_file(folder.join(name), text));
    write_to(&now)?;
    cmd!(sh, "python3 tools/check_release_api.py api/release {now}").checked()?;
    if arguments.is_empty() {
        cmd!(sh, "diff -U0 --exclude README.md --exclude release api {now}")
            .checked()
            .context("the API differs from api/; if that is intended, run `cargo xtask api --update`")?;
    } else {
        write_to(Path::new("api"))?;
    }
    println!("api/ holds the API, in {} lines", files.iter().flat_map(|(_, text)| text.lines()).count());
    Ok(())
}

fn public_items(sh: &Shell, rustdoc: &Path, features: &[&str]) -> Result<String> {
    let target = shell::target_dir();
    let json = target.join("doc/losskit.json");
    // Every set of features writes this one file, which Cargo could otherwise take for fresh.
    sh.remove_path(&json)?;
    cmd!(sh, "cargo rustdoc -q --locked -p losskit --lib {features...}")
        .args(["--", "-Zunstable-options", "--output-format", "json", "--cap-lints", "allow"])
        .env("RUSTDOC", rustdoc)
        .checked()?;
    let manifest = "tools/api-text/Cargo.toml";
    Ok(cmd!(sh, "cargo run -q --locked --manifest-path {manifest} --target-dir {target} -- {json}").read()?)
}
