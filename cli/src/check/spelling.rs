//! Detects misspelled names by their edit distance from known ones.

const MAX_EDIT_DISTANCE: usize = 2;

/// Returns a suffix for a message, such as `; did you mean "replicas"?`. It is empty if none of
/// `known_names` is similar to `input`.
pub fn format_suggestion<'a>(input: &str, known_names: impl Iterator<Item = &'a str>) -> String {
    let nearest = known_names
        .filter_map(|name| Some((compute_edit_distance(input, name)?, name)))
        .min();
    nearest.map_or_default(|(_, name)| format!("; did you mean {name:?}?"))
}

/// Whether `input` equals `name`, or may be a misspelling of it.
pub fn is_similar(input: &str, name: &str) -> bool {
    compute_edit_distance(input, name).is_some()
}

/// Ignores case. Returns `None` if the distance exceeds [`MAX_EDIT_DISTANCE`].
fn compute_edit_distance(input: &str, name: &str) -> Option<usize> {
    if input.len().abs_diff(name.len()) > MAX_EDIT_DISTANCE {
        return None;
    }
    let distance = strsim::osa_distance(&input.to_lowercase(), &name.to_lowercase());
    if distance > MAX_EDIT_DISTANCE {
        return None;
    }
    Some(distance)
}
