//! Integers, floats and conversion. As in sprig, what does not convert counts as zero.

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::super::budget::check_size;
use super::{ANY, Call, Function, Result, Value, ok, text};

/// Exact decimals grow with each operand.
const MAX_OPERANDS: usize = 64;
const BY_ZERO: &str = "division by zero";

pub const FUNCTIONS: &[Function] = &[
    ("int", 1..=1, |call| Ok(Value::Int(to_int(call.any(0))))),
    ("int64", 1..=1, |call| Ok(Value::Int64(to_int(call.any(0))))),
    ("float64", 1..=1, |call| Ok(Value::Float(to_float(call.any(0))))),
    ("atoi", 1..=1, |call| Ok(Value::Int(call.text(0)?.parse().unwrap_or(0)))),
    ("toDecimal", 1..=1, |call| {
        Ok(Value::Int64(i64::from_str_radix(&call.any(0).to_string(), 8).unwrap_or(0)))
    }),
    ("add1", 1..=1, |call| Ok(Value::Int64(to_int(call.any(0)).wrapping_add(1)))),
    ("add", 0..=ANY, |call| integers(call, i64::wrapping_add)),
    ("sub", 2..=2, |call| integers(call, i64::wrapping_sub)),
    ("mul", 1..=ANY, |call| integers(call, i64::wrapping_mul)),
    ("div", 2..=2, |call| divisor(call).and_then(|()| integers(call, i64::wrapping_div))),
    ("mod", 2..=2, |call| divisor(call).and_then(|()| integers(call, i64::wrapping_rem))),
    ("max biggest", 1..=ANY, |call| integers(call, i64::max)),
    ("min", 1..=ANY, |call| integers(call, i64::min)),
    ("add1f", 1..=1, |call| decimals(&[call.any(0).clone(), Value::Int(1)], |a, b| Ok(a + b))),
    ("addf", 0..=MAX_OPERANDS, |call| decimals(call.values, |a, b| Ok(a + b))),
    ("subf", 1..=MAX_OPERANDS, |call| decimals(call.values, |a, b| Ok(a - b))),
    ("mulf", 1..=MAX_OPERANDS, |call| decimals(call.values, |a, b| Ok(a * b))),
    ("divf", 1..=MAX_OPERANDS, |call| {
        decimals(call.values, |a, b| match b.is_zero() {
            true => Err(BY_ZERO.into()),
            false => Ok((a / b).with_scale_round(16, RoundingMode::HalfUp)),
        })
    }),
    ("maxf", 1..=ANY, |call| floats(call, f64::max)),
    ("minf", 1..=ANY, |call| floats(call, f64::min)),
    ("floor", 1..=1, |call| Ok(Value::Float(to_float(call.any(0)).floor()))),
    ("ceil", 1..=1, |call| Ok(Value::Float(to_float(call.any(0)).ceil()))),
    ("round", 2..=3, |call| {
        let scale = 10f64.powf(call.int(1)? as f64);
        let scaled = to_float(call.any(0)) * scale;
        let goes_up = scaled.fract() >= call.values.get(2).map_or(0.5, to_float);
        Ok(Value::Float(if goes_up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    ("until", 1..=1, |call| steps(0, call.int(0)?, call.int(0)?.signum())),
    ("untilStep", 3..=3, |call| steps(call.int(0)?, call.int(1)?, call.int(2)?)),
    ("seq", 0..=ANY, seq),
];

pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Int64(number) => *number,
        Value::Float(number) => *number as i64,
        Value::Bool(value) => (*value).into(),
        Value::Text(text) => parse_go_integer(text).unwrap_or(0),
        _ => 0,
    }
}

/// Go's literals, in which `0x10` is 16 and `010` is 8. A fraction of zeros is dropped.
fn parse_go_integer(text: &str) -> Option<i64> {
    let zero_fraction =
        text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
    let text = zero_fraction.unwrap_or(text).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (digits, radix) = prefixes
        .iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, *radix)))?;
    if unsigned.split('_').any(str::is_empty) || digits.starts_with(['+', '-']) {
        return None;
    }
    let sign = &text[..text.len() - unsigned.len()];
    i64::from_str_radix(&[sign, &digits.replace('_', "")].concat(), radix).ok()
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Text(text) => text.parse().unwrap_or(0.0),
        other => to_int(other) as f64,
    }
}

fn integers(call: &Call, combine: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::Int64(call.values.iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divisor(call: &Call) -> Result<()> {
    if to_int(call.any(1)) == 0 { Err(BY_ZERO.into()) } else { Ok(()) }
}

fn floats(call: &Call, combine: fn(f64, f64) -> f64) -> Result<Value> {
    Ok(Value::Float(call.values.iter().map(to_float).reduce(combine).unwrap_or(0.0)))
}

/// Decimal arithmetic, so that 0.1 and 0.2 make 0.3.
fn decimals(
    values: &[Value],
    combine: fn(BigDecimal, BigDecimal) -> Result<BigDecimal>,
) -> Result<Value> {
    let exact = |value| {
        let digits = format!("{:e}", to_float(value));
        digits.parse::<BigDecimal>().map_err(|_| format!("{digits} is not a finite number"))
    };
    let result = values.iter().map(exact).reduce(|a, b| combine(a?, b?)).transpose()?;
    Ok(Value::Float(result.unwrap_or_default().to_scientific_notation().parse().unwrap_or(0.0)))
}

/// From `start` up to but not including `stop`.
fn steps(start: i64, stop: i64, step: i64) -> Result<Value> {
    let leads_there = step != 0 && (stop < start) == (step < 0);
    let count = if leads_there { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    check_size(count as usize)?;
    Ok((0..count as i64)
        .map(|index| Value::Int(start.wrapping_add(index.wrapping_mul(step))))
        .collect())
}

/// As the shell's `seq`: last; first and last; or first, step and last.
fn seq(call: &mut Call) -> Result<Value> {
    let numbers = (0..call.values.len()).map(|index| call.int(index));
    let (first, step, last) = match numbers.collect::<Result<Vec<_>>>()?[..] {
        [last] => (1, None, last),
        [first, last] => (first, None, last),
        [first, step, last] => (first, Some(step), last),
        _ => return ok(""),
    };
    let direction = if last < first { -1 } else { 1 };
    let list = steps(first, last.saturating_add(direction), step.unwrap_or(direction))?;
    call.budget.spend_on(&list)?;
    ok(text::strings(&list).join(" "))
}
