//! Names and layouts that two of ironwarp's crates must agree on. Not a public interface.

#![no_std]

mod assembly;
mod division;
mod fault;
mod foreign;
mod geometry;
mod heap;
mod image;
mod message;
mod parameters;
mod placed;
mod premises;
mod record;
mod shape;
mod snug;
mod target;
mod tensor_map;

pub use assembly::{CONSTANT_MARK, Constant, OPERAND_MARK, OperandList, Register, Template};
pub use division::{Demand, Division};
pub use fault::{
    FaultKind, FaultRecord, FaultReport, FaultSite, LaunchContext, LongMessage, REPLAY_MARKS,
    ReplayReport,
};
pub use foreign::ForeignName;
pub use geometry::{Dim3, Geometry, MAX_BLOCK_THREADS, MAX_THREADS, WARP_SIZE};
pub use heap::{
    Arena, Counter, HEAP_VARIABLE, Heap, MemInfo, Page, RECLAIM_ENTRY, Room, SizeClass, Statistics,
};
pub use image::{
    Image, ImageTable, LINE_DIRECTIVE, MATHS_HEADER, NO_MATHS, Resources, SnugForm, TypeBits,
    Variant,
};
pub use message::{FLOAT_MARK, FloatToken, Head, Log, Piece, PieceKind, Scalar, Style};
pub use parameters::{
    LARGE_PARAMETERS_NOTE, LARGE_PARAMETERS_PTX, MAX_PARAMETER_BYTES, SMALL_PARAMETER_BYTES,
};
pub use placed::{MAX_SHARED_BYTES, Placed};
pub use premises::{Input, Operation, PREMISES_HEADER, Step};
pub use record::{
    Access, Checks, Entry, Field, Options, Origin, Param, Part, PartLayout, RECORD_MAGIC,
    RawArgument, Record, Specialised,
};
pub use shape::ShapeSeen;
pub use snug::{FormName, MAX_SNUG};
pub use target::{ComputeCapability, Target, Targets};
pub use tensor_map::{
    MAP_ALIGN, MAX_MAP_EXTENT, MAX_MAP_RANK, PANEL_WIDTHS, TensorMap, panel_bytes,
};

/// The compiler replaces the functions of this module with GPU instructions of the same name.
pub const INTRINSICS_MODULE: &str = "ironwarp_device::gpu";

/// The compiler links the functions of this module in place of parts of `std`.
pub const RUNTIME_MODULE: &str = "ironwarp_device::runtime";

/// The least that a GPU can update atomically. A narrower update takes the aligned word around it.
pub const ATOMIC_WORD_BYTES: usize = 4;
