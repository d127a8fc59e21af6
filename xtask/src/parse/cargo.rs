//! The output of Cargo, and the packages that it makes.

use super::regex;
use anyhow::{Context, Result, bail};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The place of the compiler's first warning in a log.
pub fn compiler_warning(log: &str) -> Option<&str> {
    let after_warnings = log.lines().zip(log.lines().skip(1)).filter(|(line, _)| line.starts_with("warning"));
    after_warnings
        .filter_map(|(_, next)| next.trim_start().strip_prefix("--> "))
        .find(|place| place.contains(".rs:"))
}

/// The test program among the messages of `--message-format json`.
pub fn test_executable(messages: &str) -> Result<PathBuf> {
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        if let Some(path) = message["executable"].as_str().filter(|_| message["target"]["kind"][0] == "test")
        {
            return Ok(path.into());
        }
    }
    bail!("Cargo built no test program")
}

/// A package as `cargo metadata` describes it.
pub struct Package(Value);

impl Package {
    pub fn find(metadata: &str, name: &str) -> Result<Self> {
        let metadata: Value = serde_json::from_str(metadata)?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["name"] == name);
        Ok(Self(package.with_context(|| format!("no package is called {name}"))?.clone()))
    }

    pub fn version(&self) -> Result<String> {
        Ok(self.0["version"].as_str().context("the package has no version")?.into())
    }

    pub fn rust_version(&self) -> Result<String> {
        let version = self.0["rust_version"].as_str().context("the package states no rust-version")?;
        Ok(if version.matches('.').count() == 1 { format!("{version}.0") } else { version.into() })
    }

    /// The names of the targets of a kind, such as `bin`, in order.
    pub fn targets(&self, kind: &str) -> Vec<&str> {
        let targets = self.0["targets"].as_array().into_iter().flatten();
        let mut names: Vec<_> = targets
            .filter(|target| target["kind"][0] == kind)
            .filter_map(|target| target["name"].as_str())
            .collect();
        names.sort_unstable();
        names
    }

    /// A line for each feature, and one for each other feature that it enables.
    pub fn feature_lines(&self) -> Result<String> {
        let features: BTreeMap<String, Vec<String>> = serde_json::from_value(self.0["features"].clone())?;
        let mut text = String::new();
        for (name, implied) in &features {
            text += &format!("{name}\n");
            for other in features.keys().filter(|other| implied.contains(other)) {
                text += &format!("{name} enables {other}\n");
            }
        }
        Ok(text)
    }
}

/// The files in `tar -t` of a package that are not source, licence or documentation.
pub fn stray_files(listing: &str) -> Vec<&str> {
    let ours = regex(r"^(src/.*\.rs|build\.rs|docs/[^/]*\.(md|svg)|README\.md|LICENSE-[A-Z]*|Cargo\.toml)$");
    let added_by_cargo = ["Cargo.toml.orig", "Cargo.lock", ".cargo_vcs_info.json"];
    let files = listing.lines().map(|line| line.split_once('/').map_or(line, |(_, file)| file));
    files.filter(|file| !ours.is_match(file) && !added_by_cargo.contains(file)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_needs_a_place_in_rust_code() {
        assert_eq!(compiler_warning("ok\nwarning: unused\n  --> src/a.rs:1:2\n"), Some("src/a.rs:1:2"));
        assert_eq!(compiler_warning("warning: slow network\nok\n --> src/a.rs:1:2\n"), None);
    }

    #[test]
    fn the_test_program_is_found() {
        let library = r#"{"target":{"kind":["lib"]},"executable":null}"#;
        let test = r#"{"target":{"kind":["test"]},"executable":"/t/merged"}"#;
        assert_eq!(test_executable(&format!("{library}\n{test}")).unwrap(), PathBuf::from("/t/merged"));
        assert!(test_executable(library).is_err());
    }

    #[test]
    fn a_package_is_described() -> Result<()> {
        let metadata = r#"{"packages": [{"name": "a", "rust_version": "1.90",
            "features": {"train": ["std", "dep:crc"], "std": ["wide/std"]},
            "targets": [{"kind": ["lib"], "name": "a"}, {"kind": ["bin"], "name": "b"}]}]}"#;
        let package = Package::find(metadata, "a")?;
        assert_eq!(package.rust_version()?, "1.90.0");
        assert_eq!(package.targets("bin"), ["b"]);
        assert_eq!(package.feature_lines()?, "std\ntrain\ntrain enables std\n");
        assert!(Package::find(metadata, "b").is_err());
        Ok(())
    }

    #[test]
    fn data_is_stray() {
        let listing = "a-1/Cargo.lock\na-1/src/x/y.rs\na-1/docs/c.md\na-1/src/x.json\na-1/tests/t.rs\n";
        assert_eq!(stray_files(listing), ["src/x.json", "tests/t.rs"]);
    }
}
