//! What a button does to a variable.

use bigdecimal::BigDecimal;
use cogwheel_api::controls::Button;
use serde_json::Value;

use super::read::{self, field};

/// Adding numbers costs as much as their exponents differ.
const MAX_DIGITS: u64 = 40;

/// A button's payload, if it has a `var`.
pub(super) struct Binding {
    pub(super) variable: String,
    pub(super) initial: Value,
    operation: Operation,
}

enum Operation {
    Add(BigDecimal),
    Set(Value),
    Toggle,
}

impl Binding {
    pub(super) fn of(button: &Button) -> Option<Self> {
        Self::read(button.payload.as_ref()?).ok()?
    }

    pub(super) fn read(payload: &Value) -> Result<Option<Self>, String> {
        let Some(variable) = field(payload, &["var"]) else { return Ok(None) };
        let variable = read::name("A payload's `var`", Some(variable))?;
        let (initial, value) = (field(payload, &["initial"]), field(payload, &["value"]));
        let step = || {
            let step = field(payload, &["step"]).map_or(Some(1.into()), number);
            step.filter(|_| initial.is_none_or(|initial| number(initial).is_some()))
                .ok_or(format!("A payload's `step` and `initial` must be numbers of at most {MAX_DIGITS} digits."))
        };
        let (operation, default) = match (payload["op"].as_str().map(str::to_lowercase).as_deref(), value) {
            (Some("inc"), _) => (Operation::Add(step()?), Value::from(0)),
            (Some("dec"), _) => (Operation::Add(-step()?), Value::from(0)),
            (Some("toggle"), _) => (Operation::Toggle, false.into()),
            // With no value of its own, it is a reset.
            (Some("set"), _) | (None, Some(_)) => {
                let value = value.or(initial).ok_or("A payload with `op: set` needs a `value`.")?;
                (Operation::Set(value.clone()), Value::Null)
            }
            _ => return Err("A payload's `op` must be inc, dec, set or toggle.".into()),
        };
        Ok(Some(Self { variable, initial: initial.cloned().unwrap_or(default), operation }))
    }

    /// The value after a click, unless the variable holds something that cannot be counted.
    pub(super) fn next(&self, current: Option<&Value>) -> Option<Value> {
        let current = current.filter(|value| !value.is_null()).unwrap_or(&self.initial);
        match &self.operation {
            Operation::Add(step) => {
                serde_json::from_str(&(number(current)? + step).normalized().to_plain_string()).ok()
            }
            Operation::Set(value) => Some(value.clone()),
            Operation::Toggle => {
                let off = ["", "0", "false", "off", "no"].contains(&read::plain(current).to_lowercase().as_str());
                Some(off.into())
            }
        }
    }
}

/// Decimal, so that ten steps of 0.1 make 1. Models often quote their numbers.
fn number(value: &Value) -> Option<BigDecimal> {
    let number: BigDecimal = read::plain(value).trim().parse().ok()?;
    (number.digits() <= MAX_DIGITS && number.fractional_digit_count().unsigned_abs() <= MAX_DIGITS).then_some(number)
}
