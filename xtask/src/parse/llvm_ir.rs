//! Measures LLVM's textual IR.

use anyhow::{Result, ensure};
use std::io::BufRead;

/// Each function's lines and its name, the longest first.
pub fn function_lengths(ir: impl BufRead) -> Result<Vec<(u64, String)>> {
    let mut functions: Vec<(u64, String)> = vec![];
    for line in ir.lines() {
        let line = line?;
        if line.starts_with("define") {
            let name = line.split_once('@').and_then(|(_, rest)| rest.split('(').next()).unwrap_or(&line);
            functions.push((0, name.replace('"', "")));
        } else if let Some((lines, _)) = functions.last_mut() {
            *lines += u64::from(line.starts_with("  "));
        }
    }
    ensure!(functions.iter().any(|(lines, _)| *lines > 0), "the IR holds no function");
    functions.sort_by_key(|(lines, _)| std::cmp::Reverse(*lines));
    Ok(functions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_instructions_count() {
        let ir =
            "define void @a() {\nstart:\n  ret void\n}\ndefine i8 @\"b$c\"(i8 %x) {\n  %y = 1\n  ret\n}\n";
        assert_eq!(function_lengths(ir.as_bytes()).unwrap(), [(2, "b$c".into()), (1, "a".into())]);
        assert!(function_lengths("; ModuleID\n".as_bytes()).is_err());
    }
}
