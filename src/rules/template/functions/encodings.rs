//! JSON, base 32 and 64, and hashes.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use ring::digest::{self, Algorithm};
use serde_json::Value as Json;

use super::{Call, Function, Result, Value, ok};

pub const FUNCTIONS: &[Function] = &[
    ("toJson mustToJson", 1..=1, |call| ok(escape_html(&to_json(call.any(0)).to_string()))),
    ("toRawJson mustToRawJson", 1..=1, |call| ok(to_json(call.any(0)).to_string())),
    ("toPrettyJson mustToPrettyJson", 1..=1, |call| {
        ok(escape_html(&format!("{:#}", to_json(call.any(0)))))
    }),
    ("fromJson", 1..=1, |call| {
        Ok(serde_json::from_str(call.text(0)?).map_or(Value::Nil, from_json))
    }),
    ("mustFromJson", 1..=1, |call| {
        serde_json::from_str(call.text(0)?).map(from_json).map_err(|error| error.to_string())
    }),
    ("b64enc", 1..=1, |call| ok(BASE64.encode(call.text(0)?.as_bytes()))),
    ("b32enc", 1..=1, |call| ok(BASE32.encode(call.text(0)?.as_bytes()))),
    ("b64dec", 1..=1, |call| decode(call, &BASE64, "base64")),
    ("b32dec", 1..=1, |call| decode(call, &BASE32, "base32")),
    ("sha1sum", 1..=1, |call| hash(call, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sha256sum", 1..=1, |call| hash(call, &digest::SHA256)),
    ("sha512sum", 1..=1, |call| hash(call, &digest::SHA512)),
    ("adler32sum", 1..=1, |call| ok(adler2::adler32_slice(call.text(0)?.as_bytes()).to_string())),
];

fn to_json(value: &Value) -> Json {
    match value {
        Value::Nil => Json::Null,
        Value::Bool(value) => (*value).into(),
        Value::Int(number) | Value::Int64(number) => (*number).into(),
        // Go writes a whole float without a fraction.
        Value::Float(number) if *number as i64 as f64 == *number => (*number as i64).into(),
        Value::Float(number) => (*number).into(),
        Value::Text(_) | Value::Version(_) => value.to_string().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => {
            map.entries.borrow().iter().map(|(key, value)| (&**key, to_json(value))).collect()
        }
    }
}

fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect(),
        Json::Object(map) => Value::dict(map.into_iter().map(|(key, json)| (key, from_json(json)))),
    }
}

fn escape_html(json: &str) -> String {
    json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026")
}

/// As in sprig, the complaint about bad input is the result.
fn decode(call: &Call, encoding: &Encoding, name: &str) -> Result<Value> {
    ok(match encoding.decode(call.text(0)?.replace(['\r', '\n'], "").as_bytes()) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) => format!("illegal {name} data at input byte {}", error.position),
    })
}

fn hash(call: &Call, algorithm: &'static Algorithm) -> Result<Value> {
    ok(HEXLOWER.encode(digest::digest(algorithm, call.text(0)?.as_bytes()).as_ref()))
}
