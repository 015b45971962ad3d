//! Spells out the instructions whose overflow NVIDIA's assembler gets wrong.
//!
//! It takes `abs` to be never negative, and a 16-bit negation, which a subtraction may become, to be
//! the negation of the sign-extended value. Neither holds for the least integer, so
//! `i32::MIN.unsigned_abs() as f32` came out negative. LLVM forms these instructions itself, late,
//! so only the text can be changed.

pub(super) fn spell_out(ptx: &str) -> String {
    ptx.lines().map(|line| rewrite(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

fn rewrite(line: &str) -> Option<String> {
    let words: Vec<_> =
        line.strip_suffix(';')?.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
    let subtract = |to: &str, a: &str, b: &str| {
        format!(
            "{{ .reg .b32 %a, %b; cvt.u32.u16 %a, {a}; cvt.u32.u16 %b, {b}; sub.s32 %a, %a, %b; cvt.u16.u32 {to}, %a; }}"
        )
    };
    let magnitude = |bits: u32, from: &str| {
        format!(
            ".reg .b{bits} %sign, %flipped; shr.s{bits} %sign, {from}, {}; xor.b{bits} %flipped, {from}, %sign;",
            bits - 1
        )
    };
    Some(match words[..] {
        ["neg.s16", to, from] => format!("\t{}", subtract(to, "0", from)),
        ["sub.s16", to, a, b] => format!("\t{}", subtract(to, a, b)),
        ["abs.s16", to, from] => {
            format!("\t{{ {} {} }}", magnitude(16, from), subtract(to, "%flipped", "%sign"))
        }
        ["abs.s32", to, from] => {
            format!("\t{{ {} sub.s32 {to}, %flipped, %sign; }}", magnitude(32, from))
        }
        _ => return None,
    })
}
