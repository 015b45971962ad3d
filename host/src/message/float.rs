//! Formats the floats that a GPU left as tokens in text that it formatted otherwise.

use ironwarp_abi::{FLOAT_MARK, FloatToken, Head, Scalar};
use std::fmt;

const DIGITS_PER_WORD: usize = 16;

pub(super) fn expand_tokens(text: &str) -> String {
    let mut parts = text.split(FLOAT_MARK);
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let token = part.split_at_checked(FloatToken::WORDS * DIGITS_PER_WORD);
        match token.and_then(|(digits, rest)| Some((render(parse(digits)?)?, rest))) {
            Some((float, rest)) => expanded.extend([&float, rest]),
            None => expanded.extend([FLOAT_MARK, part]),
        }
    }
    expanded
}

fn parse(digits: &str) -> Option<FloatToken> {
    let mut words = [0; FloatToken::WORDS];
    for (at, word) in words.iter_mut().enumerate() {
        *word =
            u64::from_str_radix(digits.get(at * DIGITS_PER_WORD..)?.get(..DIGITS_PER_WORD)?, 16)
                .ok()?;
    }
    Some(FloatToken::from_words(words))
}

fn render(token: FloatToken) -> Option<String> {
    let Head { style, detail, .. } = Head::from_bits(token.head as u32)?;
    let ty = Scalar::from_number(detail as u8)?;
    let value = fmt::from_fn(|f| super::scalar(ty, token.bits.into(), style, f));
    let number = match (u16::try_from(token.precision).map(usize::from), token.plus != 0) {
        (Ok(digits), true) => format!("{value:+.digits$}"),
        (Ok(digits), false) => format!("{value:.digits$}"),
        (Err(_), true) => format!("{value:+}"),
        (Err(_), false) => format!("{value}"),
    };
    let padding = usize::from(token.width as u16).saturating_sub(number.len());
    let fill = |count| Some(char::from_u32(token.fill as u32)?.to_string().repeat(count));
    Some(match char::from_u32(token.align as u32)? {
        '<' => number + &fill(padding)?,
        '^' => fill(padding / 2)? + &number + &fill(padding.div_ceil(2))?,
        '>' => fill(padding)? + &number,
        _ => {
            let (sign, digits) = number.split_at(number.starts_with(['+', '-']).into());
            [sign, &"0".repeat(padding), digits].concat()
        }
    })
}
