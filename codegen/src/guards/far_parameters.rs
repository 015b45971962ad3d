//! With over 4096 bytes of parameters, `ptxas` 13.0 folds an offset of 2¹⁵ or more into an indexed load's 16 signed bits, on
//! sm_90 and later. The load then gives 0. A mask that changes no parameter's address keeps the offset apart.

pub(super) fn keep_offsets_apart(ptx: &str) -> String {
    let mend = |line: &str| {
        let (load, address) = line.trim().strip_suffix("];")?.split_once("[%")?;
        let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
        let mask = "and.b64 %place, %place, 0x7fffffff";
        load.starts_with("ld.param.").then(|| {
            format!("\t{{ .reg .b64 %place; add.s64 %place, %{base}, {offset}; {mask}; {load}[%place]; }}\n")
        })
    };
    ptx.split_inclusive('\n').map(|line| mend(line).unwrap_or_else(|| line.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::keep_offsets_apart;

    #[test]
    fn only_indexed_loads_of_parameters_change() {
        let others = "\tld.param.b64 %rd1, [k_param_1+8];\n\tld.global.b64 %rd2, [%rd1+8];\n";
        assert_eq!(keep_offsets_apart(others), others);
        assert_eq!(
            keep_offsets_apart("\tld.param.v2.b32 {%r1, %r2}, [%rd4+-8];\n"),
            "\t{ .reg .b64 %place; add.s64 %place, %rd4, -8; and.b64 %place, %place, 0x7fffffff; ld.param.v2.b32 {%r1, %r2}, [%place]; }\n"
        );
    }
}
