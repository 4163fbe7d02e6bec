//! Go durations, such as `1h30m`.

use std::time::Duration;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a duration such as 90s or 1h30m")]
pub struct Malformed(String);

/// Go takes a negative interval to mean "never", as it does zero.
pub fn parse(text: &str) -> Result<Duration, Malformed> {
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if duration.is_negative() => Ok(Duration::ZERO),
        Ok(duration) => Ok(duration.into()),
        Err(_) => Err(Malformed(text.into())),
    }
}

/// Whole seconds as Go prints them: `20s`, `2m0s`, `1h0m0s`.
pub fn format(seconds: u32) -> String {
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

/// A time limit in a message.
pub fn describe(limit: Duration) -> String {
    format(limit.as_secs().try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_as_go_does_and_reads_it_back() {
        for (seconds, text) in [(0, "0s"), (20, "20s"), (120, "2m0s"), (3601, "1h0m1s")] {
            assert_eq!(format(seconds), text);
            assert_eq!(parse(text), Ok(Duration::from_secs(seconds.into())));
        }
        assert_eq!(parse("-1s"), Ok(Duration::ZERO));
        assert!(parse("60").is_err());
    }
}
