//! libFuzzer on the target that `FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.

#![no_main]
#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::env::var;
use std::sync::LazyLock;

use counterfoil::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = var("FUZZ_TARGET").unwrap();
    TARGETS.into_iter().find(|target| target.name == name).expect("a target of that name")
});

libfuzzer_sys::fuzz_target!(init: write_samples(), |bytes: &[u8]| {
    (TARGET.check)(bytes);
});

fn write_samples() {
    let Ok(folder) = var("FUZZ_CORPUS") else { return };
    for (number, sample) in (TARGET.samples)().into_iter().enumerate() {
        std::fs::write(format!("{folder}/sample-{number}"), sample).unwrap();
    }
}
