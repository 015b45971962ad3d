//! The ways to build a program. Each needs a dependency's code, which is the part that can go wrong.

use crate::fixtures::{Fixtures, stderr, stdout};
use std::{fs, process::Command};

/// With LTO, `panic = "abort"` and stripping, through an alias and a wrapper, for this CPU, into a
/// path with spaces. Each would cost a whole build alone.
#[test]
fn in_every_unusual_way_at_once() {
    let fixtures = Fixtures::lock();
    let target_dir = fixtures.target_dir().join("a path with spaces");
    let environment = [("RUSTC_WRAPPER", "/usr/bin/env"), ("RUSTFLAGS", "-Ctarget-cpu=native")];
    fixtures.succeed(&["go", "--target-dir", target_dir.to_str().unwrap()], &environment);
}

#[test]
fn by_cargo_install() {
    let fixtures = Fixtures::lock();
    let root = fixtures.target_dir().join("installed");
    // `install` leaves the lock file as it is, and a real project's is up to date.
    fixtures.succeed(&["tree"], &[]);
    // A new salt, so that the dependency's code has to be found afresh.
    let arguments = ["install", "--force", "--path", "app", "--root", root.to_str().unwrap()];
    fixtures.succeed(&arguments, &[("FIXTURE_NEW_SALT", "1")]);
    let output = Command::new(root.join("bin/app")).output().unwrap();
    assert!(stdout(&output).ends_with("salt 1700001\n"), "{}", stderr(&output));
}

#[test]
fn as_doctests() {
    let output = Fixtures::lock()
        .succeed(&["test", "-p", "library", "--doc"], &[("FIXTURE_NEW_SALT", "doc")]);
    assert_eq!(stdout(&output).matches("1 passed").count(), 2, "{}", stdout(&output));
}

#[test]
fn as_a_shared_and_a_static_library() {
    let fixtures = Fixtures::lock();
    fixtures.succeed(&["build", "-p", "foreign"], &[]);
    let built = fixtures.target_dir().join("debug");
    for library in ["libforeign.so", "libforeign.a"] {
        let mut cc = Command::new("cc");
        cc.arg("tests/fixtures/foreign/main.c")
            .arg(built.join(library))
            .args(["-lm", "-o"])
            .arg(built.join("c-program"));
        assert!(cc.status().unwrap().success());
        let output = Command::new(built.join("c-program")).output().unwrap();
        assert!(output.status.success(), "{library}: {}", stderr(&output));
    }
}

#[test]
fn checking_does_not_replay() {
    let fixtures = Fixtures::lock();
    // Building this would fail, and leave its replay's files.
    fixtures.touch("refused/src/main.rs");
    let replays = || {
        fs::read_dir(fixtures.target_dir().join("debug/deps/ironwarp")).map_or(0, Iterator::count)
    };
    let before = replays();
    fixtures.succeed(&["check", "-p", "refused"], &[]);
    assert_eq!(replays(), before);
}
