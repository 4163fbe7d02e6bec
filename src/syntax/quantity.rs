//! Kubernetes quantities, compared by value because the API server rewrites `1024Mi` as `1Gi`.

/// A quantity in thousandths, rounded up as the API server rounds a node's capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity(u128);

impl Quantity {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "the value is not a quantity such as 8 or 2Gi";
        const TOO_LARGE: &str = "the value is too large";
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let number_end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(number_end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = [whole, fraction].concat().parse().map_err(|_| MALFORMED)?;
        let (twos, tens) = scale(suffix).ok_or(MALFORMED)?;
        if text.starts_with('-') && digits > 0 {
            return Err("the value is negative");
        }
        let tens = i64::from(tens) + 3 - fraction.len() as i64;
        let power = u32::try_from(tens.abs()).ok().and_then(|tens| 10u128.checked_pow(tens));
        let power = power.ok_or("the exponent is out of range")?;
        let scaled = digits.checked_mul(1 << twos).ok_or(TOO_LARGE)?;
        let thousandths =
            if tens < 0 { Some(scaled.div_ceil(power)) } else { scaled.checked_mul(power) };
        thousandths.filter(|value| *value <= i64::MAX as u128 * 1000).map(Self).ok_or(TOO_LARGE)
    }

    /// Rounded down.
    pub fn units(self) -> u64 {
        (self.0 / 1000) as u64
    }

    pub fn thousandths(self) -> u128 {
        self.0
    }

    pub fn is_whole(self) -> bool {
        self.0.is_multiple_of(1000)
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(usize, i32)> {
    let binary = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(step) = binary.iter().position(|known| *known == suffix) {
        Some((10 * step, 0))
    } else if let Some(step) = decimal.iter().position(|known| *known == suffix) {
        Some((0, 3 * step as i32 - 9))
    } else {
        Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (a, b) in [("1024Mi", "1Gi"), ("1e3", "1k"), (".5", "500m"), ("+07", "7"), ("1n", "1m")]
        {
            assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap(), "{a}");
        }
        assert_ne!(Quantity::parse("1G"), Quantity::parse("1Gi"));
        for bad in ["", "-1", "1K", "1 Gi", "1.2.3", "many", "1e999999999", "9Ei"] {
            assert!(Quantity::parse(bad).is_err(), "{bad}");
        }
    }
}
