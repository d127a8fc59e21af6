//! Checkpoints, saved state and imported layers: refused with a reason, or loaded into something that works.
#![no_main]

mod checkpoint;
mod copies;
mod flash;
mod learner;
mod resume;
mod state;

use arbitrary::Arbitrary;

#[derive(Arbitrary, Debug)]
enum Input {
    Checkpoint(checkpoint::Case),
    Resume(resume::Case),
    State(state::Case),
    Copies(copies::Case),
    Learner(Box<learner::Case>),
}

libfuzzer_sys::fuzz_target!(|input: Input| match input {
    Input::Checkpoint(case) => case.check(),
    Input::Resume(case) => case.check(),
    Input::State(case) => case.check(),
    Input::Copies(case) => case.check(),
    Input::Learner(case) => case.check(),
});

#[derive(Arbitrary, Debug)]
enum Damage {
    Set(u16, u8),
    Insert(u16, Vec<u8>),
    Remove(u16),
    Truncate(u16),
}

fn damage(mut bytes: Vec<u8>, edits: &[Damage]) -> Vec<u8> {
    for edit in edits {
        let (Damage::Set(at, _) | Damage::Insert(at, _) | Damage::Remove(at) | Damage::Truncate(at)) = edit;
        let Some(at) = usize::from(*at).checked_rem(bytes.len()) else { break };
        match edit {
            Damage::Set(_, byte) => bytes[at] = *byte,
            Damage::Insert(_, more) => drop(bytes.splice(at..at, more.iter().copied())),
            Damage::Remove(_) => drop(bytes.remove(at)),
            Damage::Truncate(_) => bytes.truncate(at),
        }
    }
    bytes
}

/// Runs a reader whose memory may grow with the bytes that it is given, but not with what they claim.
fn capped<R>(given: usize, read: impl FnOnce() -> R) -> R {
    losskit_fuzz::allocations::capped(16_384 + 256 * given, read)
}

/// A file of this process alone, removed afterwards.
struct Scratch(std::path::PathBuf);

impl Scratch {
    fn new() -> Self {
        Self(std::env::temp_dir().join(format!("losskit-fuzz-{}.safetensors", std::process::id())))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.0);
    }
}
