//! Stage 8: keeps each kernel's PTX, by a hash of all that went into it.
//!
//! An entry is valid PTX whose first line is a comment: the format's version, a checksum of what
//! follows it, and the [`Resources`].

use crate::{emit::Code, files, llvm::Module};
use ironwarp_abi::Resources;
use std::{collections::HashSet, fs, path::PathBuf};
use xxhash_rust::xxh3::xxh3_128;

const HEADER: &str = "// ironwarp ptx cache 1 ";

/// One crate's entries. A failure to read or write one only costs time.
pub(crate) struct Cache {
    directory: PathBuf,
    used: HashSet<PathBuf>,
}

pub(crate) struct Entry(PathBuf);

impl Cache {
    pub(crate) fn new(directory: PathBuf) -> Self {
        _ = files::create_dir(&directory);
        Self { directory, used: HashSet::new() }
    }

    /// The entry for a module that holds one kernel, with its entry function and no debug
    /// information. `settings` is whatever else decides the PTX.
    pub(crate) fn entry(&mut self, module: &Module<'_>, settings: &str) -> Entry {
        // rustc numbers constants across the crate, so an edit elsewhere would change their names.
        let constants = module.variables().filter(|v| v.is_constant() && !v.is_declaration());
        for (number, constant) in constants.enumerate() {
            constant.set_name(&format!("constant{number}"));
        }
        let path =
            self.directory.join(files::key(&format!("{settings}\n{module}"))).with_extension("ptx");
        self.used.insert(path.clone());
        Entry(path)
    }

    /// Deletes the entries that this build did not use.
    pub(crate) fn sweep(self) {
        files::sweep(&self.directory, |path| self.used.contains(path));
    }
}

impl Entry {
    pub(crate) fn load(&self) -> Option<Code> {
        decode(&fs::read_to_string(&self.0).ok()?)
    }

    pub(crate) fn store(&self, code: &Code) {
        _ = files::write_atomically(&self.0, encode(code).as_bytes());
    }
}

fn checksum(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

fn encode(code: &Code) -> String {
    let Resources { static_shared_bytes, stack_bytes, prints } = code.resources;
    let contents = format!("{static_shared_bytes} {stack_bytes} {prints}\n{}", code.ptx);
    format!("{HEADER}{} {contents}", checksum(&contents))
}

fn decode(text: &str) -> Option<Code> {
    let (sum, contents) = text.strip_prefix(HEADER)?.split_once(' ')?;
    let (numbers, ptx) = contents.split_once('\n').filter(|_| checksum(contents) == sum)?;
    let [shared, stack, prints] = numbers.split(' ').collect::<Vec<_>>()[..] else { return None };
    let resources = Resources {
        static_shared_bytes: shared.parse().ok()?,
        stack_bytes: stack.parse().ok()?,
        prints: prints.parse().ok()?,
    };
    Some(Code { ptx: ptx.to_owned(), resources })
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str =
        "// ironwarp ptx cache 1 92262974612ea0b7777a8679472fcfa9 128 4096 true\n.version 7.4\n";

    #[test]
    fn version_1_opens() {
        let resources = Resources { static_shared_bytes: 128, stack_bytes: 4096, prints: true };
        let code = Code { ptx: ".version 7.4\n".into(), resources };
        assert_eq!(encode(&code), VERSION_1);
        assert_eq!(decode(VERSION_1), Some(code));
    }

    #[test]
    fn a_damaged_or_newer_entry_is_a_miss() {
        for len in 0..VERSION_1.len() {
            assert_eq!(decode(&VERSION_1[..len]), None);
        }
        assert_eq!(decode(&VERSION_1.replace("7.4", "7.5")), None);
        assert_eq!(decode(&VERSION_1.replace("cache 1", "cache 2")), None);
    }
}
