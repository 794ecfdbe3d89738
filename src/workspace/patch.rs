//! Reading git's patches.

use std::path::Path;

/// Gives each added line, with its file and its number there. In a merge's combined patch, a line
/// is added if no parent has it.
pub fn added_lines(patch: &str, mut each: impl FnMut(&Path, usize, &str)) {
    let (mut file, mut number, mut parents) = ("", None, 1);
    for line in patch.split('\n') {
        if line.starts_with("diff ") {
            number = None;
        } else if line.starts_with("@@") {
            parents = line.bytes().take_while(|byte| *byte == b'@').count() - 1;
            let start = line.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next());
            number = Some(start.and_then(|start| start.parse().ok()).unwrap_or(1));
        } else if let (Some((marks, text)), Some(number)) =
            (line.split_at_checked(parents), &mut number)
        {
            if marks.bytes().all(|mark| mark == b'+') {
                each(Path::new(file), *number, text);
            }
            if !marks.contains(['-', '\\']) {
                *number += 1;
            }
        } else if let Some(name) = line.strip_prefix("+++ ") {
            let name = name.trim_matches(['"', '\t']);
            file = name.strip_prefix("b/").unwrap_or(name);
        }
    }
}
