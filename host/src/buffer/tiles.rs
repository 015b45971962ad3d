//! Arrays that the copy engine moves a tile at a time.

use super::{Layout, Place, Shaped, ShapedMut, StridedView, StridedViewMut};
use crate::{
    backend::Panels,
    buffer::{Sealed, View},
    error::{Error, Result},
};
use ironwarp_abi::{MAP_ALIGN, MAX_MAP_EXTENT, MAX_MAP_RANK, PANEL_WIDTHS, TensorMap, panel_bytes};
use ironwarp_device::Element;
use std::{fmt, marker::PhantomData};

/// An array of `RANK` axes in tiles of `ROWS` rows: the argument for a `TilesIn`.
#[derive(Clone, Copy)]
pub struct Tiles<'a, T, const ROWS: usize, const RANK: usize = 2> {
    pub(crate) elements: View<'a, T>,
    shape: [usize; RANK],
    /// One for each width of panel, as only the kernel knows its tiles' columns.
    maps: [TensorMap; PANEL_WIDTHS.as_slice().len()],
}

/// The same for a `TilesOut`.
pub struct TilesMut<'a, T, const ROWS: usize, const RANK: usize = 2> {
    pub(crate) tiles: Tiles<'a, T, ROWS, RANK>,
    exclusive: PhantomData<&'a mut [T]>,
}

/// Why the engine cannot follow a layout, given its axes from the last to the first.
fn obstacle<T>(start: usize, axes: &[(usize, isize)]) -> Option<&'static str> {
    let is_aligned =
        |elements: usize| elements.wrapping_mul(size_of::<T>()).is_multiple_of(MAP_ALIGN);
    let mut outer = axes[1..].iter().filter(|it| it.0 > 1).map(|it| it.1);
    let obstacles = [
        (axes.iter().any(|it| it.0 == 0), "it is empty"),
        (axes.iter().any(|it| it.0 > MAX_MAP_EXTENT), "it has too many rows or columns"),
        (axes[0].0 > 1 && axes[0].1 != 1, "the stride of its last axis is not 1"),
        (outer.clone().any(|stride| stride < 0), "a stride is negative"),
        (
            outer.clone().any(|stride| stride.unsigned_abs() >= (1 << 40) / size_of::<T>()),
            "a stride is a tebibyte or more",
        ),
        (!start.is_multiple_of(MAP_ALIGN), "it does not start at a multiple of 16 bytes"),
        (
            axes[1].0 > 1 && !is_aligned(axes[1].1.unsigned_abs()),
            "a row is not a multiple of 16 bytes; pad it, and use `padded_tiles`",
        ),
        (
            !outer.all(|stride| is_aligned(stride.unsigned_abs())),
            "a stride is not a multiple of 16 bytes",
        ),
    ];
    obstacles.into_iter().find_map(|(is_met, reason)| is_met.then_some(reason))
}

impl<'a, T: Element, const ROWS: usize, const RANK: usize> Tiles<'a, T, ROWS, RANK> {
    /// The layout must be within the elements.
    fn new(elements: View<'a, T>, Layout { shape, strides, .. }: Layout<RANK>) -> Result<Self> {
        const {
            assert!(
                matches!(size_of::<T>(), 1 | 2 | 4 | 8),
                "a tile's element has 1, 2, 4 or 8 bytes"
            );
            assert!(
                ROWS != 0 && ROWS <= 256 && ROWS.is_multiple_of(8),
                "a tile's rows are a multiple of 8, up to 256"
            );
            assert!(RANK >= 2 && RANK <= MAX_MAP_RANK, "tiles are of an array with 2 to 5 axes");
        }
        let refuse = |reason| Err(Error::Unmappable { shape: shape.into(), reason });
        let Place::Device(span) = elements.region().place else {
            return refuse("kernels get only a copy of that memory; put it in a `DeviceBuffer`");
        };
        let axes: [_; RANK] =
            std::array::from_fn(|axis| (shape[RANK - 1 - axis], strides[RANK - 1 - axis]));
        if let Some(reason) = obstacle::<T>(span.address().0, &axes) {
            return refuse(reason);
        }
        // An axis with one index may have any stride, and the driver checks them all.
        let mut map = TensorMap { encoded: [0; 16], extents: [1; _], strides: [MAP_ALIGN; _] };
        for (axis, (extent, stride)) in axes.into_iter().enumerate().filter(|it| it.1.0 > 1) {
            (map.extents[axis], map.strides[axis]) = (extent, stride.unsigned_abs());
        }
        let (mut maps, extents, strides) = ([map; _], &map.extents[..RANK], &map.strides[..RANK]);
        for (TensorMap { encoded, .. }, row_bytes) in maps.iter_mut().zip(PANEL_WIDTHS) {
            let (start, element_bytes) = (span.address(), size_of::<T>());
            let panels = Panels { start, element_bytes, extents, strides, rows: ROWS, row_bytes };
            *encoded = elements.gpu().backend().map_panels(panels)?;
        }
        Ok(Self { elements, shape, maps })
    }

    /// That for tiles of this many columns.
    pub(crate) fn map(&self, cols: usize) -> &TensorMap {
        let width = panel_bytes(cols * size_of::<T>());
        &self.maps[PANEL_WIDTHS.partition_point(|&it| it < width)]
    }
}

impl<'a, T, const ROWS: usize, const RANK: usize> TilesMut<'a, T, ROWS, RANK> {
    /// The caller must hold `writable` elements from the start of each row exclusively for `'a`.
    fn new(tiles: Tiles<'a, T, ROWS, RANK>, writable: usize) -> Result<Self> {
        if !(writable * size_of::<T>()).is_multiple_of(MAP_ALIGN) {
            let reason = "a row is not a multiple of 16 bytes, so a store could write past it";
            return Err(Error::Unmappable { shape: tiles.shape.into(), reason });
        }
        Ok(Self { tiles, exclusive: PhantomData })
    }
}

impl<'a, T: Element, const RANK: usize> StridedView<'a, T, RANK> {
    /// Prepares it for the copy engine. The kernel's parameter decides `ROWS`.
    ///
    /// Fails if it is empty, or unless each row is of neighbours and starts at a multiple of 16 bytes.
    pub fn tiles<const ROWS: usize>(self) -> Result<Tiles<'a, T, ROWS, RANK>> {
        Tiles::new(self.elements, self.layout)
    }
}

impl<'a, T: Element, const RANK: usize> StridedViewMut<'a, T, RANK> {
    /// See [`StridedView::tiles`]. Its rows must also end at a multiple of 16 bytes, as a store may write that far.
    pub fn tiles<const ROWS: usize>(self) -> Result<TilesMut<'a, T, ROWS, RANK>> {
        TilesMut::new(self.view.tiles()?, self.view.layout.shape[RANK - 1])
    }
}

impl<'a, T: Element, const RANK: usize> Shaped<'a, T, RANK> {
    /// See [`StridedView::tiles`].
    pub fn tiles<const ROWS: usize>(self) -> Result<Tiles<'a, T, ROWS, RANK>> {
        Tiles::new(self.elements, self.layout)
    }

    /// The same for only its first `cols` columns, so that rows of any length can be padded to fit.
    pub fn padded_tiles<const ROWS: usize>(self, cols: usize) -> Result<Tiles<'a, T, ROWS, RANK>> {
        let mut layout = self.layout;
        if std::mem::replace(&mut layout.shape[RANK - 1], cols) < cols {
            return Err(Error::Unmappable {
                shape: layout.shape.into(),
                reason: "its rows are not that long",
            });
        }
        Tiles::new(self.elements, layout)
    }
}

impl<'a, T: Element, const RANK: usize> ShapedMut<'a, T, RANK> {
    /// See [`StridedViewMut::tiles`].
    pub fn tiles<const ROWS: usize>(self) -> Result<TilesMut<'a, T, ROWS, RANK>> {
        StridedViewMut::from(self).tiles()
    }

    /// See [`Shaped::padded_tiles`]. Stores may overwrite the padding.
    pub fn padded_tiles<const ROWS: usize>(
        self,
        cols: usize,
    ) -> Result<TilesMut<'a, T, ROWS, RANK>> {
        TilesMut::new(self.shaped.padded_tiles(cols)?, self.shape()[RANK - 1])
    }
}

impl<T: Element, const ROWS: usize, const RANK: usize> fmt::Debug for Tiles<'_, T, ROWS, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tiles")
            .field("shape", &self.shape)
            .field("gpu", &self.elements.gpu())
            .finish()
    }
}

impl<T: Element, const ROWS: usize, const RANK: usize> fmt::Debug for TilesMut<'_, T, ROWS, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TilesMut").field(&self.tiles).finish()
    }
}
