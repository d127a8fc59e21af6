//! What the project's own tests, examples and firmware print.

use super::regex;
use anyhow::{Context, Result, ensure};
use std::str::FromStr;

/// The tallies of a test program, which must have passed at least one test.
pub fn test_summary(output: &str) -> Result<String> {
    ensure!(regex(r"test result: ok\. [1-9]").is_match(output), "no test has passed");
    let tally = regex(r"(?m)[a-z_]+\.json: .*|^test result: ok\. \d+ passed");
    Ok(tally.find_iter(output).map(|found| found.as_str()).collect::<Vec<_>>().join("\n"))
}

/// The number after `label`, at the start of a line.
pub fn figure<T: FromStr>(output: &str, label: &str) -> Result<T> {
    let word = output.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    word.and_then(|word| word.parse().ok())
        .with_context(|| format!("no number follows `{label}` in: {output}"))
}

/// An output that is two numbers and nothing else.
pub fn two_numbers(output: &str) -> Result<(u64, u64)> {
    let found =
        regex(r"^(\d+) (\d+)\s*$").captures(output).with_context(|| format!("not two numbers: {output}"))?;
    Ok((found[1].parse()?, found[2].parse()?))
}

/// The size and the code address in a line `frame BYTES ADDRESS` of `whole_api`.
pub fn stack_frame(line: &str) -> Option<(u64, u64)> {
    two_numbers(line.strip_prefix("frame ")?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_no_test_is_a_failure() {
        let passed = "test a ... losses.json: 9 agree\ntest result: ok. 12 passed; 0 failed\n";
        assert_eq!(test_summary(passed).unwrap(), "losses.json: 9 agree\ntest result: ok. 12 passed");
        assert!(test_summary("test result: ok. 0 passed; 0 failed; 12 filtered out\n").is_err());
        assert!(test_summary("test result: FAILED. 11 passed; 1 failed\n").is_err());
    }

    #[test]
    fn a_missing_figure_is_an_error() {
        assert_eq!(figure::<f64>("loss 1\ntest accuracy: 0.96\n", "test accuracy:").unwrap(), 0.96);
        assert!(figure::<f64>("loss 1\n", "test accuracy:").is_err());
        assert!(figure::<u64>("adapted: none\n", "adapted:").is_err());
        assert_eq!(two_numbers("12 34\n").unwrap(), (12, 34));
        assert!(two_numbers("12\n").is_err());
    }

    #[test]
    fn other_lines_are_no_frames() {
        assert_eq!(stack_frame("frame 64 4096"), Some((64, 4096)));
        assert_eq!(stack_frame("frames of the deepest call"), None);
    }
}
