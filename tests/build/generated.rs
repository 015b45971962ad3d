//! A quick sample of generated programs. Only a GPU can find that one differs.

use crate::fixtures::{Fixtures, stdout};
use std::process::Command;

/// Each is a first seed and a count. The last three once differed.
const SEEDS: [&str; 8] = ["0", "17", "279", "1", "338", "1", "1601", "1"];

#[test]
fn a_sample_builds_and_agrees() {
    let fixtures = Fixtures::lock();
    let folder = fixtures.target_dir().join("generated");
    let mut generator = Command::new(env!("CARGO"));
    generator
        .args(["run", "--quiet", "-p", "ironwarp-generator", "write"])
        .arg(&folder)
        .args(SEEDS);
    assert!(generator.status().unwrap().success());
    let manifest = folder.join("Cargo.toml");
    let output = fixtures.succeed(&["run", "--manifest-path", manifest.to_str().unwrap()], &[]);
    assert!(stdout(&output).starts_with("0 of 20 programs differ"));
}
