//! Spells a shift of a zero extension as the multiplication that it is.
//!
//! NVIDIA's assembler adds such a product to an address in one instruction, and the shift in up to four.
//! LLVM forms the product only if both are in one block.

use super::words;
use std::collections::HashMap;

pub(super) fn multiply_wide(ptx: &str) -> String {
    // Each function has its own registers.
    ptx.split_inclusive("\n}").map(in_function).collect()
}

fn in_function(text: &str) -> String {
    let mut is_extension = HashMap::new();
    for line in text.lines() {
        let is_call_result = line.contains("ld.param");
        let words = words(line);
        let operands = words.iter().skip_while(|it| it.starts_with('@')).skip(1);
        // A vector, or inline PTX, may write any of its operands.
        let is_plain =
            line.starts_with('\t') && !line.contains('{') && line.matches(';').count() == 1;
        for register in operands.take(if is_plain && !is_call_result { 1 } else { usize::MAX }) {
            let register = register.trim_matches(|c: char| c != '%' && !c.is_ascii_alphanumeric());
            *is_extension.entry(register).or_insert(true) &= words[0] == "cvt.u64.u32";
        }
    }
    let rewrite = |line: &str| {
        let ["shl.b64", to, from, bits] = words(line)[..] else { return None };
        let factor = 1_u32
            .checked_shl(bits.parse().ok()?)
            .filter(|_| is_extension.get(from) == Some(&true))?;
        Some(format!(
            "\t{{ .reg .b32 %low; cvt.u32.u64 %low, {from}; mul.wide.u32 {to}, %low, {factor}; }}\n"
        ))
    };
    text.split_inclusive('\n')
        .map(|line| rewrite(line).unwrap_or_else(|| line.to_owned()))
        .collect()
}
