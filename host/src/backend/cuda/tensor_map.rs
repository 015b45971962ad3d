//! Describes an array to the copy engine.

use super::{Cuda, driver, sys::CUresult};
use crate::{backend::Panels, error::Result};
use ironwarp_abi::{MAX_MAP_RANK, Target};

/// A `CUtensorMap`.
#[repr(C, align(128))]
struct Encoded([u64; 16]);

/// `cuTensorMapEncodeTiled`, which came with CUDA 12.
type Encode = unsafe extern "C" fn(
    map: *mut Encoded,
    element: u32,
    rank: u32,
    start: usize,
    shape: *const u64,
    pitches: *const u64,
    tile: *const u32,
    steps: *const u32,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> CUresult;

const PROMOTE_128_BYTES: u32 = 2;

pub(super) fn encode(device: &Cuda, panels: Panels<'_>) -> Result<[u64; 16]> {
    let Panels { start, element_bytes, extents, strides, rows, row_bytes } = panels;
    let mut map = Encoded([0; 16]);
    // SAFETY: that is its signature.
    let encode = unsafe { driver::optional::<Encode>(c"cuTensorMapEncodeTiled") };
    // A kernel that could use it will not load here, and its launch says why.
    let Some(encode) = encode.filter(|_| Target::SM_90.runs_on(device.properties.generation))
    else {
        return Ok(map.0);
    };
    // The driver's numbers for unsigned integers.
    let element = if element_bytes == 8 { 4 } else { element_bytes.ilog2() };
    let (mut shape, mut pitches) = ([1; MAX_MAP_RANK], [0; MAX_MAP_RANK]);
    for (axis, (&extent, stride)) in extents.iter().zip(strides).enumerate() {
        (shape[axis], pitches[axis]) = (extent as u64, (stride * element_bytes) as u64);
    }
    let (tile, steps) =
        ([(row_bytes / element_bytes) as u32, rows as u32, 1, 1, 1], [1; MAX_MAP_RANK]);
    let (rank, swizzle) = (extents.len() as u32, (row_bytes / 16).ilog2());
    // SAFETY: a context is current, and the arrays are long enough for any rank.
    device.context.run(|| unsafe {
        let (shape, pitches, tile, steps) =
            (shape.as_ptr(), pitches[1..].as_ptr(), tile.as_ptr(), steps.as_ptr());
        let result = encode(
            &mut map,
            element,
            rank,
            start.0,
            shape,
            pitches,
            tile,
            steps,
            0,
            swizzle,
            PROMOTE_128_BYTES,
            0,
        );
        driver::check("map an array for tiles", result)
    })?;
    Ok(map.0)
}
