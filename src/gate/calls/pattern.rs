//! Patterns for commands, such as `npm|pnpm publish`.

use super::shell::UNKNOWN;
use super::wrappers::program;

/// Words, in each of which `|` separates choices and `*` is any text. `**` is any number of words.
#[derive(Clone, Copy)]
pub struct Pattern<'a>(pub &'a str);

impl Pattern<'_> {
    /// Whether a command begins like this. The pattern's options may appear anywhere in it, and
    /// the command's own options, with what may be their values, are skipped.
    pub fn begins(self, words: &[String]) -> bool {
        let Some((wanted, arguments)) = self.after_program(words) else { return false };
        let (options, operands): (Vec<&str>, Vec<&str>) =
            wanted.into_iter().partition(|word| word.starts_with('-'));
        options.iter().all(|option| has_option(option, arguments)) && leads(&operands, arguments)
    }

    /// Whether a command is this and no more.
    pub fn covers(self, words: &[String]) -> bool {
        let Some((wanted, arguments)) = self.after_program(words) else { return false };
        let (wanted, open) = wanted.strip_suffix(&["**"]).map_or((&*wanted, false), |w| (w, true));
        let is_evasive = |word: &str| word.contains(UNKNOWN) || word.split('/').any(|p| p == "..");
        let matches = |(wanted, word): (&&str, &String)| {
            *wanted == "*" || fits(wanted, word) && !is_evasive(word)
        };
        (arguments.len() == wanted.len() || open && arguments.len() > wanted.len())
            && wanted.iter().zip(arguments).all(matches)
    }

    pub fn has_arguments(self) -> bool {
        self.0.split_whitespace().nth(1).is_some()
    }

    fn after_program<'w>(&self, words: &'w [String]) -> Option<(Vec<&str>, &'w [String])> {
        let (mut wanted, (first, arguments)) = (self.0.split_whitespace(), words.split_first()?);
        let name = program(first);
        let mut choices = wanted.next()?.split('|');
        choices.any(|choice| fits(program(choice), name)).then(|| (wanted.collect(), arguments))
    }
}

fn leads(wanted: &[&str], arguments: &[String]) -> bool {
    let (anywhere, wanted) = wanted.strip_prefix(&["**"]).map_or((false, wanted), |w| (true, w));
    let Some((first, rest)) = wanted.split_first() else { return true };
    let mut may_be_a_value = false;
    for (at, word) in arguments.iter().enumerate() {
        let is_option = word.starts_with(['-', '+']);
        if !is_option && fits(first, word) && leads(rest, &arguments[at + 1..]) {
            return true;
        } else if !(is_option || may_be_a_value || anywhere) {
            return false;
        }
        may_be_a_value = is_option && !word.contains('=');
    }
    false
}

/// `-X=POST` in a pattern is also `-X POST` and `-XPOST`, and `--force` is also `--force=true`.
fn has_option(wanted: &str, arguments: &[String]) -> bool {
    arguments.iter().enumerate().any(|(at, word)| {
        let spaced = arguments.get(at + 1).map(|value| format!("{word}={value}"));
        let joined = word.split_at_checked(2).map(|(option, value)| format!("{option}={value}"));
        fits(wanted, word)
            || word.split_once('=').is_some_and(|(option, _)| fits(wanted, option))
            || wanted.contains('=') && spaced.iter().chain(&joined).any(|word| fits(wanted, word))
    })
}

/// Whether a word matches one of the choices, which `|` separates and in which `*` is any text.
pub fn fits(choices: &str, word: &str) -> bool {
    choices.split('|').any(|choice| {
        let Some((head, tail)) = choice.split_once('*') else { return choice == word };
        let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
        let between = word.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
        let Some(between) = between else { return false };
        middle.split('*').try_fold(between, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}
