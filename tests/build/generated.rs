//! A quick sample of generated programs. Only a GPU can find that one differs.

use crate::fixtures::{Fixtures, stdout};
use std::process::Command;

#[test]
fn a_sample_builds_and_agrees() {
    let fixtures = Fixtures::lock();
    let folder = fixtures.target_dir().join("generated");
    let mut generator = Command::new(env!("CARGO"));
    generator
        .args(["run", "--quiet", "-p", "ironwarp-generator", "write"])
        .arg(&folder)
        .args(["0", "20"]);
    assert!(generator.status().unwrap().success());
    let manifest = folder.join("Cargo.toml");
    let output = fixtures.succeed(&["run", "--manifest-path", manifest.to_str().unwrap()], &[]);
    assert!(stdout(&output).starts_with("0 of 20 programs differ"));
}
