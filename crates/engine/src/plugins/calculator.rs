//! `calculate`: decimal arithmetic in which 0.1 + 0.2 is 0.3.

use bigdecimal::{BigDecimal, One, RoundingMode, ToPrimitive, Zero};
use serde_json::{Number, Value, json};

use crate::plugin::{Plugin, Registry, ToolOutput, View};

pub(crate) const NAME: &str = "calculate";
const MAX_EXPRESSION_BYTES: usize = 2000;
const MAX_NESTING: usize = 64;
/// On either side of the point. It keeps `9^9^9` from taking the process's memory.
const MAX_DIGITS: u64 = 1000;
/// For results that have no exact decimal, such as 1/3.
const SIGNIFICANT_DIGITS: u64 = 28;

pub(super) struct Calculator;

impl Plugin for Calculator {
    fn register(&self, registry: &mut Registry) {
        let description =
            "Computes exactly, with + - * / % ^, parentheses, round(x, digits), abs, floor, ceil, sqrt, min and max.";
        let schema =
            json!({"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]});
        registry.configurable_tool(NAME, description, schema, calculate).offer_when(|_| true);
    }
}

fn calculate(_: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let (value, exact) = evaluate(args["expression"].as_str().unwrap_or_default())?;
    let result: Number = value.parse().map_err(|_| format!("{value} is not a number."))?;
    Ok(if exact { json!({"result": result}) } else { json!({"result": result, "rounded": true}) }.into())
}

/// The value in plain notation, and whether it is exact.
fn evaluate(expression: &str) -> Result<(String, bool), String> {
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("The expression is longer than {MAX_EXPRESSION_BYTES} bytes. Split it."));
    }
    let expression = expression.replace("**", "^").replace('×', "*").replace('÷', "/").replace('−', "-");
    let mut parser = Parser { rest: &expression, nesting: 0, exact: true };
    let value = parser.sum()?;
    if !parser.rest.trim().is_empty() {
        return Err(parser.expected("an operator (and numbers without units or thousands separators)"));
    }
    let value = if parser.exact { value } else { value.with_prec(SIGNIFICANT_DIGITS) };
    Ok((value.normalized().to_plain_string(), parser.exact))
}

type Computed = Result<BigDecimal, String>;

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
    exact: bool,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Computed {
        let mut value = self.product()?;
        while let Some(operator) = self.take(&['+', '-']) {
            let right = self.product()?;
            value = bounded(if operator == '+' { value + right } else { value - right })?;
        }
        Ok(value)
    }

    fn product(&mut self) -> Computed {
        let mut value = self.signed()?;
        while let Some(operator) = self.take(&['*', '/', '%']) {
            let right = self.signed()?;
            value = bounded(match operator {
                '*' => value * right,
                '/' => self.divide(&value, &right)?,
                _ if right.is_zero() => return Err("Division by zero.".into()),
                _ => value % right,
            })?;
        }
        Ok(value)
    }

    /// Every recursion passes here, so this is where nesting is limited.
    fn signed(&mut self) -> Computed {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("The expression is nested more than {MAX_NESTING} deep."));
        }
        let value = match self.take(&['+', '-']) {
            Some('-') => -self.signed()?,
            Some(_) => self.signed()?,
            None => self.power()?,
        };
        self.nesting -= 1;
        Ok(value)
    }

    fn power(&mut self) -> Computed {
        let base = self.atom()?;
        if self.take(&['^']).is_none() {
            return Ok(base);
        }
        let exponent = whole(&self.signed()?).ok_or("An exponent must be a whole number from -1000 to 1000.")?;
        // By squaring, one bit of the exponent at a time.
        let power = (0..=MAX_DIGITS.ilog2()).rev().try_fold(BigDecimal::one(), |power, bit| {
            bounded(if exponent.abs() >> bit & 1 == 1 { power.square() * &base } else { power.square() })
        })?;
        if exponent < 0 { self.divide(&BigDecimal::one(), &power) } else { Ok(power) }
    }

    fn atom(&mut self) -> Computed {
        if self.take(&['(']).is_some() {
            let value = self.sum()?;
            return self.take(&[')']).map(|_| value).ok_or_else(|| self.expected("a closing parenthesis"));
        }
        match self.take_while(|c| c.is_ascii_alphabetic()) {
            "" => self.number(),
            name => self.function(&name.to_lowercase()),
        }
    }

    fn number(&mut self) -> Computed {
        let start = self.rest;
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        if let Some(exponent) = self.rest.strip_prefix(['e', 'E']) {
            self.rest =
                exponent.strip_prefix(['+', '-']).unwrap_or(exponent).trim_start_matches(|c: char| c.is_ascii_digit());
        }
        let number = start[..start.len() - self.rest.len()].parse();
        bounded(number.map_err(|_| Parser { rest: start, ..*self }.expected("a number"))?)
    }

    fn function(&mut self, name: &str) -> Computed {
        let unknown = || {
            format!("Cannot compute \"{name}\". Use numbers, and round(x, digits), abs, floor, ceil, sqrt, min or max.")
        };
        self.take(&['(']).ok_or_else(unknown)?;
        let mut args = vec![self.sum()?];
        while self.take(&[',']).is_some() {
            args.push(self.sum()?);
        }
        self.take(&[')']).ok_or_else(|| self.expected("a closing parenthesis"))?;
        match (name, args.as_slice()) {
            ("abs", [x]) => Ok(x.abs()),
            ("floor", [x]) => Ok(x.with_scale_round(0, RoundingMode::Floor)),
            ("ceil", [x]) => Ok(x.with_scale_round(0, RoundingMode::Ceiling)),
            ("round", [x]) => Ok(x.with_scale_round(0, RoundingMode::HalfUp)),
            ("round", [x, digits]) => Ok(x.with_scale_round(whole(digits).ok_or_else(unknown)?, RoundingMode::HalfUp)),
            ("sqrt", [x]) => {
                let root = x.sqrt().ok_or("A negative number has no square root.")?;
                self.exact &= root.square() == *x;
                Ok(root)
            }
            ("min", _) => args.into_iter().min().ok_or_else(unknown),
            ("max", _) => args.into_iter().max().ok_or_else(unknown),
            _ => Err(unknown()),
        }
    }

    fn divide(&mut self, dividend: &BigDecimal, divisor: &BigDecimal) -> Computed {
        if divisor.is_zero() {
            return Err("Division by zero.".into());
        }
        let quotient = dividend / divisor;
        self.exact &= &quotient * divisor == *dividend;
        Ok(quotient)
    }

    fn take(&mut self, options: &[char]) -> Option<char> {
        self.rest = self.rest.trim_start();
        let next = self.rest.chars().next().filter(|c| options.contains(c))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("Expected {what} at the end of the expression."),
            rest => format!("Expected {what} at \"{}\".", crate::content::text::prefix(rest, 20)),
        }
    }
}

fn whole(value: &BigDecimal) -> Option<i64> {
    value.to_i64().filter(|number| value.is_integer() && number.unsigned_abs() <= MAX_DIGITS)
}

fn bounded(value: BigDecimal) -> Computed {
    let scale = value.fractional_digit_count();
    let fits = scale.unsigned_abs() <= MAX_DIGITS && value.digits().saturating_add_signed(-scale) <= MAX_DIGITS;
    if fits { Ok(value) } else { Err(format!("A number has more than {MAX_DIGITS} digits. Round it sooner.")) }
}

#[cfg(test)]
mod tests {
    use super::evaluate;

    #[test]
    fn decimals_are_exact() {
        for (expression, value) in [
            ("0.1 + 0.2", "0.3"),
            ("19.99 * 3", "59.97"),
            ("9007199254740993 + 1", "9007199254740994"),
            ("2 ^ 100", "1267650600228229401496703205376"),
            ("-2 ** 2 + 2^3^2", "508"),
            ("(1 + 2) × 4 ÷ 8 − .5", "1"),
            ("2^-2 + 7 % 4 + 1.5e3", "1503.25"),
            ("round(2.675, 2) + ABS(-1) + floor(-0.5) + ceil(0.1)", "3.68"),
            ("max(1, sqrt(144), min(20, 3)) * 100", "1200"),
            ("1 - 1", "0"),
        ] {
            assert_eq!(evaluate(expression), Ok((value.to_owned(), true)), "{expression}");
        }
    }

    #[test]
    fn a_rounded_result_says_so() {
        assert_eq!(evaluate("2/3"), Ok(("0.6666666666666666666666666667".to_owned(), false)));
        assert_eq!(evaluate("1/3*3"), Ok(("1".to_owned(), false)));
    }

    #[test]
    fn bad_expressions_name_their_fault() {
        let nested = format!("{}1{}", "(".repeat(500), ")".repeat(500));
        for (expression, fault) in [
            ("1/0", "zero"),
            ("1 % 0", "zero"),
            ("0^-1", "zero"),
            ("9^9^9", "exponent"),
            ("99^999", "digits"),
            ("1e999999999999", "digits"),
            ("1,200 + 5", "thousands"),
            ("(1 + 2", "parenthesis"),
            ("", "a number"),
            ("price * 2", "price"),
            ("sqrt(-1)", "negative"),
            (nested.as_str(), "nested"),
        ] {
            let error = evaluate(expression).unwrap_err();
            assert!(error.contains(fault), "{expression}: {error}");
        }
    }
}
