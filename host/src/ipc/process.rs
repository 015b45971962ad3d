//! Tells processes apart, even once their numbers have been reused.

use std::{fs, io::ErrorKind, process};

/// All but `id` are 0 where the system does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Process {
    /// Tells machines apart, and one machine's boots.
    pub(super) boot: u128,
    /// The namespace in which it has its number.
    pub(super) namespace: u64,
    pub(super) id: u32,
    /// Clock ticks from the boot to its start.
    pub(super) started: u64,
}

/// Whether a process has ended, and when it started, from the text of its `stat`.
fn parse_stat(text: &str) -> Option<(bool, u64)> {
    // The name before these may hold anything.
    let mut fields = text.rsplit_once(')')?.1.split_whitespace();
    let is_zombie = matches!(fields.next()?, "Z" | "X");
    // A first thread that ends before the others is a zombie too.
    let threads: u32 = fields.nth(16)?.parse().ok()?;
    Some((is_zombie && threads <= 1, fields.nth(1)?.parse().ok()?))
}

impl Process {
    pub(super) fn current() -> Self {
        let boot = || {
            let text = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
            u128::from_str_radix(&text.trim().replace('-', ""), 16).ok()
        };
        let namespace = || {
            let link = fs::read_link("/proc/self/ns/pid").ok()?;
            link.to_str()?.trim_matches(|it: char| !it.is_ascii_digit()).parse().ok()
        };
        let started = || Some(parse_stat(&fs::read_to_string("/proc/self/stat").ok()?)?.1);
        Self {
            boot: boot().unwrap_or(0),
            namespace: namespace().unwrap_or(0),
            id: process::id(),
            started: started().unwrap_or(0),
        }
    }

    /// False where `observer` cannot tell, as from another container.
    pub(super) fn has_gone(self, observer: Self) -> bool {
        if self.boot != observer.boot {
            return self.boot != 0 && observer.boot != 0;
        }
        if self.namespace != observer.namespace || self.namespace == 0 {
            return false;
        }
        match fs::read_to_string(format!("/proc/{}/stat", self.id)) {
            Ok(text) => parse_stat(&text).is_some_and(|(ended, at)| ended || at != self.started),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }
}
