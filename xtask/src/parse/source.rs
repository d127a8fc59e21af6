//! The C header, the list of the Rust API, and the README.

use super::regex;
use anyhow::{Context, Result};
use std::collections::{BTreeSet, HashSet};

/// C without its comments and empty lines.
pub fn c_declarations(header: &str) -> String {
    let code = regex(r"(?s)/\*.*?\*/|//[^\n]*").replace_all(header, "");
    let lines = code.lines().map(|line| line.trim_end_matches(' '));
    lines.filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
}

/// The library's functions that a header declares.
pub fn c_functions(header: &str) -> BTreeSet<String> {
    let declarations = c_declarations(header);
    regex(r"(losskit_[a-z0-9_]*)\(").captures_iter(&declarations).map(|found| found[1].to_owned()).collect()
}

/// Whether a C file is part of the test suite.
pub fn defines_c_test(source: &str) -> bool {
    source.lines().any(|line| line.strip_prefix("static ").unwrap_or(line).starts_with("void test_"))
}

/// The lines of `api-text` that `known` lacks, each once. Left out are the compiler's unstable traits,
/// methods that the line of their `impl` implies, and the manual, which only rustdoc sees.
pub fn rust_items(items: &str, known: &str) -> String {
    let implied = regex(
        r"::marker::(Freeze|UnsafeUnpin|StructuralPartialEq) for |^pub fn [^(]*::(clone|eq|fmt)\(&self",
    );
    let mut seen: HashSet<_> = known.lines().collect();
    let is_implied =
        |line: &str| (line.contains("::marker::") || line.contains("(&self")) && implied.is_match(line);
    items
        .lines()
        .filter(|line| seen.insert(line) && !is_implied(line) && !line.starts_with("pub mod losskit::manual"))
        .map(|line| format!("{line}\n"))
        .collect()
}

/// The first block of Rust in a page.
pub fn first_example(markdown: &str) -> Result<&str> {
    let block = markdown.split_once("\n```rust\n").and_then(|(_, rest)| rest.split_once("\n```\n"));
    Ok(block.context("the page has no Rust example")?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "/**\n * Unlike losskit_old(). **/\n\nint losskit_new(void);  // losskit_gone()\n";

    #[test]
    fn comments_declare_nothing() {
        assert_eq!(c_declarations(HEADER), "int losskit_new(void);\n");
        assert_eq!(Vec::from_iter(c_functions(HEADER)), ["losskit_new"]);
    }

    #[test]
    fn a_test_is_defined_at_the_margin() {
        assert!(defines_c_test("int a;\nstatic void test_a(void) {") && defines_c_test("void test_b(void);"));
        assert!(!defines_c_test("int main(void) {\n  test_a();"));
    }

    #[test]
    fn only_new_items_are_listed() {
        let items = "pub struct A\nimpl core::marker::Freeze for A\nimpl core::marker::Send for A\n\
                     pub fn A::clone(&self)\npub fn A::len(&self)\npub fn A::len(&self)\n";
        assert_eq!(
            rust_items(items, "pub struct A\n"),
            "impl core::marker::Send for A\npub fn A::len(&self)\n"
        );
    }

    #[test]
    fn the_example_is_the_first_in_rust() {
        let page = "\n```sh\nls\n```\n\n```rust\nfn main() {}\n```\n\n```rust\nlater\n```\n";
        assert_eq!(first_example(page).unwrap(), "fn main() {}");
        assert!(first_example("\n```sh\nls\n```\n").is_err());
    }
}
