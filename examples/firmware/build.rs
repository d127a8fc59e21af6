//! Finds the linker scripts, passes on the optimization level, and packs the digits into bytes.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let board = if env::var("TARGET")?.starts_with("thumbv6m") { "m0" } else { "m4" };
    for folder in ["", board] {
        println!("cargo::rustc-link-search={}/link/{folder}", env::var("CARGO_MANIFEST_DIR")?);
    }
    // As `rustflags`, these would keep losskit's build here from serving the C library too.
    match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "arm" => println!("cargo::rustc-link-arg=-Tlink.x"),
        "riscv32" => println!("cargo::rustc-link-arg=-Triscv.x"),
        _ => {}
    }
    println!("cargo::rustc-env=OPT_LEVEL={}", env::var("OPT_LEVEL")?);
    println!("cargo::rerun-if-changed=link");
    println!("cargo::rerun-if-changed=../data/digits.csv");

    let table = fs::read_to_string("../data/digits.csv")?;
    let fields = table.lines().skip(1).flat_map(|line| line.split(','));
    let bytes = fields.map(str::parse).collect::<Result<Vec<u8>, _>>()?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("digits.bin"), bytes)?)
}
