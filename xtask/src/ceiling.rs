//! Holds a figure to its ceiling.

use anyhow::{Result, ensure};

/// Prints a figure, and fails if it is over its ceiling.
pub fn at_most(ceiling: u64, found: u64, title: &str) -> Result<()> {
    println!("{title}: {found}, at most {ceiling}");
    ensure!(found <= ceiling, "{title} is over its ceiling");
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_ceiling_itself_is_the_last_to_pass() {
        assert!(super::at_most(10, 10, "").is_ok());
        assert!(super::at_most(10, 11, "").is_err());
    }
}
