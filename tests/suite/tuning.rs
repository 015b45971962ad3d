//! Timers, tuners and the profile.

use crate::harness::{alone, assert_fails, child, fault, isolated, tests};
use ironwarp::{
    Graph, Result,
    prelude::*,
    tuning::{Timer, Tuner},
};
use std::{cell::Cell, time::Duration};

tests![
    a_timer_prepares_each_run,
    a_tuner_leaves_what_one_launch_would,
    candidates_must_agree,
    a_failed_candidate_changes_nothing,
    a_winner_is_kept_for_its_key,
    tune_and_count: Parent,
    the_profile_counts_each_kernel,
    launch_some: Parent,
];

const BRIEF: Timer = Timer::new().budget(Duration::ZERO);

/// Some tens of milliseconds.
const SIMULATED_WORK: usize = if cfg!(debug_assertions) { 3_000_000 } else { 100_000_000 };

/// Adds `1 + error` to each element, after `WORK` turns of a loop.
#[kernel]
fn step<const WORK: usize>(error: f32, x: Out<f32>, launches: &AtomicU32) {
    (0..WORK).for_each(|turn| _ = std::hint::black_box(turn));
    assert!(error >= 0.0, "negative");
    x.each().for_each(|(_, x)| *x += 1.0 + error);
    launches.fetch_add(u32::from(thread::index() == 0), Ordering::Relaxed);
}

fn buffers() -> Result<(DeviceBuffer<f32>, DeviceBuffer<u32>)> {
    Ok((DeviceBuffer::from_slice(&[5.0; 3])?, DeviceBuffer::zeroed(1)?))
}

fn a_timer_prepares_each_run() -> Result<()> {
    let ((mut x, mut launches), mut prepared) = (buffers()?, 0);
    let prepare = || {
        prepared += 1;
        Ok(())
    };
    let timing = BRIEF
        .cold_cache(true)
        .time_after(prepare, || launch!(step::<0>[1, 1](0.0, &mut x, &mut launches)))?;
    assert!(timing.runs == 5 && timing.fastest <= timing.median && timing.median <= timing.slowest);
    assert_eq!((prepared, launches.to_vec()?), (8, vec![8]));
    assert_eq!(
        fault(BRIEF.time(|| launch!(step::<0>[1, 1](-1.0, &mut x, &mut launches)))).message,
        "negative"
    );
    Ok(())
}

fn a_tuner_leaves_what_one_launch_would() -> Result<()> {
    isolated(&[], || {
        let ((mut x, mut launches), tuner) = (buffers()?, Tuner::new("steps").timer(BRIEF));
        // The first has too many threads, and the slow ones work for thousands of times as long.
        let candidates = [(false, 5000), (true, 1), (false, 2), (true, 3)];
        let mut queue =
            |&(is_slow, threads): &(bool, u32), x: &mut &mut DeviceBuffer<f32>| match is_slow {
                // On a busy CPU, the host's own delays would hide a shorter loop.
                true if x.gpu().is_simulated() => {
                    launch!(step::<SIMULATED_WORK>[1, threads](0.0, x, &mut launches))
                }
                true => launch!(step::<100_000>[1, threads](0.0, x, &mut launches)),
                false => launch!(step::<0>[1, threads](0.0, x, &mut launches)),
            };
        assert_eq!(*tuner.launch((), &candidates, &mut x, &mut queue)?, (false, 2));
        let again = Graph::capture(|| tuner.launch((), &candidates, &mut x, &mut queue).map(drop))?;
        again.launch(&Stream::current()?)?;
        assert_fails(
            tuner.launch(1, &candidates[..1], &mut x, &mut queue),
            "is 5000, and must be from",
        );
        assert_fails(
            tuner.launch(2, &[], &mut x, &mut queue),
            "the tuner `steps` was given no candidates",
        );
        assert_eq!((x.to_vec()?, launches.to_vec()?), (vec![7.0; 3], vec![2]));
        Ok(())
    })
}

fn tune(
    tuner: Tuner,
    errors: &[f32],
    (x, launches): &mut (DeviceBuffer<f32>, DeviceBuffer<u32>),
) -> Result<()> {
    let tuner = tuner.timer(BRIEF);
    tuner
        .launch(
            (),
            errors,
            (launches, x),
            |&error, (launches, x)| launch!(step::<0>[1, 1](error, x, launches)),
        )
        .map(drop)
}

fn candidates_must_agree() -> Result<()> {
    isolated(&[], || {
        let mut buffers = buffers()?;
        let message =
            "the candidates 0.0 and 0.01 of the tuner `exact` disagree at element 0 of output 1";
        assert_fails(tune(Tuner::new("exact"), &[0.0, 1e-6, 0.01], &mut buffers), message);
        assert_fails(tune(Tuner::new("exact"), &[0.0, f32::INFINITY], &mut buffers), "disagree");
        assert_eq!((buffers.0.to_vec()?, buffers.1.to_vec()?), (vec![5.0; 3], vec![0]));
        tune(Tuner::new("loose").tolerance(0.01), &[0.0, 0.01], &mut buffers)
    })
}

fn a_failed_candidate_changes_nothing() -> Result<()> {
    let mut buffers = buffers()?;
    assert_eq!(fault(tune(Tuner::new("failing"), &[0.0, -1.0], &mut buffers)).message, "negative");
    assert_eq!((buffers.0.to_vec()?, buffers.1.to_vec()?), (vec![5.0; 3], vec![0]));
    Ok(())
}

/// Prints how often the closure is called for each of some keys.
fn tune_and_count() -> Result<()> {
    let ((mut x, mut launches), tuner, calls) =
        (buffers()?, Tuner::new("kept").timer(BRIEF), Cell::new(0));
    for key in std::env::var("KEYS").unwrap().chars() {
        tuner.launch(key, &[1, 2, 3], &mut x, |&threads, x| {
            calls.update(|it| it + 1);
            launch!(step::<0>[1, threads](0.0, x, &mut launches))
        })?;
        print!("{}", calls.take());
    }
    Ok(())
}

fn a_winner_is_kept_for_its_key() -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let run = |keys| {
        alone(
            "tune_and_count",
            &[("IRONWARP_CACHE_DIR", cache.path().to_str().unwrap()), ("KEYS", keys)],
        )
    };
    assert_eq!([run("aab")?, run("bac")?], ["414", "114"]);
    for file in std::fs::read_dir(cache.path()).unwrap() {
        std::fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(run("a")?, "4");
    Ok(())
}

fn launch_some() -> Result<()> {
    let (mut x, mut launches) = buffers()?;
    let mut queue = || launch!(step::<0>[1, 1](0.0, &mut x, &mut launches));
    (0..3).try_for_each(|_| queue())?;
    Graph::capture(queue)?.launch(&Stream::current()?)
}

fn the_profile_counts_each_kernel() -> Result<()> {
    let printed = |setting| {
        String::from_utf8(child("launch_some", &[("IRONWARP_PROFILE", setting)]).stderr).unwrap()
    };
    let text = printed("1");
    let rows = text
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()))
        .filter(|it| it[0].parse::<f64>().is_ok());
    let mut rows =
        Vec::from_iter(rows.map(|row| (row[3], row[1], row[2].parse::<f64>().unwrap() > 0.0)));
    rows.sort_unstable();
    assert_eq!(rows, [("(graphs)", "1", true), ("step", "3", true)], "{text}");
    assert!(!printed("0").contains("step"));
    Ok(())
}
