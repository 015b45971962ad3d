//! Finds a kernel's embedded code.

use crate::{Error, Result, lock};
use ironwarp_abi::{Image, ImageTable, Record, TypeBits};
use std::{
    iter,
    sync::{Mutex, OnceLock},
};

/// One crate's table, as a link in the program's list of them.
///
/// The `inventory` crate does the same, but its macro warns in the crate that it expands in.
pub struct Registration {
    table: ImageTable,
    next: OnceLock<Option<&'static Self>>,
}

static LATEST: Mutex<Option<&'static Registration>> = Mutex::new(None);

impl Registration {
    /// A link that is not yet in the list.
    pub const fn new(table: ImageTable) -> Self {
        Self { table, next: OnceLock::new() }
    }

    /// Adds it to the list. This runs as the program is loaded, so it does not allocate.
    pub fn register(&'static self) {
        self.next.get_or_init(|| lock(&LATEST).replace(self));
    }
}

/// What a program holds for a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Embedded {
    Image(&'static Image),
    /// GPU code could not be built, for this reason. The simulator can still run the kernel.
    Unavailable(&'static str),
}

impl Embedded {
    pub(crate) fn require(self, record: &Record) -> Result<&'static Image> {
        match self {
            Self::Image(image) => Ok(image),
            Self::Unavailable(reason) => Err(no_image(record, reason)),
        }
    }
}

pub(crate) fn no_image(record: &Record, reason: impl Into<String>) -> Error {
    Error::NoImage { kernel: record.name, reason: reason.into() }
}

fn tables() -> impl Iterator<Item = &'static ImageTable> {
    const OFF_LINUX: ImageTable =
        ImageTable::Unavailable("GPU code is built only for Linux, including WSL2");
    let latest = *lock(&LATEST);
    let registered = iter::successors(latest, |link| *link.next.wait()).map(|link| &link.table);
    registered.chain((!cfg!(target_os = "linux")).then_some(&OFF_LINUX))
}

/// Every image in the program.
pub fn all_images() -> impl Iterator<Item = &'static Image> {
    tables().flat_map(|table| match table {
        ImageTable::Compiled(images) => *images,
        ImageTable::Unavailable(_) => &[],
    })
}

pub(crate) fn find(record: &Record) -> Result<Embedded> {
    let id = TypeBits::from(record.id);
    let Some(image) = all_images().find(|image| image.id == id) else {
        let unavailable = tables().find_map(|table| match table {
            ImageTable::Unavailable(reason) => Some(Embedded::Unavailable(reason)),
            ImageTable::Compiled(_) => None,
        });
        let advice = "add `ironwarp::enable!();` to the crate that chooses its generic arguments";
        return unavailable.ok_or_else(|| no_image(record, advice));
    };
    let layouts = record.params.iter().map(|param| (param.size, param.align));
    if !layouts.eq(image.layouts.iter().copied()) {
        let reason = "its parameters were laid out differently when the GPU code was built, \
                      as happens if a procedural macro's output varies from run to run";
        return Err(no_image(record, reason));
    }
    Ok(Embedded::Image(image))
}

/// The kernel's PTX for the lowest target.
pub fn ptx(record: &Record) -> Result<&'static str> {
    Ok(find(record)?.require(record)?.variants[0].ptx)
}
