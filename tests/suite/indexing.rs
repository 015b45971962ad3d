//! The algorithms that go by index: closures that are given buffers, gathers, scatters, orders and segments.

use crate::{
    common::mix,
    harness::{assert_fails, fault, table, tests},
};
use ironwarp::{Graph, Result, prelude::*};

tests![
    closures_are_given_any_parameter,
    a_gather_checks_its_indices,
    a_scatter_keeps_its_order,
    a_scatter_checks_its_indices,
    orders_are_stable,
    unique_and_search_agree_with_the_sort,
    segments_may_be_empty_or_long,
    a_graph_holds_all_that_need_not_wait,
];

fn keys(len: usize, end: u64) -> Vec<u32> {
    table(len, |i| (mix(i as u64) % end) as u32)
}

/// It is associative, and does not commute.
fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

fn maps(len: usize) -> Vec<[u32; 2]> {
    table(len, |i| [2 * i as u32 + 3, i as u32])
}

fn closures_are_given_any_parameter() -> Result<()> {
    #[derive(Clone, Copy, Parameter)]
    struct Palette<'a> {
        colours: &'a [char],
        shift: usize,
    }
    let (order, colours) =
        (DeviceBuffer::from_slice(&[2_u32, 0, 1])?, DeviceBuffer::from_slice(&['r', 'g', 'b'])?);
    assert_eq!(
        order.map_with(&colours, |colours, i| colours[i as usize])?.to_vec()?,
        ['b', 'r', 'g']
    );
    let (palette, grid) =
        (PaletteArgs { colours: &colours, shift: 1 }, NdArray::from_slice([1, 3], &[5, 6, 7])?);
    let mut seen = DeviceBuffer::<u32>::zeroed(1)?;
    let given = (palette, &grid, &grid.t(), Some(&[10, 20, 30]), &mut seen);
    let mixed = order.map_with(given, |(palette, row, column, extra, seen), i| {
        let i = i as usize;
        seen[0].atomic().fetch_add(1, Ordering::Relaxed);
        (palette.colours[(i + palette.shift) % 3], row[[0, i]] * column[[i, 0]] + extra.unwrap()[i])
    })?;
    assert_eq!((mixed.to_vec()?, seen.to_vec()?), (vec![('r', 79), ('g', 35), ('b', 56)], vec![3]));
    let mut squares = DeviceBuffer::from_fn(300, |i| i * i)?;
    squares.slice_mut(1..).update_with(&order, |order, it| *it += order[0] as usize)?;
    assert_eq!(squares.to_vec()?, table(300, |i| i * i + 2 * i.min(1)));
    Ok(())
}

fn a_gather_checks_its_indices() -> Result<()> {
    let x = DeviceBuffer::from_slice(&[5.0, 6.0, 7.0])?;
    assert_eq!(x.gather(&[2, 2, 0])?.to_vec()?, [7.0, 7.0, 5.0]);
    for indices in [[0, 3], [-1, 0]] {
        assert!(
            fault(x.gather(&DeviceBuffer::from_slice(&indices)?)?.to_vec())
                .message
                .contains("the len is 3")
        );
    }
    Ok(())
}

fn a_scatter_keeps_its_order() -> Result<()> {
    for (len, count) in [(1, 0), (1, 40), (256, 3000), (70_000, 9000)] {
        let (indices, values, mut expected) = (keys(count, len as u64), maps(count), maps(len));
        let mut x = DeviceBuffer::from_slice(&expected)?;
        x.scatter(&indices, &values, compose)?;
        for (index, value) in indices.into_iter().zip(values) {
            expected[index as usize] = compose(expected[index as usize], value);
        }
        assert_eq!(x.to_vec()?, expected, "{count} into {len}");
    }
    Ok(())
}

fn a_scatter_checks_its_indices() -> Result<()> {
    let mut x = DeviceBuffer::from_slice(&[[1, 0]; 2])?;
    assert_fails(x.scatter(&vec![0_u32], &maps(2), compose), "cannot pair 1 elements with 2");
    x.scatter(&vec![1_u32, 256, 1], &maps(3), compose)?;
    assert!(fault(x.to_vec()).message.contains("the len is 2 but the index is 256"));
    x.clear_poison();
    assert_eq!(x.to_vec()?, [[1, 0], [21, 2]]);
    Ok(())
}

fn orders_are_stable() -> Result<()> {
    for len in [0, 1, 5000] {
        let (keys, mut order) = (keys(len, 300), Vec::from_iter(0..len));
        let (mut x, mut indices) =
            (DeviceBuffer::from_slice(&keys)?, DeviceBuffer::from_slice(&order)?);
        order.sort_by_key(|&i| keys[i]);
        assert_eq!(x.argsort()?.to_vec()?, order);
        x.sort_with_values(&mut indices)?;
        assert_eq!(
            (x.to_vec()?, indices.to_vec()?),
            (order.iter().map(|&i| keys[i]).collect(), order)
        );
    }
    let mut x = DeviceBuffer::from_slice(&[2_u32, 1])?;
    assert_fails(
        x.sort_with_values(&mut DeviceBuffer::<usize>::zeroed(3)?),
        "cannot pair 2 elements with 3",
    );
    assert_eq!(x.to_vec()?, [2, 1]);
    Ok(())
}

fn unique_and_search_agree_with_the_sort() -> Result<()> {
    for len in [0, 1, 5000] {
        let mut keys = keys(len, 3000);
        let (needles, distinct) =
            (Vec::from_iter(0..3001), DeviceBuffer::from_slice(&keys)?.unique()?);
        keys.sort_unstable();
        keys.dedup();
        assert_eq!(distinct.to_vec()?, keys);
        let places = table(3001, |needle| keys.partition_point(|&key| (key as usize) < needle));
        assert_eq!(distinct.search_sorted(&needles)?.to_vec()?, places);
    }
    let floats = DeviceBuffer::from_slice(&[-2.0, -1.0, -1.0, 0.5, f32::NAN])?;
    assert_eq!(
        floats.search_sorted(&[-1.0, -1.5, f32::INFINITY, f32::NAN])?.to_vec()?,
        [1, 1, 4, 4]
    );
    Ok(())
}

fn segments_may_be_empty_or_long() -> Result<()> {
    let (values, start) = (maps(9000), [3, 4]);
    let x = DeviceBuffer::from_slice(&values)?;
    for offsets in [&[][..], &[7], &[0, 9000], &[2, 2, 3, 40, 40, 40, 8100, 8101, 8990]] {
        let reduce =
            |range: &[usize]| values[range[0]..range[1]].iter().copied().fold(start, compose);
        assert_eq!(
            x.reduce_segments(offsets, start, compose)?.to_vec()?,
            Vec::from_iter(offsets.windows(2).map(reduce))
        );
    }
    for (offsets, problem) in
        [(&[0_usize, 5, 3][..], "starts at 5 but ends at 3"), (&[0, 9001], "9001 out of range")]
    {
        let message =
            fault(x.reduce_segments(offsets, start, compose).and_then(|it| it.to_vec())).message;
        assert!(message.contains(problem), "{message}");
    }
    Ok(())
}

fn a_graph_holds_all_that_need_not_wait() -> Result<()> {
    let (mut keys, values) =
        (DeviceBuffer::from_slice(&[9_u32, 4, 6])?, DeviceBuffer::from_slice(&maps(3))?);
    let (offsets, mut out) =
        (DeviceBuffer::from_slice(&[0_usize, 3])?, DeviceBuffer::from_slice(&[[1, 0]; 3])?);
    let graph = Graph::capture(|| {
        let (old, mut order) = (keys.try_clone()?, keys.argsort()?);
        let total = values.gather(&order)?.reduce_segments(&offsets, [1, 0], compose)?;
        keys.sort_with_values(&mut order)?;
        out.scatter(&keys.search_sorted(&old)?.slice(..1), &total, compose)
    })?;
    graph.launch(&Stream::current()?)?;
    graph.launch(&Stream::current()?)?;
    assert_eq!(out.to_vec()?, [[105, 9], [1, 0], [105, 27]]);
    Ok(())
}
