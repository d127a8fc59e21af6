//! Finds float arithmetic in a program.

use super::{binutils, regex};

/// The routines that emulate floats, from `nm --defined-only`. They have Arm's names, such as
/// `__aeabi_fmul` and `__aeabi_i2d`, or GCC's, such as `__mulsf3` and `__fixdfsi`.
pub fn soft_routines(nm: &str) -> Vec<&str> {
    let routine = regex(r"^__aeabi_(c?[fd]|u?[il]2[fd]|.*2[fdh]$)|^__.*[sd]f|^__[a-z]+hf([sd]i|[23])?$");
    binutils::names(nm).filter(|name| routine.is_match(name)).collect()
}

/// The instructions of Arm's FPU but for moves, from `objdump -d`.
pub fn fpu_instructions(disassembly: &str) -> Vec<&str> {
    let instruction = regex(r"\sv[a-z]+\S*\.f(16|32|64)");
    let lines = disassembly.lines().filter(|line| line.contains(".f") && !line.contains("vmov"));
    lines.filter(|line| instruction.is_match(line)).collect()
}

/// Counts NEON's multiplications in the library's functions, from the log of `qemu -d in_asm`.
pub fn neon_multiplications(log: &str) -> usize {
    let multiplication = regex(r"fm(ul|la) +v[0-9]+\.4s");
    let (mut ours, mut count) = (false, 0);
    for line in log.lines() {
        if line.starts_with("IN:") {
            ours = ["losskit", "wide", "neon"].iter().any(|name| line.contains(name));
        }
        count += usize::from(ours && line.contains(".4s") && multiplication.is_match(line));
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_routines_are_told_from_integer_ones() {
        let is_float = |name| !soft_routines(&format!("0010 T {name}")).is_empty();
        for name in ["fmul", "dadd", "cfcmple", "ul2f", "i2d", "h2f"] {
            assert!(is_float(format!("__aeabi_{name}")), "{name}");
        }
        for name in ["__mulsf3", "__fixdfsi", "__floatsisf", "__extendhfsf2", "__addhf3"] {
            assert!(is_float(name.to_owned()), "{name}");
        }
        for name in ["__aeabi_lmul", "__aeabi_uidiv", "__aeabi_memcpy", "__udivdi3", "transfer"] {
            assert!(!is_float(name.to_owned()), "{name}");
        }
    }

    #[test]
    fn a_move_is_no_arithmetic() {
        let code = "0:\tvmov.f32\ts0, s1\n4:\tvcvt.s32.f32\ts0, s0\n8:\tvldr\ts0, [r0]\n";
        assert_eq!(fpu_instructions(code), ["4:\tvcvt.s32.f32\ts0, s0"]);
    }

    #[test]
    fn only_our_vector_multiplications_count() {
        let others = "IN: memcpy\n0x1: fmul v0.4s, v1.4s\nIN: losskit::softmax\n0x2: fmul s0, s1, s2\n";
        assert_eq!(neon_multiplications(others), 0);
        assert_eq!(neon_multiplications(&format!("{others}0x3: fmla  v10.4s, v1.4s\n")), 1);
    }
}
