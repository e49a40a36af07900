//! Keeps control and direction characters out of JSON and YAML, without changing the values that
//! they parse to.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;

/// True for a character that can control a terminal, reorder the text around it, or hide text.
pub fn is_unprintable(character: char) -> bool {
    let is_direction_control = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}'
    );
    let is_line_separator = matches!(character, '\u{2028}' | '\u{2029}');
    let is_invisible = matches!(
        character,
        '\u{200b}'
            | '\u{2060}'..='\u{2064}'
            | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}'
    );
    let is_invalid_in_yaml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control()
        || is_direction_control
        || is_line_separator
        || is_invisible
        || is_invalid_in_yaml
}

pub fn format_json(data: &impl Serialize) -> anyhow::Result<String> {
    let json = serde_json::to_string_pretty(data)?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        // A raw newline is layout. Every other unprintable character is inside a string.
        if character != '\n' && is_unprintable(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                write!(escaped, "\\u{unit:04x}")?;
            }
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped + "\n")
}

/// Only a double-quoted scalar has escapes, and the serializer chooses each scalar's style.
/// So it is given a placeholder for each string that needs them.
pub fn format_yaml(data: &impl Serialize) -> anyhow::Result<String> {
    let yaml = serde_saphyr::to_string(data)?;
    if !requires_escapes(&yaml) {
        return Ok(yaml);
    }
    let mut value = serde_json::to_value(data)?;
    let json = value.to_string();
    let marker = (0_u64..)
        .map(|index| format!("placeholder{index}x"))
        .find(|marker| !json.contains(marker));
    let marker = marker.expect("the text is finite");
    let mut scalars = Vec::new();
    replace_strings(&mut value, &mut |text| {
        scalars.push(quote_yaml_scalar(text));
        format!("{marker}{}{marker}", scalars.len() - 1)
    });
    let mut escaped = String::new();
    for (index, part) in serde_saphyr::to_string(&value)?.split(&marker).enumerate() {
        let is_placeholder = index % 2 == 1;
        if is_placeholder {
            let scalar_index: usize = part.parse()?;
            escaped.push_str(&scalars[scalar_index]);
        } else {
            escaped.push_str(part);
        }
    }
    Ok(escaped)
}

fn requires_escapes(text: &str) -> bool {
    text.chars()
        .any(|character| character != '\n' && is_unprintable(character))
}

/// Replaces each key and each string in `value` that requires escapes.
fn replace_strings(value: &mut Value, replace: &mut impl FnMut(&str) -> String) {
    match value {
        Value::String(text) if requires_escapes(text) => *text = replace(text),
        Value::Array(items) => {
            for item in items {
                replace_strings(item, replace);
            }
        }
        Value::Object(entries) => {
            for (mut key, mut item) in std::mem::take(entries) {
                replace_strings(&mut item, replace);
                if requires_escapes(&key) {
                    key = replace(&key);
                }
                entries.insert(key, item);
            }
        }
        _ => {}
    }
}

fn quote_yaml_scalar(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            _ if !is_unprintable(character) => quoted.push(character),
            '\0'..='\u{ffff}' => quoted.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => quoted.push_str(&format!("\\U{:08x}", u32::from(character))),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn output_has_no_unprintable_character_and_parses_to_its_input() {
        let fragments = [
            "\u{9b}",
            "\u{202e}",
            "\u{1b}",
            "\u{7f}",
            "\u{85}",
            "\u{61c}",
            "\u{2028}",
            "\u{feff}",
            "\u{e0041}",
            "\0",
            "\r",
            "\t",
            "\n",
            "\"",
            "\\",
            "'",
            " ",
            ": ",
            "#",
            "é",
            "🎮",
            "a",
            "\\u202e",
            "placeholder0x",
        ];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut generate_text = || {
                let length = random.usize(1..6);
                String::from_iter((0..length).map(|_| fragments[random.usize(..fragments.len())]))
            };
            let input = json!({generate_text(): [generate_text(), 1, {"key": generate_text()}]});
            let json = format_json(&input).unwrap();
            let yaml = format_yaml(&input).unwrap();
            assert!(
                !requires_escapes(&json) && !requires_escapes(&yaml),
                "seed {seed}: {json:?} {yaml:?}"
            );
            assert_eq!(
                serde_json::from_str::<Value>(&json).unwrap(),
                input,
                "seed {seed}"
            );
            assert_eq!(
                serde_saphyr::from_str::<Value>(&yaml).unwrap(),
                input,
                "seed {seed}: {yaml:?}"
            );
        }
    }
}
