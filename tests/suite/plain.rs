//! Elements that are not valid for any bits, of which no invalid one may ever be read.

use crate::{
    common::{mix, random_bytes},
    harness::{assert_fails, fault, table, tests},
};
use ironwarp::{Graph, Result, prelude::*};
use std::num::NonZero;

tests![
    enums_go_in_and_out,
    the_algorithms_take_them,
    host_buffers_take_them_and_have_the_algorithms: Managed,
    only_a_whole_overwrite_ends_their_poison,
    a_graph_keeps_their_poison,
    a_failed_thread_leaves_a_valid_one,
    a_failed_algorithm_gives_no_buffer,
    a_combination_never_sees_an_invalid_one,
    a_fickle_key_cannot_tear_one,
    a_capture_makes_no_buffer_of_them,
    elements_are_told_from_other_types,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Point,
    Circle(f32),
    Letter(char, bool),
}

fn shape(i: usize) -> Shape {
    match i % 3 {
        0 => Shape::Point,
        1 => Shape::Circle(i as f32),
        _ => Shape::Letter(char::from(i as u8), i.is_multiple_of(2)),
    }
}

#[kernel]
fn pick<T: Plain>(from: &[T], indices: &[usize], to: Out<T>) {
    to.each().for_each(|(i, to)| *to = from[indices[i]]);
}

fn enums_go_in_and_out() -> Result<()> {
    let (from, stream) = (DeviceBuffer::from_slice(&table(9, shape))?, Stream::current()?);
    let mut to = from.try_clone()?;
    to.fill(shape(5), &stream)?;
    launch!(pick(&from, &[7, 8], &mut to.slice_mut(..2)))?;
    to.slice_mut(8..).copy_from(&[Shape::Point], &stream)?;
    assert_eq!(to.to_vec()?, [7, 8, 5, 5, 5, 5, 5, 5, 0].map(shape));
    let mut pairs = [(None, 'a')];
    launch!(pick(&[(Some(true), 'é')], &[0], &mut pairs))?;
    assert_eq!(pairs, [(Some(true), 'é')]);
    Ok(())
}

fn the_algorithms_take_them() -> Result<()> {
    for len in [0, 1, 9000] {
        let all = table(len, shape);
        let mut shapes = DeviceBuffer::from_slice(&table(len, |i| i))?.map(shape)?;
        assert_eq!(shapes.to_vec()?, all);
        let is_round = |it| matches!(it, Shape::Circle(_));
        let (round, flags) = (shapes.filter(is_round)?, shapes.map(is_round)?);
        assert_eq!(round.to_vec()?, Vec::from_iter(all.iter().copied().filter(|&it| is_round(it))));
        assert_eq!(flags.histogram(2, usize::from)?.get(1)?, Some(round.len() as u64));

        let some = shapes.zip_map(&flags, |it, is_round| is_round.then_some(it))?;
        let latest = |a: Option<Shape>, b: Option<Shape>| b.or(a);
        let expected = table(len, |i| all[..=i].iter().copied().rfind(|&it| is_round(it)));
        assert_eq!(some.inclusive_scan(None, latest)?.to_vec()?, expected);
        assert_eq!(some.reduce(None, latest)?, expected.last().copied().flatten());

        let (mut sorted, key) =
            (all, |it| if let Shape::Letter(letter, _) = it { letter } else { 'm' });
        sorted.sort_by_key(|&it| key(it));
        shapes.sort_by_key(key)?;
        assert_eq!(shapes.to_vec()?, sorted);
    }
    let mut letters = DeviceBuffer::from_slice(&['é', 'z', 'a'])?;
    letters.sort()?;
    assert_eq!(letters.to_vec()?, ['a', 'z', 'é']);
    Ok(())
}

fn host_buffers_take_them_and_have_the_algorithms() -> Result<()> {
    let (mut managed, mut pinned) =
        (ManagedBuffer::from_slice(&['z', 'a'])?, PinnedBuffer::from_slice(&['y', 'b'])?);
    managed.view_mut().sort()?;
    // This is the slice's own.
    pinned.sort_by_key(|&it| it);
    assert_eq!((&managed[..], &pinned[..]), (&['a', 'z'][..], &['b', 'y'][..]));
    assert_eq!(managed.reduce('b', char::max)?.min(pinned.reduce('b', char::max)?), 'y');

    launch!(pick(&['x'], &[1, 1], &mut managed))?;
    fault(managed.as_slice());
    fault(managed.as_mut_slice());
    Ok(())
}

fn only_a_whole_overwrite_ends_their_poison() -> Result<()> {
    let (mut flags, mut numbers) =
        (DeviceBuffer::from_slice(&[false; 2])?, DeviceBuffer::from_slice(&[0; 2])?);
    for indices in [[0, 9], [0, 0]] {
        launch!(pick(&[true], &indices, &mut flags)).and(launch!(pick(
            &[1],
            &indices,
            &mut numbers
        )))?;
        assert!(fault(flags.to_vec()).message.contains("the index is 9"));
        assert_eq!(numbers.to_vec().is_ok(), indices[1] == 0);
    }
    flags.slice_mut(..1).fill(true, &Stream::current()?)?;
    assert_eq!(flags.get(0)?, Some(true));
    fault(flags.get(1));
    flags.copy_from(&[false, true], &Stream::current()?)?;
    assert_eq!(flags.to_vec()?, [false, true]);
    Ok(())
}

fn a_graph_keeps_their_poison() -> Result<()> {
    let (from, mut indices) = (DeviceBuffer::from_slice(&[true])?, DeviceBuffer::from_slice(&[9])?);
    let (mut flags, stream) = (from.try_clone()?, Stream::current()?);
    let graph = Graph::capture(|| launch!(pick(&from, &indices, &mut flags)))?;
    for _ in 0..2 {
        graph.launch(&stream)?;
        fault(flags.to_vec());
        indices.fill(0, &stream)?;
    }
    Graph::capture(|| flags.fill(false, &stream))?.launch(&stream)?;
    assert_eq!(flags.to_vec()?, [false]);
    Ok(())
}

fn a_failed_thread_leaves_a_valid_one() -> Result<()> {
    #[derive(Clone, Copy)]
    #[repr(u8)]
    enum Cell {
        #[expect(dead_code, reason = "only its bytes are read")]
        Byte(u8),
        Flag(bool),
    }
    /// The first store of the flag is needless unless the thread fails.
    #[kernel]
    fn flag(flags: &[bool], cells: Out<Cell>) {
        for (i, cell) in cells.each() {
            *cell = Cell::Flag(true);
            if let Cell::Flag(it) = cell {
                *it = flags[i + 1];
            }
        }
    }
    /// Its launch is poisoned too, but it runs.
    #[kernel]
    unsafe fn copy_bytes(cell: *const Cell, out: Out<[u8; 2]>) {
        // SAFETY: both variants fill its two bytes.
        out.each().for_each(|(_, out)| *out = unsafe { cell.cast::<[u8; 2]>().read() });
    }
    let (mut cells, mut bytes) =
        (DeviceBuffer::from_slice(&[Cell::Byte(200)])?, DeviceBuffer::zeroed(1)?);
    launch!(flag(&[true], &mut cells))?;
    // SAFETY: there is a cell.
    unsafe { launch!(copy_bytes(&cells, &mut bytes)) }?;
    fault(bytes.to_vec());
    bytes.clear_poison();
    assert_eq!(bytes.to_vec()?, [[1, 1]]);
    Ok(())
}

fn a_failed_algorithm_gives_no_buffer() -> Result<()> {
    let mut x = DeviceBuffer::from_slice(&table(100, |i| (i, true)))?;
    let checked = |(i, flag): (usize, bool)| if i == 70 { panic!("seventy") } else { flag };
    assert_eq!(fault(x.map(move |it| Some(checked(it)))).message, "seventy");
    assert_eq!(fault(x.map(checked)?.to_vec()).message, "seventy");
    assert_eq!(fault(x.sort_by_key(checked)).message, "seventy");
    assert_eq!(x.to_vec()?, table(100, |i| (i, true)));

    // These have no bytes to poison.
    #[derive(Clone, Copy)]
    enum Never {}
    assert_eq!(fault(x.map(|_| -> Never { panic!("never") })).message, "never");
    assert_eq!(fault(x.map(move |it| _ = checked(it))).message, "seventy");
    Ok(())
}

fn a_combination_never_sees_an_invalid_one() -> Result<()> {
    /// Its halves are equal. If it were given any bits, the wrong panic could come first.
    type Twice = (NonZero<u32>, u32);
    let combine = |a: Twice, b: Twice| {
        assert!(a.0.get() == a.1 && b.0.get() == b.1, "invalid");
        assert!(b.1 != 7, "seven");
        a
    };
    let twice = |n| (NonZero::new(n).unwrap(), n);
    for at in [1, 130, 8999] {
        let x = DeviceBuffer::from_slice(&table(9000, |i| twice(if i == at { 7 } else { 1 })))?;
        assert_eq!(fault(x.reduce(twice(1), combine)).message, "seven");
        assert_eq!(fault(x.inclusive_scan(twice(1), combine)).message, "seven");
    }
    Ok(())
}

fn a_fickle_key_cannot_tear_one() -> Result<()> {
    let all = Vec::from_iter(
        random_bytes(5000).into_iter().enumerate().map(|(i, it)| (i, char::from(it))),
    );
    let mut x = DeviceBuffer::from_slice(&all)?;
    x.sort_by_key(|_| mix(thread::index() as u64) as u8)?;
    let mut found = x.to_vec()?;
    assert_ne!(found, all);
    found.sort_unstable();
    assert_eq!(found, all);
    Ok(())
}

fn a_capture_makes_no_buffer_of_them() -> Result<()> {
    let (flags, reason) = (DeviceBuffer::from_slice(&[true])?, "not valid for any bits");
    assert_fails(Graph::capture(|| flags.try_clone().map(drop)), reason);
    assert_fails(Graph::capture(|| flags.map(Some).map(drop)), reason);
    Graph::capture(|| flags.map(|it| !it)?.map(u8::from).map(drop)).map(drop)
}

fn elements_are_told_from_other_types() -> Result<()> {
    use ironwarp_device::is_element;
    assert!(is_element::<f32>() && is_element::<[u8; 3]>());
    assert!(!is_element::<bool>() && !is_element::<(u8, u8)>() && !is_element::<Shape>());
    Ok(())
}
