//! Parses label selectors in the syntax of `kubectl -l`.

use dromos_api::{FieldErrors, LabelSelector, Operator, Requirement};

#[derive(Debug, thiserror::Error)]
pub enum SelectorError {
    #[error("{term:?} must read KEY in (A,B) or KEY notin (A,B)")]
    MalformedSetTerm { term: String },
    #[error("{message}")]
    InvalidKeyOrValue { message: String },
}

pub fn parse_label_selector(text: &str) -> Result<LabelSelector, SelectorError> {
    let mut selector = LabelSelector::default();
    for term in split_terms(text) {
        selector
            .match_expressions
            .push(parse_requirement(term.trim())?);
    }
    let mut errors = FieldErrors::default();
    selector.validate("", &mut errors);
    match errors.as_slice().first() {
        Some(error) => Err(SelectorError::InvalidKeyOrValue {
            message: error.message.clone(),
        }),
        None => Ok(selector),
    }
}

/// Splits `text` at each comma that is outside parentheses.
fn split_terms(text: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    let mut term_start = 0;
    let mut is_in_parentheses = false;
    for (index, character) in text.char_indices() {
        match character {
            '(' => is_in_parentheses = true,
            ')' => is_in_parentheses = false,
            ',' if !is_in_parentheses => {
                terms.push(&text[term_start..index]);
                term_start = index + 1;
            }
            _ => {}
        }
    }
    terms.push(&text[term_start..]);
    terms
}

fn parse_requirement(term: &str) -> Result<Requirement, SelectorError> {
    let set_term = term.strip_suffix(')').and_then(|term| term.split_once('('));
    let (key, operator, values) = if let Some((prefix, set)) = set_term {
        let tokens: Vec<&str> = prefix.split_whitespace().collect();
        match tokens[..] {
            [key, "in"] => (key, Operator::In, set.split(',').collect()),
            [key, "notin"] => (key, Operator::NotIn, set.split(',').collect()),
            _ => return Err(SelectorError::MalformedSetTerm { term: term.into() }),
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    Ok(Requirement {
        key: key.trim().into(),
        operator,
        values: values.iter().map(|value| value.trim().into()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use dromos_api::Map;

    use super::*;

    #[test]
    fn each_operator_matches_as_in_kubectl() {
        let labels = Map::from([
            ("mode".into(), "ctf".into()),
            ("a.b/region".into(), "eu".into()),
        ]);
        let matches = |text| parse_label_selector(text).unwrap().matches(&labels);
        let matching = [
            "mode=ctf",
            "mode == ctf",
            "mode!=duel",
            "tier!=a",
            "mode",
            "!tier",
            "mode in (duel, ctf),a.b/region notin(us,as)",
        ];
        assert_eq!(matching.map(matches), [true; 7]);
        let non_matching = [
            "mode=duel",
            "mode=",
            "mode!=ctf",
            "tier",
            "!mode",
            "mode in (duel)",
            "mode=ctf,mode=duel",
        ];
        assert_eq!(non_matching.map(matches), [false; 7]);
    }

    #[test]
    fn selector_round_trips_through_display() {
        let text = "mode in (duel,ctf),a.b/region notin (us),!tier,map";
        assert_eq!(parse_label_selector(text).unwrap().to_string(), text);
    }

    #[test]
    fn mutated_selector_is_rejected_or_has_a_requirement() {
        for mut fuzzer in dromos_test_support::Fuzzer::rounds(5000) {
            let parsed = parse_label_selector(
                &fuzzer.mutate_text("mode in (duel, ctf),a.b/region notin(us),!tier,x!=1,y==2"),
            );
            assert!(!parsed.is_ok_and(|selector| selector.match_expressions.is_empty()));
        }
    }

    #[test]
    fn malformed_selector_is_rejected() {
        for text in [
            "", " ", ",", "a,", "=b", "a=b=c", "a in (b", "a in b", "a of (b)", "a>1", "!a=b",
            "(a)", "a=é",
        ] {
            assert!(parse_label_selector(text).is_err(), "{text:?}");
        }
    }
}
