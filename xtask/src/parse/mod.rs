//! Reads what other programs print. A figure that is missing is an error, never a zero that would pass.

pub mod binutils;
pub mod cargo;
pub mod floats;
pub mod llvm_ir;
pub mod reports;
pub mod source;

use regex_lite::Regex;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are fixed, and each has a test")
}
