//! Counts instructions from QEMU's log, which lists each block when it is translated and names it whenever it runs.

use std::collections::HashMap;
use std::error::Error;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// The argument on which this program makes its calls, each between two marks.
pub(crate) const TRACED: &str = "traced";

#[inline(never)]
pub(crate) fn mark_in_trace() {
    std::hint::black_box(TRACED);
}

/// The instructions between each pair of marks.
pub(crate) fn counts() -> Result<Vec<u64>, Box<dyn Error>> {
    let mut qemu = Command::new("qemu-aarch64")
        .args(["-d", "in_asm,exec,nochain"])
        .arg(std::env::current_exe()?)
        .arg(TRACED)
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| format!("qemu-aarch64: {error}"))?;
    let address = |text: &str| u64::from_str_radix(text, 16);
    let (mut lengths, mut listed) = (HashMap::new(), None);
    let (mut counts, mut is_counting, mut is_in_mark) = (Vec::new(), false, false);
    let (mut log, mut line) = (BufReader::new(qemu.stderr.take().ok_or("no log")?), String::new());
    while log.read_line(&mut line)? > 0 {
        if line.starts_with("IN:") {
            listed = None;
        } else if let Some((at, _)) = line.strip_prefix("0x").and_then(|rest| rest.split_once(':')) {
            let (start, length) = listed.get_or_insert((address(at)?, 0));
            *length += 1;
            lengths.insert(*start, *length);
        } else if line.starts_with("Trace") {
            let is_mark = line.contains("mark_in_trace");
            if is_mark && !is_in_mark {
                is_counting = !is_counting;
                counts.extend(is_counting.then_some(0));
            } else if let (true, Some(count)) = (is_counting, counts.last_mut()) {
                let start = address(line.split('/').nth(1).ok_or("a block without an address")?)?;
                *count += lengths.get(&start).ok_or("a block that was never listed")?;
            }
            is_in_mark = is_mark;
        }
        line.clear();
    }
    if qemu.wait()?.success() { Ok(counts) } else { Err("the traced program failed".into()) }
}
