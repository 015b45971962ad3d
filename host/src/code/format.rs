//! Checks that code is whole. The driver trusts a binary's own sizes, and ends text at a NUL.

use super::Kind;

const FATBIN_MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];
const ELF_64_MAGIC: &[u8] = b"\x7fELF\x02\x01";

/// What the bytes should be, if they are not.
pub(super) fn flaw(kind: Kind, bytes: &[u8]) -> Option<&'static str> {
    let fits = |end: Option<u64>| end.is_some_and(|end| end <= bytes.len() as u64);
    let (is_sound, expected) = match kind {
        Kind::Cuda | Kind::Ptx => {
            (!bytes.iter().skip_while(|&&byte| byte != 0).any(|&byte| byte != 0), "text")
        }
        Kind::Cubin | Kind::Object => (fits(elf_end(bytes)), "a whole ELF file"),
        Kind::Fatbin => (fits(fatbin_end(bytes)), "a whole fatbin"),
        Kind::Archive => (bytes.starts_with(b"!<arch>\n"), "an archive"),
    };
    (!is_sound).then_some(expected)
}

/// The little-endian number of `len` bytes at `offset`.
fn field(bytes: &[u8], offset: usize, len: usize) -> Option<u64> {
    let digits = bytes.get(offset..)?.get(..len)?;
    Some(digits.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The end of its tables of segments and of sections, which come last.
fn elf_end(bytes: &[u8]) -> Option<u64> {
    bytes.strip_prefix(ELF_64_MAGIC)?;
    let table_end = |start, entry_bytes, entries| {
        field(bytes, start, 8)?
            .checked_add(field(bytes, entry_bytes, 2)? * field(bytes, entries, 2)?)
    };
    Some(table_end(0x20, 0x36, 0x38)?.max(table_end(0x28, 0x3a, 0x3c)?))
}

fn fatbin_end(bytes: &[u8]) -> Option<u64> {
    bytes.strip_prefix(FATBIN_MAGIC)?;
    field(bytes, 6, 2)?.checked_add(field(bytes, 8, 8)?)
}
