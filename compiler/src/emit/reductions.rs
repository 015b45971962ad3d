//! Turns an atomic operation whose result is not used into a reduction, which the thread need not wait for.
//!
//! NVIDIA's assembler does so only in a kernel with no fence, and each report of a panic has one.

use super::lines::is_annotation;
use std::collections::HashMap;

pub(super) fn forget_results(ptx: &str) -> String {
    // Each function has its own registers.
    ptx.split_inclusive("\n}").map(in_function).collect()
}

fn in_function(text: &str) -> String {
    if !text.contains("\tatom.") {
        return text.into();
    }
    let mut mentions = HashMap::new();
    for word in text.split(|c: char| c != '%' && !c.is_ascii_alphanumeric()) {
        *mentions.entry(word).or_insert(0) += 1;
    }
    let rewrite = |line: &str, next: Option<&&str>| {
        let (name, operands) = line.strip_prefix("\tatom.")?.split_once([' ', '\t'])?;
        let (result, rest) = operands.trim_start().split_once(", ")?;
        // An operation that acquires is followed by a fence, and must stay a read.
        let is_relaxed = !name.contains("acq") && next.is_none_or(|it| !it.contains("fence"));
        let has_reduction = !name.contains("exch") && !name.contains("cas");
        (is_relaxed && has_reduction && mentions.get(result) == Some(&1))
            .then(|| format!("\tred.{name} {rest}"))
    };
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    lines
        .iter()
        .enumerate()
        .map(|(at, &line)| {
            rewrite(line, lines[at + 1..].iter().find(|it| !is_annotation(it)))
                .unwrap_or(line.into())
        })
        .collect()
}
