//! The Markdown pages: their links lead somewhere, as files and in rustdoc, and their examples are whole.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RUSTDOC_LINKS: &str = "docs/rustdoc-links.md";

fn read(path: impl AsRef<Path>) -> String {
    let path = Path::new(ROOT).join(path);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    text.replace("\r\n", "\n")
}

/// A Markdown file, split into its prose and its fenced code.
struct Page {
    path: PathBuf,
    prose: String,
    /// The language and the text of each block.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: impl Into<PathBuf>) -> Self {
        let mut page = Self { path: path.into(), prose: String::new(), blocks: Vec::new() };
        for (index, part) in read(&page.path).split("```").enumerate() {
            if index % 2 == 0 {
                page.prose += part;
            } else {
                let (language, code) = part.split_once('\n').unwrap_or_default();
                page.blocks.push((language.into(), code.into()));
            }
        }
        page
    }

    /// The anchor of each heading, as GitHub and rustdoc make it.
    fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.lines().filter(|line| line.starts_with('#')).map(|heading| {
            let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
        })
    }

    /// What stands between `open` and `close`, outside inline code.
    fn between(&self, open: &str, close: char) -> Vec<String> {
        let text: String = self.prose.split('`').step_by(2).collect();
        text.split(open).skip(1).filter_map(|rest| Some(rest.split_once(close)?.0.into())).collect()
    }

    /// The target of each `[text](target)`.
    fn inline_links(&self) -> Vec<String> {
        self.between("](", ')')
    }

    /// The label of each `[text][label]`.
    fn references(&self) -> Vec<String> {
        self.between("][", ']')
    }

    /// The target in the line `[label]: target`.
    fn definition(&self, label: &str) -> Option<&str> {
        let start = format!("[{label}]: ");
        self.prose.lines().find_map(|line| line.strip_prefix(&start))
    }

    fn can_reach(&self, target: &str) -> bool {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let path = if file.is_empty() { self.path.clone() } else { self.path.with_file_name(file) };
        Path::new(ROOT).join(&path).exists()
            && (anchor.is_empty() || Self::read(path).anchors().any(|own| own == anchor))
    }
}

fn is_on_the_web(target: &str) -> bool {
    target.starts_with("https://")
}

/// The Markdown files in and below a folder, except those that builds and installers leave.
fn pages_below(folder: &Path) -> Vec<Page> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = folder.join(&name);
        if name.starts_with('.') || ["target", "node_modules"].contains(&&*name) {
            continue;
        } else if entry.file_type().unwrap().is_dir() {
            pages.extend(pages_below(&path));
        } else if name.ends_with(".md") && path != Path::new(RUSTDOC_LINKS) {
            pages.push(Page::read(path));
        }
    }
    pages
}

fn manual() -> Vec<Page> {
    pages_below(Path::new("docs"))
}

fn all_pages() -> Vec<Page> {
    let folders = ["api", "bindings", "docs", "examples", "tests"].map(Path::new);
    let others = ["README.md", "benches/peers/README.md"].map(Page::read);
    folders.into_iter().flat_map(pages_below).chain(others).collect()
}

/// Fails with every fault that `check` finds in the pages.
fn assert_no_faults(pages: Vec<Page>, check: impl Fn(&Page, &mut Vec<String>)) {
    assert!(!pages.is_empty());
    let mut report = String::new();
    for page in pages {
        let mut faults = Vec::new();
        check(&page, &mut faults);
        report.extend(faults.iter().map(|fault| format!("\n{}: {fault}", page.path.display())));
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn links_lead_to_files_and_headings() {
    assert_no_faults(all_pages(), |page, faults| {
        let mut targets = page.inline_links();
        for label in page.references() {
            match page.definition(&label) {
                Some(target) => targets.push(target.into()),
                None => faults.push(format!("lacks the line `[{label}]: {label}`")),
            }
        }
        targets.retain(|target| !is_on_the_web(target) && !page.can_reach(target));
        faults.extend(targets.iter().map(|target| format!("{target} does not exist")));
    });
}

#[test]
fn links_lead_to_the_same_place_in_rustdoc() {
    let links = Page::read(RUSTDOC_LINKS);
    assert_no_faults(manual(), |page, faults| {
        for target in page.inline_links() {
            if !is_on_the_web(&target) && !target.starts_with('#') {
                faults.push(format!("write `[text][{target}]`, since `[text]({target})` is dead in rustdoc"));
            }
        }
        for label in page.references() {
            // A page leads to its module, a picture is given as data, and the rest is not in the package.
            let found = links.definition(&label).unwrap_or_default();
            let expected = match label.split_once(".md") {
                _ if label.starts_with("../") => "crate::manual#files-in-the-repository".into(),
                Some((name, anchor)) => format!("crate::manual::{}{anchor}", name.replace('-', "_")),
                None if found.starts_with("data:image/") => continue,
                None => "data:image/...".into(),
            };
            if found != expected {
                faults.push(format!("needs the line `[{label}]: {expected}` in {RUSTDOC_LINKS}"));
            }
        }
    });
}

#[test]
fn every_page_is_in_the_readme_and_in_rustdoc() {
    let (readme, modules) = (read("README.md"), read("src/manual.rs"));
    assert_no_faults(manual(), |page, faults| {
        let name = page.path.file_name().unwrap().display();
        if !readme.contains(&format!("(docs/{name})")) {
            faults.push("has no link in README.md".into());
        }
        if !modules.contains(&format!("\"{name}\"")) {
            faults.push("is no module in src/manual.rs".into());
        }
    });
}

#[test]
fn rust_examples_hide_no_lines() {
    assert_no_faults(all_pages(), |page, faults| {
        let rust = page.blocks.iter().filter(|(language, _)| language.starts_with("rust"));
        for line in rust.flat_map(|(_, code)| code.lines()).map(str::trim) {
            if line == "#" || line.starts_with("# ") {
                faults.push(format!("`{line}` is hidden only in rustdoc"));
            }
        }
    });
}

#[test]
fn the_c_recipe_is_the_example_that_the_c_checks_run() {
    let page = Page::read("docs/getting-started.md");
    let (_, recipe) = page.blocks.iter().find(|(language, _)| language == "c").unwrap();
    assert_eq!(*recipe, read("bindings/c/example/example.c"));
}
