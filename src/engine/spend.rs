//! What agents and judges use up.

use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub turns: u64,
    pub tokens: u64,
    /// Billionths of a US dollar.
    pub nanos: u64,
    pub millis: u64,
    /// The turns and sessions whose price is not known, and so is not in `nanos`.
    pub unpriced: u64,
}

impl Spend {
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            turns: with(self.turns, other.turns),
            tokens: with(self.tokens, other.tokens),
            nanos: with(self.nanos, other.nanos),
            millis: with(self.millis, other.millis),
            unpriced: with(self.unpriced, other.unpriced),
        }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}
