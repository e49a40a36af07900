//! Schedule policies, and when they are active.

use std::time::Duration;

use croner::parser::{CronParser, Seconds, Year};
use croner::{Cron, Weekday};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Policy;
use crate::{DurationError, Time, crd, null_as_default, parse_duration};

/// A period starts this long before its cron time, so that servers are Ready by then.
const LEAD_TIME_SECONDS: i64 = 90;
const SECONDS_PER_DAY: u64 = 24 * 3600;
const MAX_CHECKED_DAYS: u64 = 10_000;
const INTERVAL_PREFIX: &str = "@every ";

/// Applies another policy at certain times.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchedulePolicy {
    /// The schedule's first and last moment, in RFC 3339. Either may be omitted.
    #[serde(default, deserialize_with = "null_as_default")]
    pub between: Between,
    /// A recurring period within `between`.
    #[serde(default, deserialize_with = "null_as_default")]
    pub active_period: ActivePeriod,
    /// The policy that applies while the schedule is active.
    pub policy: Policy,
}

/// The schedule's first and last moment, in RFC 3339. Either may be left out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Between {
    /// The first moment.
    #[schemars(schema_with = "crd::build_optional_time_schema")]
    pub start: Option<Time>,
    /// The last moment.
    #[schemars(schema_with = "crd::build_optional_time_schema")]
    pub end: Option<Time>,
}

/// A recurring period.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ActivePeriod {
    /// An IANA zone, such as Europe/Berlin. Default UTC.
    pub timezone: String,
    /// When each period starts, in five cron fields. Without it the schedule is always active.
    pub start_cron: String,
    /// How long each period lasts, such as 2h45m. Without it a period never ends.
    pub duration: String,
}

/// Why a schedule cannot be evaluated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    /// `timezone` is not in the IANA database.
    #[error("must be an IANA time zone, such as Europe/Berlin")]
    UnknownTimeZone,
    /// `startCron` names a time zone.
    #[error("CRON_TZ and TZ are not supported: use activePeriod.timezone")]
    TimeZoneInCron,
    /// `startCron` is `@every` with an invalid duration.
    #[error("the @every interval {0}")]
    InvalidInterval(DurationError),
    /// `startCron` does not parse. It holds the parser's message.
    #[error("invalid startCron: {0}")]
    InvalidCron(String),
    /// `duration` does not parse.
    #[error("{0}")]
    InvalidDuration(DurationError),
    /// The current time is at the end of the supported range.
    #[error("the current time is out of range")]
    TimeOutOfRange,
}

/// A parsed `startCron`.
pub(super) enum Recurrence {
    Cron(Box<Cron>),
    /// `@every`, counted from `between.start` or else from the Unix epoch.
    Interval {
        seconds: i64,
    },
}

impl SchedulePolicy {
    /// Whether the schedule is active at `now`.
    pub fn is_active(&self, now: Timestamp) -> Result<bool, ScheduleError> {
        let Between { start, end } = &self.between;
        if start.as_ref().is_some_and(|start| now < start.0)
            || end.as_ref().is_some_and(|end| now > end.0)
        {
            return Ok(false);
        }
        let period = &self.active_period;
        let (Some(recurrence), Some(duration)) =
            (period.parse_recurrence()?, period.parse_duration()?)
        else {
            return Ok(true);
        };
        let horizon_second = now.as_second() + LEAD_TIME_SECONDS;
        let period_start_second = match recurrence {
            Recurrence::Interval { seconds } => {
                let origin_second = start.as_ref().map_or(0, |start| start.0.as_second());
                horizon_second - (horizon_second - origin_second).rem_euclid(seconds)
            }
            Recurrence::Cron(cron) => {
                let horizon = Timestamp::from_second(horizon_second)
                    .map_err(|_| ScheduleError::TimeOutOfRange)?;
                let horizon = horizon.to_zoned_datetime(period.parse_time_zone()?);
                if !may_fire_within(&cron, horizon.date(), duration) {
                    return Ok(false);
                }
                let Ok(latest) = cron.find_previous_occurrence(&horizon, true) else {
                    return Ok(false);
                };
                latest.timestamp().as_second()
            }
        };
        Ok(i128::from(now.as_second() - period_start_second) < i128::from(duration.as_secs()))
    }
}

/// Whether `cron` could fire in the `duration` that ends on `last_date`. croner's own search has no
/// such bound, and for a cron such as "30 February" it goes through thousands of years.
fn may_fire_within(cron: &Cron, last_date: Date, duration: Duration) -> bool {
    // A day for each end of the period, and one for the lead time and a change of the zone's
    // offset.
    let day_count = duration.as_secs() / SECONDS_PER_DAY + 3;
    if day_count > MAX_CHECKED_DAYS {
        return true;
    }
    let dates = std::iter::successors(Some(last_date), |date| date.yesterday().ok());
    dates.take(day_count as usize).any(|date| {
        let month = date.month() as u32;
        let weekday = Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset() as u32);
        let matches_day =
            cron.pattern
                .day_match(date.year().into(), month, date.day() as u32, weekday);
        cron.pattern.month_match(month).unwrap_or(true) && matches_day.unwrap_or(true)
    })
}

impl ActivePeriod {
    pub(super) fn parse_time_zone(&self) -> Result<TimeZone, ScheduleError> {
        match self.timezone.as_str() {
            "" | "Local" => Ok(TimeZone::UTC),
            name => TimeZone::get(name).map_err(|_| ScheduleError::UnknownTimeZone),
        }
    }

    pub(super) fn parse_recurrence(&self) -> Result<Option<Recurrence>, ScheduleError> {
        if self.start_cron.is_empty() {
            return Ok(None);
        }
        if self.start_cron.contains("TZ") {
            return Err(ScheduleError::TimeZoneInCron);
        }
        if let Some(interval_text) = self.start_cron.strip_prefix(INTERVAL_PREFIX) {
            let interval = parse_duration(interval_text).map_err(ScheduleError::InvalidInterval)?;
            let seconds = i64::try_from(interval.as_secs()).unwrap_or(i64::MAX).max(1);
            return Ok(Some(Recurrence::Interval { seconds }));
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let cron = parser
            .build()
            .parse(&self.start_cron)
            .map_err(|error| ScheduleError::InvalidCron(error.to_string()))?;
        Ok(Some(Recurrence::Cron(Box::new(cron))))
    }

    pub(super) fn parse_duration(&self) -> Result<Option<Duration>, ScheduleError> {
        if self.duration.is_empty() {
            return Ok(None);
        }
        let duration = parse_duration(&self.duration).map_err(ScheduleError::InvalidDuration)?;
        Ok(Some(duration))
    }
}
