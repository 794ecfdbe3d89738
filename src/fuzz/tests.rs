use fastrand::Rng;

use super::TARGETS;

const SEEDS: u64 = 600;

/// A few cuts, changed bytes and pieces of other samples.
fn mutation(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut bytes = random.choice(samples).unwrap().clone();
    for _ in 0..random.usize(1..4) {
        let (start, other) = (random.usize(..=bytes.len()), random.choice(samples).unwrap());
        let (end, from) =
            (bytes.len().min(start + random.usize(..12)), random.usize(..other.len()));
        let piece = match random.u8(..4) {
            0 => Vec::new(),
            1 => (start..end).map(|_| random.u8(..)).collect(),
            2 => bytes[start..end].repeat(random.usize(2..20)),
            _ => other[from..].iter().copied().take(random.usize(1..24)).collect(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

#[test]
fn every_parser_keeps_its_claims_on_damaged_samples() {
    for target in TARGETS {
        let (samples, mut accepted) = ((target.samples)(), 0);
        for seed in 0..SEEDS {
            let bytes = mutation(&samples, &mut Rng::with_seed(seed));
            let kept = std::panic::catch_unwind(|| (target.check)(&bytes));
            let failure = |_| panic!("{}, seed {seed}: {}", target.name, bytes.escape_ascii());
            accepted += u64::from(kept.unwrap_or_else(failure));
        }
        assert!(0 < accepted && accepted < SEEDS, "{} accepted {accepted}", target.name);
    }
}
