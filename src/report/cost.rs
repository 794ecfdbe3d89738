//! What a run's agents and judges cost.

use std::fmt;
use std::time::Duration;

use rust_decimal::Decimal;
use serde::Serialize;

use crate::engine::Usage;
use crate::time::format_duration;

/// What agents and judges used up. Amounts are US dollars, as exact text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Calls to a model, as far as they are known.
    pub turns: u64,
    /// Tokens read and written.
    pub tokens: u64,
    /// Time at work, added up over items.
    pub seconds: f64,
    /// The money spent on calls whose price is known.
    pub usd: String,
    /// How many calls and sessions had no known price.
    pub unpriced: u64,
    /// All the money, failed items' too, over the number of verified items.
    pub usd_per_verified: Option<String>,
    /// The same for tokens.
    pub tokens_per_verified: Option<u64>,
}

impl Cost {
    /// `None` if no agent or judge did anything.
    pub(crate) fn of(usage: Usage, verified: u64) -> Option<Self> {
        (usage != Usage::default()).then(|| Self {
            turns: usage.turns,
            tokens: usage.tokens,
            seconds: Duration::from_millis(usage.millis).as_secs_f64(),
            usd: dollars(usage.nanos),
            unpriced: usage.unpriced,
            usd_per_verified: usage.nanos.checked_div(verified).map(dollars),
            tokens_per_verified: usage.tokens.checked_div(verified),
        })
    }
}

fn dollars(nanos: u64) -> String {
    let mut amount = Decimal::from_i128_with_scale(nanos.into(), 9).round_dp(6).normalize();
    amount.rescale(amount.scale().max(2));
    amount.to_string()
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = format_duration(Duration::from_secs(self.seconds.ceil() as u64));
        let turns = if self.turns == 1 { "turn" } else { "turns" };
        if self.unpriced > 0 && self.usd == "0.00" {
            let tokens =
                if self.tokens > 0 { format!("{} tokens, ", self.tokens) } else { String::new() };
            return write!(f, "{tokens}{} {turns}, {time}; the price is not known", self.turns);
        }
        write!(f, "${}, {} tokens, {} {turns}, {time}", self.usd, self.tokens, self.turns)?;
        if let Some((usd, tokens)) = self.usd_per_verified.as_ref().zip(self.tokens_per_verified) {
            write!(f, "; ${usd} and {tokens} tokens for each verified item")?;
        }
        match self.unpriced {
            0 => Ok(()),
            calls => write!(f, "; the price of {calls} of the calls is not known"),
        }
    }
}
