//! What `#[kernel]` leaves for the compiler to find and the host to launch.

use crate::{Division, Targets};
use core::{any::TypeId, fmt, slice};

/// Marks a [`Record`] among a crate's constants.
pub const RECORD_MAGIC: [u8; 16] = *b"ironwarp\0kernel\0";

/// Runs a thread of a kernel, given one [`RawArgument`] for each [`Param`]. The simulator may have it run more.
pub type Entry = unsafe fn(*const RawArgument);

/// Describes one instantiation of a kernel. The compiler reads it from bitcode, field by field.
#[repr(C)]
pub struct Record {
    /// Always [`RECORD_MAGIC`].
    pub magic: [u8; 16],
    /// Tells instantiations apart, and is equal in the replay and the real build.
    pub id: TypeId,
    /// The code of one thread.
    pub entry: Entry,
    /// The module that defines the kernel.
    pub module: &'static str,
    /// The kernel's name in the source.
    pub name: &'static str,
    /// The parameters, in source order.
    pub parameters: &'static [Field],
    /// The attribute's arguments.
    pub options: Options,
    /// The parameters that `specialise` names.
    pub specialised: &'static [Specialised],
    /// The sizes of block that it lists.
    pub blocks: &'static [[u32; 3]],
    /// The attribute that made this record.
    pub origin: Origin,
    /// Draws the device runtime into the bitcode of the crate that holds this record.
    pub runtime: fn(),
    /// When the simulator looks for races in it.
    pub checks: Checks,
    /// Whether its launches may print advice.
    pub warns: bool,
}

/// A parameter for some of whose values a kernel has forms of its own.
#[repr(C)]
pub struct Specialised {
    /// The number of its [`Param`].
    pub param: usize,
    /// Each as a cast gives it.
    pub values: &'static [i64],
}

/// When the simulator checks a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Checks {
    /// It has `check = false`.
    Never,
    /// Only if the program or its environment asks.
    OnRequest,
    /// Unless they decline.
    ByDefault,
}

impl Checks {
    /// From its `check` option, and whether it is built with debug assertions.
    pub const fn new(option: Option<bool>, is_debug: bool) -> Self {
        match (option, is_debug) {
            (Some(false), _) => Self::Never,
            (None, false) => Self::OnRequest,
            _ => Self::ByDefault,
        }
    }
}

/// The arguments of `#[kernel(..)]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Options {
    /// The largest block that the kernel may be launched with, or 0 for no bound.
    pub max_threads: u32,
    /// How many such blocks must fit on a multiprocessor, or 0 for no bound.
    pub min_blocks: u32,
    /// The most registers that a thread may use, or 0 for no cap.
    pub max_registers: u32,
    /// The stack that each thread may use for recursion.
    pub stack_bytes: u32,
    /// The blocks in a cluster, or 0 if it has none.
    pub cluster: u32,
    /// What to build it for, or none to let its instructions decide.
    pub targets: Targets,
    /// Whether `f32` maths may be approximate.
    pub fast_math: bool,
    /// Whether a multiplication and an addition may fuse.
    pub fma: bool,
    /// Whether its machine code is kept on disk.
    pub cache: bool,
}

impl Options {
    /// The most registers that its bounds leave each thread, if that is fewer than any thread may have.
    pub fn register_cap(self) -> Option<u32> {
        const MULTIPROCESSOR_REGISTERS: u32 = 1 << 16;
        // Each quarter of a multiprocessor holds whole warps, and gives out registers in eights.
        let warps = self.max_threads.div_ceil(crate::WARP_SIZE) * self.min_blocks.max(1);
        let by_threads =
            MULTIPROCESSOR_REGISTERS.checked_div(warps.next_multiple_of(4) * crate::WARP_SIZE);
        let caps = [by_threads.map(|registers| registers & !7), Some(self.max_registers)];
        caps.into_iter().flatten().filter(|cap| (1..255).contains(cap)).min()
    }
}

/// Identifies the source of a kernel or of a foreign function's declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Origin(pub u64);

/// A parameter as the source declares it, or a part of one. It flattens to its [`Param`], then to its fields'.
#[repr(C)]
pub struct Field {
    /// Empty if the source has none for it.
    pub name: &'static str,
    /// At most one.
    pub param: &'static [Param],
    /// Its parts.
    pub fields: &'static [Field],
}

impl Field {
    /// That of the field with this name, within the one that has the path `within`.
    pub fn path(within: &str, name: &str) -> impl fmt::Display {
        let dot = if within.is_empty() || name.is_empty() { "" } else { "." };
        fmt::from_fn(move |f| write!(f, "{within}{dot}{name}"))
    }
}

/// One value or one buffer that a kernel takes.
///
/// Its *data* is the value itself, or the buffer's extents.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Param {
    /// Its path in the source, such as `scene.lights`. It is empty within a [`Field`].
    pub name: &'static str,
    /// How threads use the memory behind the address.
    pub access: Access,
    /// How it is divided, if it is an output.
    pub division: Option<Division>,
    /// The size of each of a buffer's elements.
    pub element_size: usize,
    /// The alignment of the address.
    pub element_align: usize,
    /// The size of the data.
    pub size: usize,
    /// The alignment of the data.
    pub align: usize,
    /// A function whose only type argument is that of the value or the elements, for the search for host pointers.
    pub probe: fn(),
}

/// What one of a kernel's parameters in PTX holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The address of a parameter's memory.
    Address,
    /// A parameter's data.
    Data,
}

/// The room that a [`Part`] takes.
#[derive(Clone, Copy)]
pub struct PartLayout {
    /// In bytes.
    pub size: usize,
    /// In bytes.
    pub align: usize,
}

impl Param {
    /// See [`Access::parts`].
    #[inline(always)]
    pub fn parts(&self) -> impl Iterator<Item = (Part, PartLayout)> + Clone + use<> {
        self.access.parts(PartLayout { size: self.size, align: self.align })
    }

    /// The extents of a buffer, or none for any other argument.
    ///
    /// # Safety
    ///
    /// The argument must be fit for this parameter.
    #[inline(always)]
    pub unsafe fn extents<'a>(&self, argument: &'a RawArgument) -> &'a [usize] {
        if !self.access.has_extents() || self.size == 0 {
            return &[];
        }
        // SAFETY: a buffer's data is its extents.
        unsafe { slice::from_raw_parts(argument.data.cast(), self.size / size_of::<usize>()) }
    }
}

/// How a kernel's threads use the memory behind a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Access {
    /// There is no memory: the parameter is passed by value.
    Value,
    /// Nothing writes it while the kernel runs.
    Read,
    /// Each element belongs to one thread, by its number or that of its warp or block.
    Dealt,
    /// Each element belongs to one thread, by its position.
    Tiled,
    /// Any thread may read or write any element.
    Shared,
    /// Only the copy engine reaches it, and the data is a [`TensorMap`](crate::TensorMap).
    Mapped,
}

impl Access {
    /// The parameters in PTX, in order, of one with this access and such data.
    #[inline(always)]
    pub fn parts(self, data: PartLayout) -> impl Iterator<Item = (Part, PartLayout)> + Clone {
        let address =
            self.has_address().then_some((Part::Address, PartLayout { size: 8, align: 8 }));
        address.into_iter().chain((data.size != 0).then_some((Part::Data, data)))
    }

    /// Whether there is memory behind it.
    #[inline(always)]
    pub fn has_address(self) -> bool {
        self != Self::Value
    }

    /// Whether its data, if it has any, is a buffer's extents.
    #[inline(always)]
    pub fn has_extents(self) -> bool {
        !matches!(self, Self::Value | Self::Mapped)
    }

    /// Whether two threads can write one element.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Shared | Self::Mapped)
    }

    /// The access whose discriminant is `byte`.
    pub fn from_byte(byte: u8) -> Option<Self> {
        [Self::Value, Self::Read, Self::Dealt, Self::Tiled, Self::Shared, Self::Mapped]
            .into_iter()
            .find(|access| *access as u8 == byte)
    }
}

/// One argument as an [`Entry`] receives it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawArgument {
    /// The buffer's address on the device.
    pub address: *mut u8,
    /// The data that [`Param`] describes.
    pub data: *const u8,
}
