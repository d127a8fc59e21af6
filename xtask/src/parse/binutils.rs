//! The output of `size`, `nm`, `readelf` and the linker.

use super::regex;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;

/// Code and initialized data, from `size`.
pub fn flash_bytes(size: &str) -> Result<u64> {
    let found =
        regex(r"^.*\n\s*(\d+)\s+(\d+)\s").captures(size).with_context(|| format!("no sizes in: {size}"))?;
    Ok(found[1].parse::<u64>()? + found[2].parse::<u64>()?)
}

/// Static RAM, from `size -A`.
pub fn static_bytes(sections: &str) -> Result<u64> {
    ensure!(sections.contains("\n.text "), "no sections in: {sections}");
    let ram = regex(r"(?m)^\.[st]?(?:data|bss) +(\d+)");
    ram.captures_iter(sections).map(|found| Ok(found[1].parse::<u64>()?)).sum()
}

/// The names from `nm --defined-only`.
pub fn names(nm: &str) -> impl Iterator<Item = &str> {
    nm.lines().filter_map(|line| line.splitn(3, ' ').nth(2))
}

/// The global symbols that a file defines, from `readelf --wide --syms`. Left out is `DW.ref.*`, the
/// hidden words through which unwind tables name a function.
pub fn globals(readelf: &str) -> BTreeSet<String> {
    let global = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, _, "GLOBAL" | "WEAK", _, section, name, ..] if section != "UND" => Some(name.to_owned()),
        _ => None,
    };
    readelf.lines().filter_map(global).filter(|name| !name.starts_with("DW.ref.")).collect()
}

/// Those of the symbols that the C library or the compiler's runtime could define too.
pub fn c_library_names(symbols: &BTreeSet<String>) -> Vec<&String> {
    let c_name = regex("^(__)?[a-z][a-z0-9_]*$");
    symbols.iter().filter(|name| c_name.is_match(name) && !name.starts_with("losskit_")).collect()
}

/// The symbols that an archive supplied, from the linker's trace for `-y`.
pub fn supplied_by<'a>(archive: &str, trace: &'a str) -> Vec<&'a str> {
    let definitions = trace.lines().filter_map(|line| line.split_once("definition of "));
    definitions.filter(|(file, _)| file.contains(archive)).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flash_is_text_and_data() {
        let size = "   text\t   data\t    bss\t    dec\t    hex\tfilename\n   4000\t     96\t    512\t4608\t1200\ta\n";
        assert_eq!(flash_bytes(size).unwrap(), 4096);
        assert!(flash_bytes("").is_err());
        assert!(flash_bytes("size: 'a': No such file\n").is_err());
    }

    #[test]
    fn ram_is_every_data_section() {
        let sections =
            "a  :\nsection size addr\n.text  900  0\n.data  8  9\n.sbss  4  9\n.tbss  2  9\n.rodata 64 9\n";
        assert_eq!(static_bytes(sections).unwrap(), 14);
        assert!(static_bytes("").is_err());
    }

    #[test]
    fn a_name_may_have_spaces() {
        assert_eq!(names("0010 T main\n0020 t <A as B>::f\n").collect::<Vec<_>>(), ["main", "<A as B>::f"]);
    }

    #[test]
    fn only_defined_globals_count() {
        let symbols = globals(
            "Num: Value Size Type Bind Vis Ndx Name
             1: 0 8 FUNC GLOBAL DEFAULT 3 losskit_save
             2: 0 8 FUNC WEAK HIDDEN 4 fmodf
             3: 0 8 FUNC LOCAL DEFAULT 5 helper
             4: 0 0 NOTYPE GLOBAL DEFAULT UND abort
             5: 0 8 OBJECT WEAK HIDDEN 6 DW.ref.personality
             6: 0 8 FUNC GLOBAL DEFAULT 7 _ZN4core3fmt",
        );
        assert_eq!(Vec::from_iter(&symbols), ["_ZN4core3fmt", "fmodf", "losskit_save"]);
        assert_eq!(c_library_names(&symbols), ["fmodf"]);
    }

    #[test]
    fn a_reference_is_no_definition() {
        let trace = "ld: liblosskit.a(a.o): reference to sqrtf\nld: libm.a(b.o): definition of sqrtf\n\
                     ld: liblosskit.a(c.o): definition of fmodf\n";
        assert_eq!(supplied_by("liblosskit", trace), ["fmodf"]);
    }
}
