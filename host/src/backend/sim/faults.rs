//! Puts the simulator's failures into words.

use crate::{
    backend::Call,
    fault::{self, FaultElement, FaultKind, KernelFault, Location, OtherThread},
};
use ironwarp_abi::{Param, RawArgument};
use ironwarp_sim::{Access, Cause, Element, Failure, Party, STACK_BYTES, SourceLocation, Span};

/// # Safety
///
/// The call's arguments must be fit for its parameters.
pub(super) unsafe fn describe(call: &Call<'_>, Failure { party, cause }: Failure) -> KernelFault {
    let (mut other, mut element) = (None, None);
    let mut name = |it| {
        let named = match it {
            Element::Shared { declared, index } => {
                FaultElement::Shared { declared: location(declared), index }
            }
            // SAFETY: the caller's promise.
            Element::Global(span) => unsafe { in_arguments(call, span) },
        };
        element.insert(named).to_string()
    };
    let mut meet = |Party { block, thread, location: at }| {
        let it = other.insert(OtherThread { block, thread, location: at.map(location) });
        (format!("block {block}, thread {thread}"), it.location.clone())
    };
    let mut whereabouts = |party| match meet(party) {
        (who, Some(location)) => format!("{who} waits at {location}"),
        (who, None) => format!("{who} has ended"),
    };
    let (kind, message) = match cause {
        Cause::Panic(message) => (FaultKind::Panic, message),
        Cause::OutOfHeap(bytes) => fault::out_of_heap(bytes as u64),
        Cause::OutOfMemory => (FaultKind::OutOfMemory, "the host has no more memory for it".into()),
        Cause::StackOverflow => (
            FaultKind::StackOverflow,
            format!(
                "it overflowed the {STACK_BYTES} bytes of stack that the simulator gives a thread"
            ),
        ),
        Cause::Abort => (FaultKind::Abort, "it called `abort`".into()),
        Cause::Race { access, element, other, other_access } => {
            let (element, (who, at)) = (name(element), meet(other));
            let at = at.map(|it| format!(" at {it}")).unwrap_or_default();
            let (ours, theirs) = (noun(access), noun(other_access));
            (
                FaultKind::Race,
                format!(
                    "data race on {element}: nothing orders this {ours} with the {theirs}{at} in {who}"
                ),
            )
        }
        Cause::Unwritten { element } => (
            FaultKind::Uninitialised,
            format!("uninitialised read: nothing has written {}", name(element)),
        ),
        Cause::Divergence { other } => {
            let other = whereabouts(other);
            (
                FaultKind::DivergentBarrier,
                format!("divergent barrier: this thread waits here, but {other}"),
            )
        }
        Cause::WrongMask { mask, other } => {
            let (rest, other) = (
                if other.location.is_some() { " with another mask" } else { "" },
                whereabouts(other),
            );
            (
                FaultKind::WarpMask,
                format!("wrong warp mask: this thread names lanes {mask:#010x}, but {other}{rest}"),
            )
        }
        Cause::AbsentLane { mask, lane } => {
            let detail = format!(
                "this shuffle among lanes {mask:#010x} reads lane {lane}, which takes no part"
            );
            (FaultKind::WarpMask, format!("wrong warp mask: {detail}"))
        }
        Cause::Deadlock { other } => {
            let other = other.map_or("no thread can end that wait".into(), whereabouts);
            (FaultKind::Deadlock, format!("deadlock: this thread waits here, and {other}"))
        }
        Cause::Spin => (
            FaultKind::Deadlock,
            "deadlock: this thread spins on memory that no thread will change".into(),
        ),
        Cause::Leak { bytes, blocks } => {
            let all = if blocks > 1 { format!(", one of {blocks} such") } else { String::new() };
            (
                FaultKind::Leak,
                format!(
                    "leak: nothing frees a block of {bytes} bytes that this thread allocates{all}"
                ),
            )
        }
    };
    let (kernel, Party { block, thread, location: at }) = (call.function.name, party);
    KernelFault {
        kernel,
        kind,
        message,
        location: at.map(location),
        block,
        thread,
        later_failures: 0,
        other,
        element,
    }
}

fn location(SourceLocation { file, line, column }: SourceLocation) -> Location {
    Location { file, line, column }
}

fn noun(access: Access) -> &'static str {
    match access {
        Access::Read => "read",
        Access::Write => "write",
        Access::AtomicLoad => "atomic load",
        Access::AtomicStore | Access::AtomicUpdate => "atomic write",
        Access::CopyFrom => "asynchronous read",
        Access::CopyTo => "asynchronous copy's write",
    }
}

/// A raw pointer has no length, so the nearest one below the element gives its name.
///
/// # Safety
///
/// As for [`describe`].
unsafe fn in_arguments(call: &Call<'_>, Span { address, bytes }: Span) -> FaultElement {
    let within = |(param, argument): (&Param, &RawArgument)| {
        let index = address.checked_sub(argument.address.addr())? / bytes;
        // SAFETY: the caller's promise.
        let len = unsafe { param.extents(argument) }.iter().copied().reduce(usize::saturating_mul);
        let is_inside = len.is_none_or(|len| index < len);
        (param.access.is_shared() && is_inside).then_some((index, param.name))
    };
    let nearest = call.params.iter().zip(&*call.arguments).filter_map(within).min();
    nearest.map_or(FaultElement::Address(address), |(index, parameter)| FaultElement::Buffer {
        parameter,
        index,
    })
}
