//! What a queue can be asked to do.

use super::{Address, Function};
use ironwarp_abi::{Geometry, RawArgument, Record};
use std::{borrow::Cow, mem::MaybeUninit, ptr};

/// What a copy reads and writes.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// From ordinary host memory.
    Upload { from: *const u8, to: Address },
    /// To ordinary host memory.
    Download { from: Address, to: *mut u8 },
    /// Between places that devices can address.
    Direct { from: Address, to: Address },
}

/// One operation.
pub(crate) enum Command<'a> {
    Copy {
        route: Route,
        bytes: usize,
    },
    Fill {
        start: Address,
        pattern: Cow<'a, [u8]>,
        bytes: usize,
    },
    Launch {
        record: &'static Record,
        function: &'static dyn Function,
        geometry: Geometry,
        arguments: Cow<'a, [RawArgument]>,
    },
}

/// A command that owns a copy of what it was given by value.
pub(crate) struct Stored {
    pub(crate) command: Command<'static>,
    _values: Vec<Value>,
}

// SAFETY: its pointers are device addresses, or lead to its values, which are `Send` and `Sync`.
unsafe impl Send for Stored {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stored {}

type Value = Vec<MaybeUninit<u8>>;

impl Command<'_> {
    pub(crate) fn defers_output(&self) -> bool {
        matches!(self, Self::Launch { function, .. } if function.defers_output())
    }

    /// `None` if it uses ordinary host memory, which is only borrowed.
    ///
    /// # Safety
    ///
    /// A launch's arguments must be fit for its record's parameters.
    pub(crate) unsafe fn store(self) -> Option<Stored> {
        let mut values = Vec::new();
        let command = match self {
            Self::Copy { route: route @ Route::Direct { .. }, bytes } => {
                Command::Copy { route, bytes }
            }
            Self::Copy { .. } => return None,
            Self::Fill { start, pattern, bytes } => {
                Command::Fill { start, pattern: pattern.into_owned().into(), bytes }
            }
            Self::Launch { record, function, geometry, arguments } => {
                let mut arguments = arguments.into_owned();
                for (param, argument) in record.params.iter().zip(&mut arguments) {
                    let room = values.push_mut(Value::with_capacity(param.size + param.align));
                    let padding = room.as_ptr().addr().wrapping_neg() % param.align;
                    let copy = room.as_mut_ptr().wrapping_add(padding).cast();
                    // SAFETY: the data has the parameter's size, and is `Copy`.
                    unsafe { ptr::copy_nonoverlapping(argument.data, copy, param.size) };
                    argument.data = copy;
                }
                Command::Launch { record, function, geometry, arguments: arguments.into() }
            }
        };
        Some(Stored { command, _values: values })
    }
}
