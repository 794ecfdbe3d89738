//! Reading git's patches.

use std::path::Path;

/// Gives each added line, with its file and its number there.
pub fn added_lines(patch: &str, mut each: impl FnMut(&Path, usize, &str)) {
    let (mut file, mut number) = ("", None);
    for line in patch.split('\n') {
        if line.starts_with("diff ") {
            number = None;
        } else if line.starts_with("@@") {
            let start = line.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next());
            number = Some(start.and_then(|start| start.parse().ok()).unwrap_or(1));
        } else if let (Some(text), Some(number)) = (line.strip_prefix('+'), &mut number) {
            each(Path::new(file), *number, text);
            *number += 1;
        } else if let Some(name) = line.strip_prefix("+++ ") {
            let name = name.trim_matches(['"', '\t']);
            file = name.strip_prefix("b/").unwrap_or(name);
        }
    }
}
