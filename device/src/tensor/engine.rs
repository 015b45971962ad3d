//! The copy engine, TMA, which moves whole tiles at one thread's request.
//!
//! A block's memory is reused when its last thread ends. So each thread, however it ends, first waits
//! for the copies that it started.

use super::{Tile, fence_proxy, unrolled};
use crate::{
    Element, Slot,
    gpu::{self, on_gpu},
    ptx::ptx,
};
use ironwarp_abi::{MAP_ALIGN, MAX_MAP_EXTENT, MAX_MAP_RANK, TensorMap, panel_bytes};
use ironwarp_sim::{self as sim, Elements, Engine, Span};
use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    marker::PhantomData,
};

/// Where a tile is in an array.
#[derive(Clone, Copy)]
struct Place {
    start: *mut u8,
    map: *const TensorMap,
    /// From the last axis to the first.
    corner: [u32; MAX_MAP_RANK],
    rank: usize,
}

impl Place {
    /// For the simulator: each of a tile's slots, with its element if the array has one.
    fn pairs<'a, T: Element, const ROWS: usize, const COLS: usize>(
        self,
        tile: *const Tile<T, ROWS, COLS>,
    ) -> impl Iterator<Item = (&'a Slot<T>, Option<*mut T>)> {
        // SAFETY: the map outlasts the launch.
        let TensorMap { extents, strides, .. } = unsafe { *self.map };
        (0..ROWS).flat_map(|row| (0..COLS).map(move |col| [row, col])).map(
            move |at @ [row, col]| {
                let offset = (0..MAX_MAP_RANK).try_fold(0, |offset, axis| {
                    let index = self.corner[axis] as usize + [col, row, 0, 0, 0][axis];
                    (index < extents[axis]).then(|| offset + index * strides[axis])
                });
                // SAFETY: the block's memory outlasts what it defers.
                (
                    unsafe { &*Tile::slot(at, tile) },
                    offset.map(|it| self.start.cast::<T>().wrapping_add(it)),
                )
            },
        )
    }
}

/// Runs `$body` with `$corner` as the coordinates of the panel that starts `$left` columns in, and `$RANK` as their number.
macro_rules! with_corner {
    ($place:expr, $left:expr, |$corner:ident, $RANK:ident| $body:expr) => {{
        let [a, b, c, d, e] = $place.corner;
        let a = a.wrapping_add($left);
        match $place.rank {
            2 => with_corner!(@as [a, b], 2, $corner, $RANK, $body),
            3 => with_corner!(@as [a, b, c], 3, $corner, $RANK, $body),
            4 => with_corner!(@as [a, b, c, d], 4, $corner, $RANK, $body),
            _ => with_corner!(@as [a, b, c, d, e], 5, $corner, $RANK, $body),
        }
    }};
    (@as $value:expr, $rank:literal, $corner:ident, $RANK:ident, $body:expr) => {{
        const $RANK: usize = $rank;
        let $corner = $value;
        $body
    }};
}

macro_rules! mapped {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// The array has `RANK` axes, from 2 to 5, of which the last two are the tiles' rows and columns. `COLS` may be left
        /// out if the tiles' rows have a multiple of 128 bytes.
        pub struct $name<'a, T, const ROWS: usize, const COLS: usize = 128, const RANK: usize = 2> {
            start: *mut T,
            map: *const TensorMap,
            borrow: PhantomData<&'a [T]>,
        }

        impl<T, const ROWS: usize, const COLS: usize, const RANK: usize> Clone for $name<'_, T, ROWS, COLS, RANK> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T, const ROWS: usize, const COLS: usize, const RANK: usize> Copy for $name<'_, T, ROWS, COLS, RANK> {}

        impl<T, const ROWS: usize, const COLS: usize, const RANK: usize> $name<'_, T, ROWS, COLS, RANK> {
            /// # Safety
            ///
            /// `map` must be a kernel's parameter that describes the array at `start`, in the panels of such a tile.
            #[doc(hidden)]
            #[inline(always)]
            pub unsafe fn from_raw_parts(start: *mut T, map: *const TensorMap) -> Self {
                Self { start, map, borrow: PhantomData }
            }

            /// The extent of each of the array's axes.
            #[inline(always)]
            pub fn shape(&self) -> [usize; RANK] {
                let mut shape = [0; RANK];
                // SAFETY: the map outlasts the launch.
                unrolled(RANK, #[inline(always)] |axis| shape[axis] = unsafe { (*self.map).extents[from_last::<RANK>(axis)] });
                shape
            }

            /// That of a tile of `WIDTH` columns at this corner, or at one that is just as far outside and fits an `i32`.
            #[inline(always)]
            #[track_caller]
            fn place<const WIDTH: usize>(&self, at: [usize; RANK]) -> Place {
                const {
                    let is_alike = panel_bytes(size_of::<[T; WIDTH]>()) == panel_bytes(size_of::<[T; COLS]>());
                    assert!(is_alike, "give the parameter this tile's columns, as in `TilesIn<T, ROWS, COLS>`");
                }
                let is_aligned = at[const { RANK - 1 }].wrapping_mul(size_of::<T>()).is_multiple_of(MAP_ALIGN);
                assert!(is_aligned, "a tile must start a multiple of 16 bytes into its row");
                let mut corner = [0; MAX_MAP_RANK];
                unrolled(RANK, #[inline(always)] |axis| corner[from_last::<RANK>(axis)] = at[axis].min(MAX_MAP_EXTENT) as u32);
                Place { start: self.start.cast(), map: self.map, corner, rank: RANK }
            }
        }
    };
}

#[inline(always)]
fn from_last<const RANK: usize>(axis: usize) -> usize {
    const { RANK - 1 }.wrapping_sub(axis)
}

mapped! {
    /// An array that is loaded in [`Tile`]s of `ROWS` rows. The host passes `&buffer.shaped(shape)?.tiles()?`.
    TilesIn
}

mapped! {
    /// An array that is stored in [`Tile`]s of `ROWS` rows. The host passes `&mut buffer.shaped_mut(shape)?.tiles()?`.
    /// Stores that overlap race, as on a [`Slot`].
    TilesOut
}

impl<'a, T: Element, const ROWS: usize, const COLS: usize, const RANK: usize>
    TilesIn<'a, T, ROWS, COLS, RANK>
{
    /// Describes a copy into `tile`, from the corner `at`. What lies outside the array on any axis reads as zeros.
    ///
    /// Panics unless the column is a multiple of 16 bytes.
    #[inline(always)]
    #[track_caller]
    pub fn load<const WIDTH: usize>(
        &self,
        at: [usize; RANK],
        tile: &'a Tile<T, ROWS, WIDTH>,
    ) -> Load<'a> {
        fn simulate<T: Element, const ROWS: usize, const COLS: usize>(
            place: Place,
            tile: *const u8,
        ) {
            for (slot, element) in place.pairs(tile.cast::<Tile<T, ROWS, COLS>>()) {
                // SAFETY: it is in the array, which nothing writes.
                slot.set(element.map_or(T::zeroed(), |it| unsafe { it.read() }));
            }
        }
        Load {
            place: self.place::<WIDTH>(at),
            tile: (&raw const *tile).cast(),
            panels: Tile::<T, ROWS, WIDTH>::PANELS as u32,
            panel_cols: Tile::<T, ROWS, WIDTH>::PANEL_COLS as u32,
            panel_bytes: const { ROWS * Tile::<T, ROWS, WIDTH>::PANEL_BYTES } as u32,
            simulate: if on_gpu() {
                None
            } else {
                Some((tile.elements(), simulate::<T, ROWS, WIDTH>))
            },
            borrow: PhantomData,
        }
    }
}

impl<T: Element, const ROWS: usize, const COLS: usize, const RANK: usize>
    TilesOut<'_, T, ROWS, COLS, RANK>
{
    /// Starts to copy `tile` to the corner `at`, leaving out what lies outside the array on any axis.
    ///
    /// One thread calls it, after a barrier with those that wrote the tile. That thread must call
    /// [`wait_for_stores`] before the tile is written again. Panics unless the column is a multiple of
    /// 16 bytes.
    #[inline(always)]
    #[track_caller]
    pub fn store<const WIDTH: usize>(&self, at: [usize; RANK], tile: &Tile<T, ROWS, WIDTH>) {
        #[inline]
        extern "C" fn drain() {
            wait_for_stores::<0>();
        }
        let place = self.place::<WIDTH>(at);
        if !on_gpu() {
            let pairs = move |tile| place.pairs(tile).filter_map(|(slot, it)| Some((slot, it?)));
            for (slot, element) in pairs(tile) {
                sim::read(Span::of(slot));
                sim::write(Span::of(element));
            }
            let (slots, tile) = (tile.elements(), &raw const *tile);
            let copy = move || {
                // SAFETY: each is in the array, whose elements are as good as slots.
                pairs(tile).for_each(|(slot, it)| unsafe { &*it.cast::<Slot<T>>() }.set(slot.get()))
            };
            sim::defer(Engine::Stores, slots, copy);
            sim::commit(Engine::Stores);
            return;
        }
        gpu::at_end(drain);
        fence_proxy();
        unrolled(
            Tile::<T, ROWS, WIDTH>::PANELS,
            #[inline(always)]
            |panel| {
                let left = panel.wrapping_mul(Tile::<T, ROWS, WIDTH>::PANEL_COLS);
                // SAFETY: the panel is the map's box, and the engine keeps within the array.
                with_corner!(place, left as u32, |corner, AXES| unsafe {
                    ptx!(
                        "cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [{}, {}], [{}];",
                        const AXES, in place.map, in corner, in tile.plain_address([0, left]), options(sm_90),
                    )
                });
            },
        );
        // SAFETY: it only counts.
        unsafe { ptx!("cp.async.bulk.commit_group;", options(sm_90)) }
    }
}

/// Waits until all of this thread's [stores](TilesOut::store) but the latest `PENDING` have read their tiles.
#[inline(always)]
#[track_caller]
pub fn wait_for_stores<const PENDING: u32>() {
    if on_gpu() {
        // SAFETY: it only waits.
        unsafe { ptx!("cp.async.bulk.wait_group.read {};", const PENDING, options(sm_90)) }
    } else {
        sim::complete(Engine::Stores, PENDING);
    }
}

/// For the simulator: a tile's slots, and what fills them.
type Simulation = (Elements, fn(Place, *const u8));

/// A copy into a tile that has not started.
#[derive(Clone, Copy)]
#[must_use = "nothing is copied until it is given to a barrier's `start`"]
pub struct Load<'a> {
    place: Place,
    tile: *const u8,
    panels: u32,
    panel_cols: u32,
    panel_bytes: u32,
    simulate: Option<Simulation>,
    borrow: PhantomData<&'a ()>,
}

impl Load<'_> {
    /// Those of a batch. Panics if a barrier could not count them.
    #[inline(always)]
    #[track_caller]
    pub(super) fn bytes<const N: usize>(loads: &[Self; N]) -> u32 {
        let mut bytes = 0_u32;
        unrolled(
            N,
            #[inline(always)]
            |i| bytes = bytes.saturating_add(loads[i].panels.wrapping_mul(loads[i].panel_bytes)),
        );
        assert!(bytes < 1 << 20, "a batch of loads must be under a mebibyte");
        bytes
    }

    /// Starts it in this block, or in each of the cluster's `blocks`, which is a mask.
    ///
    /// # Safety
    ///
    /// The barrier at that address in each must expect its bytes, and each must last until they have landed.
    #[inline(always)]
    pub(super) unsafe fn start(self, barrier: u32, blocks: Option<u16>) {
        unrolled(
            self.panels as usize,
            #[inline(always)]
            |panel| {
                let to = gpu::shared_address(self.tile)
                    .wrapping_add((panel as u32).wrapping_mul(self.panel_bytes));
                with_corner!(
                    self.place,
                    (panel as u32).wrapping_mul(self.panel_cols),
                    // SAFETY: the caller's promise, and each panel is its map's box.
                    |corner, AXES| unsafe {
                        match blocks {
                            None => ptx!(
                                "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes \
                                 [{}], [{}, {}], [{}]; // within the block",
                                const AXES, in to, in self.place.map, in corner, in barrier, options(sm_90),
                            ),
                            Some(blocks) => ptx!(
                                "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster \
                                 [{}], [{}, {}], [{}], {};",
                                const AXES, in to, in self.place.map, in corner, in barrier, in blocks, options(sm_90),
                            ),
                        }
                    }
                );
            },
        );
    }

    /// Has the simulator do it once the engine's group is waited for.
    #[track_caller]
    pub(super) fn defer(self, engine: Engine) {
        let Self { place, tile, .. } = self;
        if let Some((slots, fill)) = self.simulate {
            sim::defer(engine, slots, move || fill(place, tile));
        }
    }

    /// For the simulator: a number that is the same for the same loads in any block.
    pub(super) fn fingerprint(loads: &[Self]) -> u64 {
        let parts =
            loads.iter().map(|it| (it.place.map, it.place.corner, sim::shared_place(it.tile)));
        BuildHasherDefault::<DefaultHasher>::new().hash_one(Vec::from_iter(parts))
    }
}
