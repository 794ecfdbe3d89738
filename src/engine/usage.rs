//! What agents and judges use up.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use crate::task::Limits;
use crate::time::format_duration;

/// Turns, tokens, money and time that were used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub turns: u64,
    pub tokens: u64,
    /// Billionths of a US dollar.
    pub nanos: u64,
    pub millis: u64,
    /// The turns and sessions whose price is not known, and so is not in `nanos`.
    pub unpriced: u64,
}

impl Usage {
    pub fn new(turns: u64, tokens: u64, dollars: Option<Decimal>, time: Duration) -> Self {
        let nanos =
            dollars.and_then(|dollars| dollars.checked_mul(1_000_000_000.into())?.ceil().to_u64());
        let millis = time.as_millis().try_into().unwrap_or(u64::MAX);
        Self { turns, tokens, nanos: nanos.unwrap_or(0), millis, unpriced: nanos.is_none().into() }
    }

    pub fn dollars(self) -> Decimal {
        Decimal::from_i128_with_scale(self.nanos.into(), 9).normalize()
    }

    /// What is left of each limit.
    pub fn left_of(self, limits: &Limits) -> Limits {
        Limits {
            turns: limits.turns.map(|max| max.saturating_sub(self.turns)),
            tokens: limits.tokens.map(|max| max.saturating_sub(self.tokens)),
            usd: limits.usd.map(|max| (max - self.dollars()).max(Decimal::ZERO)),
            time: limits.time.map(|max| max.saturating_sub(Duration::from_millis(self.millis))),
        }
    }

    /// The first of the limits that is used up, such as `20 turns`.
    pub fn exhausts(self, limits: &Limits) -> Option<String> {
        let time = Duration::from_millis(self.millis);
        let spent = [
            limits.turns.filter(|max| self.turns >= *max).map(|max| format!("{max} turns")),
            limits.tokens.filter(|max| self.tokens >= *max).map(|max| format!("{max} tokens")),
            limits.usd.filter(|max| self.dollars() >= *max).map(|max| format!("${max}")),
            limits.time.filter(|max| time >= *max).map(format_duration),
        ];
        spent.into_iter().flatten().next()
    }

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

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}
