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

/// The end of the last of its tables, segments and sections.
fn elf_end(bytes: &[u8]) -> Option<u64> {
    /// A section of this type takes no room in the file. Nor does one of NVIDIA's own types, if it
    /// is for variables with no initial value, so only their offsets are checked.
    const NO_BITS: u64 = 8;
    const FIRST_VENDOR_TYPE: u64 = 0x7000_0000;
    bytes.strip_prefix(ELF_64_MAGIC)?;
    // Where the header gives the table's offset and its entries' size, which their count follows.
    let table = |start, entry_bytes| {
        let (start, size) =
            (field(bytes, start, 8)? as usize, field(bytes, entry_bytes, 2)? as usize);
        let entries =
            bytes.get(start..)?.get(..size * field(bytes, entry_bytes + 2, 2)? as usize)?;
        Some(entries.chunks(size.max(1)))
    };
    let segments = table(0x20, 0x36)?.map(|it| field(it, 8, 8)?.checked_add(field(it, 0x20, 8)?));
    let sections = table(0x28, 0x3a)?.map(|it| {
        let may_be_absent = matches!(field(it, 4, 4)?, NO_BITS | FIRST_VENDOR_TYPE..);
        field(it, 0x18, 8)?.checked_add(if may_be_absent { 0 } else { field(it, 0x20, 8)? })
    });
    segments.chain(sections).try_fold(0, |last, end| Some(end?.max(last)))
}

/// The end of the last of its entries, each of which is a header and then code.
fn fatbin_end(bytes: &[u8]) -> Option<u64> {
    bytes.strip_prefix(FATBIN_MAGIC)?;
    let mut end = field(bytes, 6, 2)?;
    let stated = end.checked_add(field(bytes, 8, 8)?)?;
    while end < stated {
        let entry = bytes.get(end as usize..)?;
        end = end.checked_add(field(entry, 4, 4)?.max(1))?.checked_add(field(entry, 8, 8)?)?;
    }
    Some(end)
}
