//! DLPack's C structures.

use crate::{
    backend::Owner,
    error::Result,
    neighbours::untyped::{Device, malformed},
};
use std::{
    ffi::{CStr, c_void},
    fmt,
    ptr::NonNull,
};

const VERSION: [u32; 2] = [1, 0];
const READ_ONLY: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct DataType {
    pub(super) code: u8,
    pub(super) bits: u8,
    pub(super) lanes: u16,
}

impl DataType {
    pub(super) const INT: u8 = 0;
    pub(super) const UINT: u8 = 1;
    pub(super) const FLOAT: u8 = 2;
    pub(super) const BFLOAT: u8 = 4;
    const COMPLEX: u8 = 5;
    const BOOL: u8 = 6;
    pub(super) const E4M3: u8 = 10;
    pub(super) const E5M2: u8 = 12;
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match code {
            Self::INT => write!(f, "int{bits}"),
            Self::UINT => write!(f, "uint{bits}"),
            Self::FLOAT => write!(f, "float{bits}"),
            Self::BFLOAT => write!(f, "bfloat{bits}"),
            Self::COMPLEX => write!(f, "complex{bits}"),
            Self::BOOL => write!(f, "bool"),
            Self::E4M3 => write!(f, "float8_e4m3fn"),
            Self::E5M2 => write!(f, "float8_e5m2"),
            _ => write!(f, "DLPack's type {code} of {bits} bits"),
        }?;
        if lanes == 1 { Ok(()) } else { write!(f, "x{lanes}") }
    }
}

/// A `DLTensor`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description {
    pub(super) data: *mut c_void,
    pub(super) device: Device,
    pub(super) rank: i32,
    pub(super) data_type: DataType,
    pub(super) shape: *const i64,
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

/// DLPack's structure from before version 1, which cannot say that it is read-only.
#[repr(C)]
pub struct DLManagedTensor {
    description: Description,
    context: *mut Owner,
    deleter: Deleter<Self>,
}

/// DLPack's structure since version 1.
#[repr(C)]
pub struct DLManagedTensorVersioned {
    version: [u32; 2],
    context: *mut Owner,
    deleter: Deleter<Self>,
    flags: u64,
    description: Description,
}

/// Either of DLPack's structures.
pub trait Managed: Fields + 'static {
    /// The name of a Python capsule that holds one.
    const CAPSULE: &CStr;
    /// What a consumer renames that to.
    const USED_CAPSULE: &CStr;
}

/// No other crate can name it, which seals [`Managed`].
pub trait Fields: Sized {
    const CAN_BE_READ_ONLY: bool;

    fn new(description: Description, is_read_only: bool, context: *mut Owner) -> Self;

    /// With whether it is read-only.
    fn describe(&self) -> Result<(Description, bool)>;

    fn owner(&self) -> (*mut Owner, Deleter<Self>);
}

impl Managed for DLManagedTensor {
    const CAPSULE: &CStr = c"dltensor";
    const USED_CAPSULE: &CStr = c"used_dltensor";
}

impl Fields for DLManagedTensor {
    const CAN_BE_READ_ONLY: bool = false;

    fn new(description: Description, _: bool, context: *mut Owner) -> Self {
        Self { description, context, deleter: Some(delete) }
    }

    fn describe(&self) -> Result<(Description, bool)> {
        Ok((self.description, false))
    }

    fn owner(&self) -> (*mut Owner, Deleter<Self>) {
        (self.context, self.deleter)
    }
}

impl Managed for DLManagedTensorVersioned {
    const CAPSULE: &CStr = c"dltensor_versioned";
    const USED_CAPSULE: &CStr = c"used_dltensor_versioned";
}

impl Fields for DLManagedTensorVersioned {
    const CAN_BE_READ_ONLY: bool = true;

    fn new(description: Description, is_read_only: bool, context: *mut Owner) -> Self {
        let flags = if is_read_only { READ_ONLY } else { 0 };
        Self { version: VERSION, context, deleter: Some(delete), flags, description }
    }

    fn describe(&self) -> Result<(Description, bool)> {
        let [major, minor] = self.version;
        if major != VERSION[0] {
            return Err(malformed(format!(
                "the tensor is of DLPack {major}.{minor}, and must be of version 1"
            )));
        }
        Ok((self.description, self.flags & READ_ONLY != 0))
    }

    fn owner(&self) -> (*mut Owner, Deleter<Self>) {
        (self.context, self.deleter)
    }
}

pub(super) fn export<M: Managed>(
    description: Description,
    is_read_only: bool,
    owner: Owner,
) -> NonNull<M> {
    Box::leak(Box::new(M::new(description, is_read_only, Box::into_raw(Box::new(owner))))).into()
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `export` made both boxes, and a consumer calls this once.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).owner().0) });
}

/// A producer's tensor, whose deleter it calls.
pub(super) struct Owned<M: Managed>(NonNull<M>);

// SAFETY: DLPack lets any thread call the deleter.
unsafe impl<M: Managed> Send for Owned<M> {}
// SAFETY: nothing changes the structure.
unsafe impl<M: Managed> Sync for Owned<M> {}

impl<M: Managed> Owned<M> {
    /// # Safety
    ///
    /// It must be valid, and have no other consumer.
    pub(super) unsafe fn new(managed: NonNull<M>) -> Self {
        Self(managed)
    }

    pub(super) fn describe(&self) -> Result<(Description, bool)> {
        // SAFETY: it is valid until it is deleted.
        unsafe { self.0.as_ref() }.describe()
    }
}

impl<M: Managed> Drop for Owned<M> {
    fn drop(&mut self) {
        // SAFETY: it is valid until this, and every version has its deleter in the same place.
        unsafe { self.0.as_ref().owner().1.inspect(|delete| delete(self.0.as_ptr())) };
    }
}
