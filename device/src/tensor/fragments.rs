//! How the 32 lanes of a warp hold small matrices between them, and the instructions on those.
//!
//! A *part* is 8 rows of 16 bytes. Lane `4 * g + t` holds word `t` of its row `g`. A left factor is four parts, down and
//! then across. A right factor is held transposed, as two. Of each 8 columns of sums, that lane has columns `2 * t` and
//! `2 * t + 1` of the rows `g` and `g + 8`.

use super::{
    Factor, Tile,
    factor::{sealed::Sum as _, step_of},
    tile::CHUNK_BYTES,
};
use crate::{
    Element,
    gpu::{self, on_gpu},
    ptx::ptx,
    warp,
};

/// The row and the first column of this lane's pair in the 8×8 elements `[down, across]`.
#[inline(always)]
#[track_caller]
pub(super) fn pair_at(down: usize, across: usize) -> [usize; 2] {
    pair_of(warp::lane(), down, across)
}

#[inline(always)]
fn pair_of(lane: u32, down: usize, across: usize) -> [usize; 2] {
    let lane = lane as usize;
    [down.wrapping_mul(8) | (lane / 4), across.wrapping_mul(8) | (lane % 4).wrapping_mul(2)]
}

/// This lane's first pair, worked out here. Otherwise each position that follows from it would hold a register all through a loop.
#[inline(always)]
#[track_caller]
pub(super) fn fresh_pair() -> [usize; 2] {
    let mut lane = warp::lane();
    if on_gpu() {
        // SAFETY: it does nothing.
        unsafe { ptx!("// {}", inout lane) };
    }
    pair_of(lane % warp::SIZE, 0, 0)
}

#[inline(always)]
pub(super) fn shifted(at: [usize; 2], [rows, cols]: [usize; 2]) -> [usize; 2] {
    [at[0].wrapping_add(rows), at[1].wrapping_add(cols)]
}

#[inline(always)]
#[track_caller]
fn is_whole_warp() -> bool {
    warp::ballot(true) == u32::MAX
}

#[inline(always)]
#[track_caller]
pub(super) fn require_whole_warp() {
    assert!(is_whole_warp(), "a tensor core needs all 32 lanes of a warp");
}

/// The order in which several parts of a tile fill registers.
#[derive(Clone, Copy)]
pub(super) enum Order {
    DownFirst,
    AcrossFirst,
}

impl Order {
    /// The corner of a part, from that of the first.
    #[inline(always)]
    fn corner<T>(self, part: usize) -> [usize; 2] {
        let (down, across) = match self {
            Self::DownFirst => (part % 2, part / 2),
            Self::AcrossFirst => (part / 2, part % 2),
        };
        [down.wrapping_mul(8), across.wrapping_mul(const { CHUNK_BYTES / size_of::<T>() })]
    }

    /// Where the row is that this lane names for `ldmatrix` or `stmatrix`, of `N` parts from `at`.
    #[inline(always)]
    pub(super) fn row_address<const N: usize, T: Element, const ROWS: usize, const COLS: usize>(
        self,
        tile: &Tile<T, ROWS, COLS>,
        at: [usize; 2],
    ) -> u32 {
        let lane = warp::lane() as usize;
        let row = shifted(shifted(at, self.corner::<T>(lane / 8 % N)), [lane % 8, 0]);
        gpu::shared_address(Tile::slot(row, tile).cast())
    }
}

/// `ldmatrix`: `N` parts of a tile from `at`, each of which is transposed if `FLIP`.
///
/// # Safety
///
/// They must be whole chunks of the tile. Only elements of 16 bits can be transposed.
#[inline(always)]
#[track_caller]
pub(super) unsafe fn load_parts<
    const N: usize,
    const FLIP: bool,
    T: Factor,
    const ROWS: usize,
    const COLS: usize,
>(
    tile: &Tile<T, ROWS, COLS>,
    at: [usize; 2],
    order: Order,
) -> [u32; N] {
    let mut registers = [0; N];
    if on_gpu() {
        // SAFETY: the caller's promise.
        unsafe {
            ptx!(
                "ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [{}];",
                const N,
                str if FLIP { ".trans" } else { "" },
                out registers,
                in order.row_address::<N, _, _, _>(tile, at),
            );
        }
        return registers;
    }
    // No closure reads a slot, so a race is reported at the kernel's own line.
    let (lane, each) = (warp::lane() as usize, 4 / size_of::<T>());
    for (i, element) in bytemuck::cast_slice_mut::<_, T>(&mut registers).iter_mut().enumerate() {
        let (row, col) = (lane / 4, lane % 4 * each + i % each);
        let within = if FLIP { [col, row] } else { [row, col] };
        *element = tile[shifted(shifted(at, order.corner::<T>(i / each)), within)].get();
    }
    registers
}

/// For the simulator: the row that the four lanes from `4 * quad` hold, in two of their words.
#[track_caller]
pub(super) fn line_of<T: Factor>(quad: usize, words: [u32; 2]) -> Vec<T::Sum> {
    let mut line = [0_u32; 8];
    for holder in 0..4 {
        [line[holder], line[holder + 4]] = warp::shuffle(words, (4 * quad + holder) as u32);
    }
    bytemuck::cast_slice::<_, T>(&line).iter().map(|it| it.widen()).collect()
}

/// For the simulator: this lane's two rows of a left factor.
#[track_caller]
pub(super) fn rows_of<T: Factor>([a, b, c, d]: [u32; 4]) -> [Vec<T::Sum>; 2] {
    let quad = warp::lane() as usize / 4;
    [line_of::<T>(quad, [a, c]), line_of::<T>(quad, [b, d])]
}

/// `mma`: adds a product to 16 rows of 8 sums.
#[inline(always)]
#[track_caller]
pub(super) fn multiply<T: Factor>(sums: &mut [T::Sum; 4], a: [u32; 4], b: [u32; 2]) {
    if !on_gpu() {
        require_whole_warp();
        let rows = rows_of::<T>(a);
        for across in 0..2 {
            let column = line_of::<T>(pair_at(0, 0)[1] + across, b);
            for (row, sum) in rows.iter().zip(sums[across..].iter_mut().step_by(2)) {
                *sum = row.iter().zip(&column).fold(*sum, |sum, (&a, &b)| sum.plus(a, b));
            }
        }
        return;
    }
    macro_rules! mma {
        ($($option:ident),*) => {
            ptx!(
                "mma.sync.aligned.m16n8k{k}.row.col.{sum}.{t}.{t}.{sum} {0}, {1}, {2}, {0};",
                inout *sums, in a, in b, k = const step_of::<T>(), t = str T::NAME, sum = str T::Sum::NAME,
                options($($option),*),
            )
        };
    }
    // SAFETY: it only computes.
    unsafe { if const { T::IS_FP8 } { mma!(sm_89, ptx_8_4) } else { mma!(sm_80) } }
}

/// Writes this lane's share of 16 rows of 8 sums.
///
/// # Safety
///
/// They must fit in the tile from `at`, whose column must be a multiple of 8.
#[inline(always)]
#[track_caller]
pub(super) unsafe fn store_sums<S: Copy, T: Element, const ROWS: usize, const COLS: usize>(
    [a, b, c, d]: [S; 4],
    tile: &Tile<T, ROWS, COLS>,
    at: [usize; 2],
    convert: &impl Fn(S) -> T,
) {
    for (down, pair) in [(0, [a, b]), (1, [c, d])] {
        let slots = Tile::slot(shifted(at, pair_at(down, 0)), tile);
        // SAFETY: the pair is in the tile and within one chunk, so it is aligned to its size.
        unsafe {
            std::hint::assert_unchecked(slots.addr().is_multiple_of(size_of::<[T; 2]>()));
            (*slots).set(convert(pair[0]));
            (*slots.add(1)).set(convert(pair[1]));
        }
    }
}
