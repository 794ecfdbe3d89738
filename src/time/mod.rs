//! Timestamps and durations. Only this module uses chrono.

pub mod calendar;
#[cfg(test)]
pub mod simulated;

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Local, NaiveTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        #[cfg(test)]
        if let Some(simulated) = simulated::now() {
            return simulated;
        }
        Self(Utc::now().timestamp_millis())
    }

    pub fn parse_rfc3339(text: &str) -> Option<Self> {
        DateTime::parse_from_rfc3339(text).ok().map(|time| Self(time.timestamp_millis()))
    }

    pub fn plus(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(wait.as_millis()).unwrap_or(i64::MAX)))
    }

    /// The time from this moment until `later`, or zero if that has passed.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0).try_into().unwrap_or(0))
    }

    /// Such as `20260131-220000`.
    pub fn compact(self) -> String {
        let text = self.utc().to_rfc3339_opts(SecondsFormat::Secs, true);
        text.replace(['-', ':', 'Z'], "").replace('T', "-")
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

/// A time in RFC 3339 as a date and a time of day in this machine's zone, such as `2026-01-31 22:00`.
pub fn local(time: &str) -> String {
    let local = DateTime::parse_from_rfc3339(time).map(|time| time.with_timezone(&Local));
    local.map_or_else(|_| time.to_owned(), |time| format!("{:.16}", time.naive_local().to_string()))
}

/// This machine's zone, such as `UTC+01:00`.
pub fn local_zone() -> String {
    format!("UTC{}", Local::now().offset())
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.utc().to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

/// The date in UTC.
pub fn today() -> chrono::NaiveDate {
    chrono::Utc::now().date_naive()
}

/// Nanoseconds since 1970, in UTC.
pub fn rfc3339_nanos(text: &str) -> Option<i128> {
    let time = DateTime::parse_from_rfc3339(text).ok()?;
    Some(i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos()))
}

/// The time until the local clock next shows `HH:MM`.
pub fn until_clock_time(text: &str) -> Option<Duration> {
    let (now, time) = (Local::now(), NaiveTime::parse_from_str(text, "%H:%M").ok()?);
    let days = now.date_naive().iter_days().take(3);
    days.filter_map(|day| day.and_time(time).and_local_timezone(Local).earliest())
        .find_map(|then| (then - now).to_std().ok())
}

/// A duration as people write it, to the millisecond.
pub fn format_duration(duration: Duration) -> String {
    let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    humantime::format_duration(Duration::from_millis(millis)).to_string()
}
