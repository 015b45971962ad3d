//! A launch's arguments, with their types erased.

use crate::{
    buffer::{Buffer, BufferMut, Place, Region},
    gpu::Gpu,
    memory::{Mode, Span},
};
use ironwarp_abi::RawArgument;
use ironwarp_device::MAX_ALIGN;
use smallvec::SmallVec;
use std::{marker::PhantomData, ptr};

/// One argument of a launch.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub(super) payload: Payload<'a>,
    /// The value or the extents. `None` stands for the region's length.
    data: Option<*const u8>,
    borrow: PhantomData<&'a ()>,
}

#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    None,
    /// A part of an `Option` that is `None`.
    Absent,
    Elements(Region<'a>, Mode),
    Address(*mut u8, Mode),
}

/// The data of an absent argument, which is thus a buffer of no elements. No parameter's is larger.
#[repr(align(256))]
pub(crate) struct Zeros([u8; 1 << 15]);

impl<'a> Argument<'a> {
    #[inline(always)]
    fn new<D>(payload: Payload<'a>, data: Option<&'a D>) -> Self {
        Self { payload, data: data.map(|data| ptr::from_ref(data).cast()), borrow: PhantomData }
    }

    /// A value.
    #[inline(always)]
    pub(crate) fn value<T>(value: &'a T) -> Self {
        Self::new(Payload::None, Some(value))
    }

    /// A buffer to read.
    #[inline(always)]
    pub(crate) fn input<T>(buffer: &'a (impl Buffer<T> + ?Sized)) -> Self {
        Self::flat(buffer.region(), Mode::Read)
    }

    /// A buffer to read and write.
    #[inline(always)]
    pub(crate) fn output<T>(buffer: &'a mut (impl BufferMut<T> + ?Sized)) -> Self {
        Self::flat(buffer.region_mut(), Mode::Write)
    }

    /// A buffer whose data is its length. One that is written must be borrowed mutably.
    #[inline(always)]
    pub(crate) fn flat(region: Region<'a>, mode: Mode) -> Self {
        Self::new::<usize>(Payload::Elements(region, mode), None)
    }

    /// The same with other data.
    #[inline(always)]
    pub(crate) fn described<D>(region: Region<'a>, mode: Mode, data: &'a D) -> Self {
        Self::new(Payload::Elements(region, mode), Some(data))
    }

    /// One that the kernel never looks at.
    pub(crate) fn absent() -> Self {
        static ZEROS: Zeros = Zeros([0; _]);
        Self::new(Payload::Absent, Some(&ZEROS.0))
    }

    #[inline]
    fn data(&self) -> *const u8 {
        match (self.data, &self.payload) {
            (Some(data), _) => data,
            (None, Payload::Elements(region, _)) => (&raw const region.len).cast(),
            (None, _) => ptr::dangling(),
        }
    }

    /// The memory that a device can address.
    #[inline]
    pub(super) fn span(&self) -> Option<(Span<'a>, Mode)> {
        match self.payload {
            Payload::Elements(Region { place: Place::Device(span), .. }, mode) => {
                Some((span, mode))
            }
            _ => None,
        }
    }

    /// A buffer must be on a device. The result is good for as long as `self` stays where it is.
    #[inline]
    pub(super) fn raw(&self) -> RawArgument {
        let address = match self.payload {
            Payload::Address(address, _) => address,
            Payload::Absent => ptr::without_provenance_mut(MAX_ALIGN),
            _ => self.span().map_or(ptr::null_mut(), |(span, _)| span.address().as_pointer()),
        };
        RawArgument { address, data: self.data() }
    }

    /// Its raw form, if a launch on `gpu` has nothing to check or to copy for it. If it is a buffer, that
    /// is then visited, with its length.
    #[inline(always)]
    pub(super) fn ordinary_on(
        &self,
        gpu: Gpu,
        visit_buffer: impl FnOnce(Span<'a>, Mode, usize),
    ) -> Option<RawArgument> {
        match &self.payload {
            Payload::Elements(Region { place: Place::Device(span), len, .. }, mode)
                if span.allocation.gpu == gpu
                    && !span.allocation.is_aliased()
                    && !self.hides_poison() =>
            {
                let raw = self.raw();
                visit_buffer(*span, *mode, *len);
                Some(raw)
            }
            Payload::None | Payload::Absent => Some(self.raw()),
            _ => None,
        }
    }

    /// Whether it is written, and has elements but no bytes to poison.
    #[inline(always)]
    pub(super) fn hides_poison(&self) -> bool {
        matches!(self.payload, Payload::Elements(it, Mode::Write) if it.element.size() == 0 && it.len != 0)
    }

    /// How many elements it has, if it is a buffer.
    #[inline]
    pub(crate) fn len(&self) -> Option<usize> {
        if let Payload::Elements(region, _) = self.payload { Some(region.len) } else { None }
    }
}

/// A launch with no more arguments than this makes no heap allocation.
pub(super) const INLINE_ARGUMENTS: usize = 16;

/// A launch's arguments, as its parameters are flattened.
#[derive(Default)]
pub struct Arguments<'a> {
    pub(super) list: SmallVec<[Argument<'a>; INLINE_ARGUMENTS]>,
    /// The first that does not suit its parameter, and its number.
    pub(super) misfit: Option<(usize, Misfit)>,
}

/// How a buffer differs from what its parameter takes.
#[derive(Clone, Copy)]
pub enum Misfit {
    /// It has this many elements, rather than one.
    NotOneElement(usize),
    NotRowMajor,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub(crate) fn push(&mut self, argument: Argument<'a>) {
        self.list.push(argument);
    }

    /// Makes the launch fail on account of the next argument.
    #[cold]
    pub(crate) fn refuse_next(&mut self, misfit: Misfit) {
        self.misfit.get_or_insert((self.list.len(), misfit));
    }
}

mod sealed {
    pub trait Sealed {}
    pub trait Mutable {}

    impl<B: ?Sized> Mutable for &mut B {}
    impl<T> Mutable for *mut T {}

    impl<B: ?Sized> Sealed for &B {}
    impl<B: ?Sized> Sealed for &mut B {}
    impl<T> Sealed for *const T {}
    impl<T> Sealed for *mut T {}
}

/// What a `*const T` parameter accepts: a borrowed [`Buffer`], or a device address.
pub trait Pointer<T>: sealed::Sealed {
    #[doc(hidden)]
    fn argument(&mut self) -> Argument<'_>;
}

/// What a `*mut T` parameter accepts: a mutably borrowed [`BufferMut`], or a device address.
pub trait PointerMut<T>: Pointer<T> + sealed::Mutable {}

impl<T, B: Buffer<T> + ?Sized> Pointer<T> for &B {
    fn argument(&mut self) -> Argument<'_> {
        Argument::input(*self)
    }
}

impl<T, B: BufferMut<T> + ?Sized> Pointer<T> for &mut B {
    fn argument(&mut self) -> Argument<'_> {
        Argument::output(*self)
    }
}

impl<T> Pointer<T> for *const T {
    fn argument(&mut self) -> Argument<'_> {
        Argument::new::<()>(Payload::Address(self.cast_mut().cast(), Mode::Read), None)
    }
}

impl<T> Pointer<T> for *mut T {
    fn argument(&mut self) -> Argument<'_> {
        Argument::new::<()>(Payload::Address(self.cast(), Mode::Write), None)
    }
}

impl<T, B: BufferMut<T> + ?Sized> PointerMut<T> for &mut B {}
impl<T> PointerMut<T> for *mut T {}
