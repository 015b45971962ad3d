//! Kernels' parameters: what the host passes for each, and how a thread gets it.
//!
//! A [`Kind`] is one value or one buffer. A [`Parameter`] is one of those, or is made of other parameters.

mod arrays;
mod composite;
mod discrete;
mod kinds;
mod passed;

pub use arrays::{Array, Serves, ShapedBuffer, ShapedBufferMut, StridedBuffer, StridedBufferMut};
pub use discrete::discrete;
pub use kinds::{Raw, Sharing, Value, require_plain};
pub use passed::{AsParameter, Generic, InKernel, Name, Named};

use crate::launch::{Argument, Arguments, Misfit};
use ironwarp_abi::{Access, Division, Field, Param, RawArgument};
use ironwarp_device::entry::Received;
use std::ptr;

/// A type that a kernel can take. The lifetimes of `Self` do not matter.
///
/// # Safety
///
/// The constants must describe what [`flatten`](Self::flatten) pushes and [`receive`](Self::receive) reads, in order.
/// An argument must be made of values that pass [`require_plain`], and of references whose lifetime could be shortened.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "a struct that borrows buffers needs `#[derive(Parameter)]`, and if it has `Slot<T>`s, then `T: Element`",
    note = "an element must be `Copy + Send + Sync + 'static`; write `Slot` and the atomic types out, rather than through an alias"
)]
pub unsafe trait Parameter {
    /// See [`Field::param`].
    const PARAM: &'static [Param] = &[];
    /// See [`Field::fields`].
    const FIELDS: &'static [Field] = &[];
    /// How many `Param`s it flattens to.
    const COUNT: usize;
    /// What the host passes.
    type Argument<'a>;
    /// What a kernel's entry keeps of that.
    type Received;
    /// What the kernel's body gets.
    type InKernel<'a>;

    /// Pushes one argument for each of its `Param`s.
    fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>);

    /// The same argument for a shorter time.
    #[inline(always)]
    fn reborrow<'a>(argument: &'a mut Self::Argument<'_>) -> Self::Argument<'a> {
        // SAFETY: the trait's promise, and the original is borrowed for as long as the copy lasts.
        unsafe { ptr::from_mut(argument).cast::<Self::Argument<'a>>().read() }
    }

    /// # Safety
    ///
    /// It must point to the first of its own arguments.
    unsafe fn receive(first: *const RawArgument) -> Self::Received;

    /// Builds the parameter for one thread, to last no longer than `scope`.
    ///
    /// # Safety
    ///
    /// A thread of the launch must call this only once. The arguments must outlast the thread.
    unsafe fn assemble<'a>(received: &Self::Received, scope: &'a ()) -> Self::InKernel<'a>;
}

const fn field<P: Parameter>(name: &'static str) -> Field {
    Field { name, param: P::PARAM, fields: P::FIELDS }
}

/// A parameter that is one value or one buffer.
///
/// # Safety
///
/// An erased argument with no misfit must be fit for the access, and be all that [`assemble`](Self::assemble) needs.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "a struct that borrows buffers needs `#[derive(Parameter)]`, and if it has `Slot<T>`s, then `T: Element`",
    note = "a `Slot` holds only a type that is valid for any bits, and an atomic must be one of `ironwarp::atomic`'s"
)]
pub unsafe trait Kind {
    /// How threads use the memory.
    const ACCESS: Access;
    /// That of an output.
    const DIVISION: Option<Division> = None;
    /// The value, or what the buffer holds.
    type Element;
    /// What travels beside the address: the value itself, or the extents.
    type Data;
    /// What the host passes.
    type Argument<'a>;
    /// What the kernel's body gets.
    type InKernel<'a>;

    /// What makes the argument unfit, if anything. The launch then fails.
    #[inline(always)]
    fn misfit(_: &Self::Argument<'_>) -> Option<Misfit> {
        None
    }

    /// The argument with no type.
    fn erase<'a>(argument: &'a mut Self::Argument<'_>) -> Argument<'a>;

    /// # Safety
    ///
    /// As for [`Parameter::assemble`], and they must be those of an erased argument.
    unsafe fn assemble(_: &(), address: *mut u8, data: *const Self::Data) -> Self::InKernel<'_>;
}

#[inline]
fn probe<Element>() {}

// SAFETY: it has one `Param`, and one argument.
unsafe impl<K: Kind> Parameter for K {
    const PARAM: &'static [Param] = &[Param {
        name: "",
        access: K::ACCESS,
        division: K::DIVISION,
        element_size: size_of::<K::Element>(),
        element_align: align_of::<K::Element>(),
        size: size_of::<K::Data>(),
        align: align_of::<K::Data>(),
        probe: probe::<K::Element>,
    }];
    const COUNT: usize = 1;
    type Argument<'a> = K::Argument<'a>;
    type Received = Received<K::Data>;
    type InKernel<'a> = K::InKernel<'a>;

    #[inline(always)]
    fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>) {
        if let Some(misfit) = K::misfit(argument) {
            list.refuse_next(misfit);
        }
        list.push(K::erase(argument));
    }

    #[inline(always)]
    unsafe fn receive(first: *const RawArgument) -> Self::Received {
        // SAFETY: the caller's promise.
        unsafe { Received::read(first) }
    }

    #[inline(always)]
    unsafe fn assemble<'a>(received: &Self::Received, scope: &'a ()) -> Self::InKernel<'a> {
        // SAFETY: the caller's promise.
        unsafe { <K as Kind>::assemble(scope, received.address(), received.data()) }
    }
}

/// Takes a launch's arguments in order.
pub struct Cursor(*const RawArgument);

impl Cursor {
    /// At this one.
    #[inline(always)]
    pub fn new(first: *const RawArgument) -> Self {
        Self(first)
    }

    /// The first of the next `count`.
    #[inline(always)]
    pub fn take(&mut self, count: usize) -> *const RawArgument {
        let first = self.0;
        self.0 = first.wrapping_add(count);
        first
    }
}
