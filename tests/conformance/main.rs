//! Checks the vectors of `vectors/`, or of the folder `CONFORMANCE_DIR`, through the public API.
//!
//! Each module's `check` returns `None` for an op that is not its own, and panics on a wrong
//! result. An op that no module knows is wrong. A case may differ by design only where a rule says
//! so, and one of `vectors/` only as `vectors/differences.txt` lists it.

#[path = "../support/mod.rs"]
mod support;

mod case;
mod core;
mod edge;
mod gan;
mod heads;
mod losses;
mod pytorch;
mod refusal;
mod scikit_learn;
mod tensor;
mod tflite_micro;

use case::{Case, Verdict};
use losskit::Backend;
use std::collections::BTreeSet;
use std::io::Write;
use std::panic::catch_unwind;
use std::path::PathBuf;

const FILES: [&str; 8] = [
    "losses.json",
    "gan.json",
    "heads.json",
    "misc.json",
    "hard.json",
    "tflite_micro_cases.json",
    "pytorch.json",
    "scikit_learn.json",
];
const DIFFERENCES: &str = include_str!("vectors/differences.txt");
/// `edge` comes early because it takes over other modules' ops when the logits are narrow.
const MODULES: [fn(&Case) -> Option<Verdict>; 9] = [
    pytorch::check,
    scikit_learn::check,
    edge::check,
    core::check,
    losses::check,
    tensor::check,
    heads::check,
    gan::check,
    tflite_micro::check,
];

#[test]
fn conformance() {
    let bundled = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/vectors");
    let chosen = std::env::var_os("CONFORMANCE_DIR").map(PathBuf::from);
    let folder = chosen.clone().unwrap_or(bundled);
    let files: Vec<_> =
        FILES.into_iter().filter(|file| chosen.is_none() || folder.join(file).exists()).collect();
    assert!(!files.is_empty(), "{} has none of {FILES:?}", folder.display());

    // `CONFORMANCE_ONLY=text` keeps the cases whose id has that text.
    let only = std::env::var("CONFORMANCE_ONLY").unwrap_or_default();
    let (mut failures, mut differences, mut judged) = (Vec::new(), BTreeSet::new(), 0);
    for file in files {
        let (mut matched, mut differing, mut wrong) = (0, 0, 0);
        for case in Case::load(&folder.join(file)).iter().filter(|case| case.id.contains(&only)) {
            judged += 1;
            match judge(case) {
                Ok(Verdict::Matched) => matched += 1,
                Ok(Verdict::Differs(reason)) => {
                    differing += 1;
                    println!("{}: {reason}", case.id);
                    differences.insert(format!("{}: {reason}", case.id));
                }
                Err(problem) => {
                    wrong += 1;
                    failures.push(format!("{}: {problem}", case.id));
                }
            }
        }
        // Written past the test harness, which would hide it when all is well.
        writeln!(std::io::stdout(), "{file}: {matched} matched, {differing} differ by design, {wrong} wrong")
            .unwrap();
    }
    assert!(judged > 0, "no case has {only:?} in its id");
    if chosen.is_none() {
        let is_judged = |line: &&str| line.split(':').next().unwrap().contains(&only);
        let listed: BTreeSet<String> = DIFFERENCES.lines().filter(is_judged).map(String::from).collect();
        failures
            .extend(differences.difference(&listed).map(|line| format!("not in differences.txt: {line}")));
        failures
            .extend(listed.difference(&differences).map(|line| format!("only in differences.txt: {line}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// On every backend, which must all agree; a case with millions of elements, on the default one.
fn judge(case: &Case) -> Result<Verdict, String> {
    let mut verdicts = Vec::new();
    for backend in Backend::available().take(if case.is_long() { 1 } else { usize::MAX }) {
        let checked = catch_unwind(|| backend.run(|| MODULES.iter().find_map(|check| check(case))).flatten());
        let verdict = checked
            .map_err(|panic| panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "panicked".into()))?
            .ok_or_else(|| format!("unknown op {}", case.op))?;
        verdicts.push((backend, verdict));
    }
    let agree = verdicts.iter().all(|&(_, verdict)| verdict == verdicts[0].1);
    if agree { Ok(verdicts[0].1) } else { Err(format!("the backends disagree: {verdicts:?}")) }
}
