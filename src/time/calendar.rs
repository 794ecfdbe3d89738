//! Dates as people write them, in a time zone.

use std::fmt::Write;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, NaiveTime, TimeZone, Timelike};
use chrono_tz::Tz;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// `%Y` also reads a year of two digits, as one in the first century.
const FIRST_YEAR: i32 = 1000;

/// A time zone: one of the IANA database, or a fixed offset.
#[derive(Clone, Copy)]
pub enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

/// A moment, as the clocks of one zone show it.
pub struct LocalTime(DateTime<FixedOffset>);

/// A part of a date, named and counted as CEL has it.
#[derive(
    Clone, Copy, Debug, Default, strum::EnumString, strum::IntoStaticStr, strum::VariantNames,
)]
pub enum DatePart {
    #[default]
    FullYear,
    Month,
    Date,
    DayOfMonth,
    DayOfYear,
    DayOfWeek,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
}

impl Zone {
    pub const UTC: Self = Self::Named(Tz::UTC);

    pub fn parse(name: &str) -> Result<Self, String> {
        let signed =
            if name.starts_with(['+', '-']) { name.to_owned() } else { format!("+{name}") };
        let zone = name.parse().map(Self::Named).or_else(|_| signed.parse().map(Self::Fixed));
        zone.map_err(|_| format!("{name:?} is not a time zone such as Europe/Paris or +01:00"))
    }

    /// `None` if the zone's clocks skip this time, or show it twice.
    fn moment_of(self, time: NaiveDateTime) -> Option<DateTime<FixedOffset>> {
        match self {
            Self::Named(zone) => Some(zone.from_local_datetime(&time).single()?.fixed_offset()),
            Self::Fixed(offset) => offset.from_local_datetime(&time).single(),
        }
    }
}

impl LocalTime {
    /// From nanoseconds since 1970. `None` outside the years 1 to 9999.
    pub fn new(nanos: i128, zone: Zone) -> Option<Self> {
        let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
        let time = DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32)?;
        (1..=9999).contains(&time.year()).then(|| match zone {
            Zone::Named(zone) => Self(time.with_timezone(&zone).fixed_offset()),
            Zone::Fixed(offset) => Self(time.with_timezone(&offset)),
        })
    }

    pub fn part(&self, part: DatePart) -> i64 {
        let time = &self.0;
        i64::from(match part {
            DatePart::FullYear => return time.year().into(),
            DatePart::Month => time.month0(),
            DatePart::Date => time.day(),
            DatePart::DayOfMonth => time.day0(),
            DatePart::DayOfYear => time.ordinal0(),
            DatePart::DayOfWeek => time.weekday().num_days_from_sunday(),
            DatePart::Hours => time.hour(),
            DatePart::Minutes => time.minute(),
            DatePart::Seconds => time.second(),
            DatePart::Milliseconds => time.timestamp_subsec_millis(),
        })
    }

    pub fn format(&self, format: &str) -> Result<String, String> {
        let mut text = String::new();
        write!(text, "{}", self.0.format_with_items(items(format)?.iter()))
            .map_err(|_| not_a_format(format))?;
        Ok(text)
    }
}

/// Refuses a format that has an unknown field, or none.
pub fn check_format(format: &str) -> Result<(), String> {
    items(format).map(drop)
}

/// Nanoseconds since 1970. An offset in the text overrides `zone`, and with no time it is midnight.
pub fn parse(text: &str, format: &str, zone: Zone) -> Result<i128, String> {
    let misfit = |cause: chrono::ParseError| format!("it does not fit {format:?}: {cause}");
    check_parse_format(format)?;
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text.trim(), items(format)?.iter()).map_err(misfit)?;
    let date = parsed.to_naive_date().map_err(misfit)?;
    if date.year() < FIRST_YEAR {
        return Err("its year is short of four digits; %y reads a year of two".to_owned());
    }
    let has_time = parsed.hour_mod_12().or(parsed.minute()).is_some();
    let time = if has_time { parsed.to_naive_time().map_err(misfit)? } else { NaiveTime::MIN };
    let zone = parsed.to_fixed_offset().map_or(zone, Zone::Fixed);
    let moment = zone.moment_of(date.and_time(time));
    let moment = moment.ok_or("the zone's clocks skip that time, or show it twice")?;
    let nanos = i128::from(moment.timestamp_subsec_nanos());
    Ok(i128::from(moment.timestamp()) * NANOS_PER_SECOND + nanos)
}

/// As [`check_format`]. `%Z` is refused too, since the parser would skip the zone that it matches.
pub fn check_parse_format(format: &str) -> Result<(), String> {
    match items(format)?.contains(&Item::Fixed(chrono::format::Fixed::TimezoneName)) {
        true => Err("%Z cannot be read; use %z, or give the zone as the last argument".to_owned()),
        false => Ok(()),
    }
}

fn items(format: &str) -> Result<Vec<Item<'_>>, String> {
    let items = StrftimeItems::new(format).parse().map_err(|_| not_a_format(format))?;
    let has_field = items.iter().any(|item| matches!(item, Item::Numeric(..) | Item::Fixed(_)));
    if has_field { Ok(items) } else { Err(not_a_format(format)) }
}

fn not_a_format(format: &str) -> String {
    format!("{format:?} is not a date's format such as '%d/%m/%Y' or '%Y-%m-%d %H:%M'")
}
