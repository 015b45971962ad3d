//! Atomic floats at three scopes. Block scope is given device scope, which includes it.

use std::{cell::UnsafeCell, sync::atomic::Ordering};

/// Atomic operations on raw pointers, and fences.
///
/// # Safety
///
/// Each pointer must be aligned and valid, and reached only atomically while other threads use it.
#[allow(clippy::missing_safety_doc)]
pub mod mid {
    use crate::{
        atomic::{Atomic, HasAtomic, Ordering},
        gpu::{self, on_gpu},
        thread,
    };
    use bytemuck::cast;
    use pastey::paste;

    /// # Safety
    ///
    /// See the module.
    #[inline(always)]
    unsafe fn atomic<'a, T: HasAtomic>(pointer: *const T) -> &'a T::Atomic {
        const { assert!(size_of::<T>() == size_of::<<T::Atomic as Atomic>::Plain>()) };
        // SAFETY: an atomic has the layout of its plain type, and the caller's promise.
        unsafe { &*pointer.cast() }
    }

    macro_rules! fences {
        ($($scope:ident)*) => {paste! {$(
            #[doc = concat!("A fence at ", stringify!($scope), " scope, unless `ordering` is relaxed.")]
            #[inline(always)]
            #[track_caller]
            pub fn [<$scope _thread_fence>](ordering: Ordering) {
                if ordering != Ordering::Relaxed {
                    thread::[<fence_ $scope>]();
                }
            }
        )*}};
    }

    fences!(block device system);

    /// One operation at each scope. `$near` does it to the atomic `$it`, and `$far` gives the value
    /// that replaces `$old`, for the compare-and-swap loop that does it at system scope.
    macro_rules! operation {
        (
            $name:ident, $ty:ident in $bits:literal, $pointer:ty, ($($parameter:ident: $type:ty),*), $order:ident,
            |$it:ident| $near:expr, |$old:ident| $far:expr $(, then $finish:ident -> $result:ty)?
        ) => {paste! {
            operation!(@define [<$name _device>]($pointer $(, $parameter: $type)*) -> ($ty $(, $result)?) |pointer| {
                // SAFETY: the caller's promise.
                let $it = unsafe { atomic(pointer) };
                $near
            });
            pub use [<$name _device>] as [<$name _block>];
            operation!(@define [<$name _system>]($pointer $(, $parameter: $type)*) -> ($ty $(, $result)?) |pointer| {
                if !on_gpu() {
                    // SAFETY: the caller's promise.
                    return unsafe { [<$name _device>](pointer $(, $parameter)*) };
                }
                system_thread_fence($order);
                let mut seen: [<u $bits>] = 0;
                loop {
                    let $old: $ty = cast(seen);
                    let found = gpu::[<system_exchange_ $bits>](pointer as *mut _, seen, cast::<$ty, _>($far));
                    if found == seen {
                        system_thread_fence($order);
                        return $($finish)?($old);
                    }
                    seen = found;
                }
            });
        }};
        (@define $name:ident($pointer:ty $(, $parameter:ident: $type:ty)*) -> ($ty:ty) $($rest:tt)*) => {
            operation!(@define $name($pointer $(, $parameter: $type)*) -> ($ty, $ty) $($rest)*);
        };
        (@define $name:ident($pointer:ty $(, $parameter:ident: $type:ty)*) -> ($ty:ty, $result:ty) |$at:ident| $body:block) => {
            /// What its name says. Other than a store, it returns the previous value.
            #[inline(always)]
            #[track_caller]
            #[allow(unused_parens)]
            pub unsafe fn $name($at: $pointer $(, $parameter: $type)*) -> $result $body
        };
    }

    macro_rules! fetch {
        ($ty:ident in $bits:literal, $value:ident, $order:ident; $($op:ident: |$it:ident| $near:expr, |$old:ident| $far:expr;)*) => {paste! {$(
            operation!(
                [<atomic_fetch_ $op _ $ty>], $ty in $bits, *mut $ty, ($order: Ordering, $value: $ty), $order,
                |$it| $near, |$old| $far
            );
        )*}};
    }

    /// The operations that treat a value as its bits.
    macro_rules! bitwise {
        ($($ty:ident in $bits:literal),*) => {paste! {$(
            bitwise!(@with $ty in $bits as [<u $bits>]);
        )*}};
        (@with $ty:ident in $bits:literal as $word:ident) => {paste! {
            fetch! { $ty in $bits, value, order;
                exch: |it| it.swap(value, order), |_old| value;
                and: |it| cast(bitwise!(@word it as $word).fetch_and(cast(value), order)), |old| cast(cast::<_, $word>(old) & cast::<_, $word>(value));
                or: |it| cast(bitwise!(@word it as $word).fetch_or(cast(value), order)), |old| cast(cast::<_, $word>(old) | cast::<_, $word>(value));
                xor: |it| cast(bitwise!(@word it as $word).fetch_xor(cast(value), order)), |old| cast(cast::<_, $word>(old) ^ cast::<_, $word>(value));
            }
            operation!(
                [<atomic_compare_and_swap_ $ty>], $ty in $bits, *mut $ty, (current: $ty, new: $ty, order: Ordering), order,
                |it| it.compare_exchange(current, new, order, crate::atomic::load_ordering(order)).unwrap_or_else(|found| found),
                |old| if cast::<_, $word>(old) == cast::<_, $word>(current) { new } else { old }
            );
        }};
        (@word $it:ident as $word:ident) => {
            // SAFETY: the two atomics have one layout.
            unsafe { atomic($it.as_ptr().cast::<$word>()) }
        };
    }

    macro_rules! integers {
        ($($ty:ident in $bits:literal),*) => {$(
            fetch! { $ty in $bits, value, order;
                add: |it| it.fetch_add(value, order), |old| old.wrapping_add(value);
                sub: |it| it.fetch_sub(value, order), |old| old.wrapping_sub(value);
                min: |it| it.fetch_min(value, order), |old| old.min(value);
                max: |it| it.fetch_max(value, order), |old| old.max(value);
            }
        )*};
    }

    macro_rules! widths {
        ($($float:ident and $word:ident in $bits:literal),*) => {paste! {$(
            fetch! { $float in $bits, value, order;
                add: |it| it.fetch_add(value, order), |old| old + value;
                sub: |it| it.fetch_sub(value, order), |old| old - value;
            }
            operation!([<atomic_load_ $bits>], $word in $bits, *const $word, (order: Ordering), order, |it| it.load(order), |old| old);
            operation!(
                [<atomic_store_ $bits>], $word in $bits, *mut $word, (order: Ordering, value: $word), order,
                |it| it.store(value, order), |_old| value, then forget -> ()
            );
        )*}};
    }

    #[inline(always)]
    fn forget<T>(_: T) {}

    bitwise!(u32 in 32, i32 in 32, f32 in 32, u64 in 64, i64 in 64, f64 in 64);
    integers!(u32 in 32, i32 in 32, u64 in 64, i64 in 64);
    widths!(f32 and u32 in 32, f64 and u64 in 64);
}

macro_rules! floats {
    ($($name:ident: $float:ident in $bits:literal at $scope:ident),*) => {pastey::paste! {$(
        #[doc = concat!("An `", stringify!($float), "` that is atomic at ", stringify!($scope), " scope.")]
        #[repr(transparent)]
        pub struct $name(UnsafeCell<$float>);

        // SAFETY: every shared access is atomic.
        unsafe impl Sync for $name {}

        impl $name {
            /// An atomic that holds `value`.
            #[inline(always)]
            pub const fn new(value: $float) -> Self {
                Self(UnsafeCell::new(value))
            }

            /// The value that it holds.
            #[inline(always)]
            pub fn into_inner(self) -> $float {
                self.0.into_inner()
            }

            /// Reads the value.
            #[inline(always)]
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $float {
                // SAFETY: the cell is aligned and live.
                $float::from_bits(unsafe { mid::[<atomic_load_ $bits _ $scope>](self.0.get().cast(), order) })
            }

            /// Writes the value.
            #[inline(always)]
            #[track_caller]
            pub fn store(&self, value: $float, order: Ordering) {
                // SAFETY: the cell is aligned and live.
                unsafe { mid::[<atomic_store_ $bits _ $scope>](self.0.get().cast(), order, value.to_bits()) }
            }

            floats!(@fetch $float at $scope: add sub and or xor);
        }
    )*}};
    (@fetch $float:ident at $scope:ident: $($op:ident)*) => {pastey::paste! {$(
        #[doc = concat!("Applies `", stringify!($op), "`, and returns the previous value.")]
        #[inline(always)]
        #[track_caller]
        pub fn [<fetch_ $op>](&self, value: $float, order: Ordering) -> $float {
            // SAFETY: the cell is aligned and live.
            unsafe { mid::[<atomic_fetch_ $op _ $float _ $scope>](self.0.get(), order, value) }
        }
    )*}};
}

floats!(
    AtomicF32: f32 in 32 at device, BlockAtomicF32: f32 in 32 at block, SystemAtomicF32: f32 in 32 at system,
    AtomicF64: f64 in 64 at device, BlockAtomicF64: f64 in 64 at block, SystemAtomicF64: f64 in 64 at system
);
