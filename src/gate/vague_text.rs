//! Rejects placeholder and evasive answers. The rules know English, and shell commands.

use super::calls::fits;
use crate::text::{one_line, shorten};

const PLACEHOLDERS: &str = "|n a|na|none|null|nil|no|yes|ok|true|false|tbd|tbc|todo|to do|x|xxx|unknown|\
    pending|later|nobody|no one|someone|somebody|anyone|not *|unreviewed|same as *|see above|as asked|as requested";

/// Lower-case words, without their punctuation.
pub fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'');
    let trimmed = words.map(|word| word.trim_matches('\''));
    trimmed.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// A text on one line, in quotes, cut to `max_chars` characters.
pub fn quoted(text: &str, max_chars: usize) -> String {
    format!("\"{}\"", shorten(&one_line(text), max_chars))
}

/// Whether any of some phrases, separated by `|`, is among the words.
pub fn has(words: &[String], phrases: &str) -> bool {
    position(words, phrases).is_some()
}

pub fn position(words: &[String], phrases: &str) -> Option<usize> {
    (0..words.len()).find(|start| {
        phrases.split('|').any(|phrase| {
            let mut rest = words[*start..].iter();
            phrase.split(' ').all(|wanted| rest.next().is_some_and(|word| fits(wanted, word)))
        })
    })
}

/// The example's own words, left as they were, say nothing either.
fn is_placeholder(text: &str) -> bool {
    let words = words(text);
    words.len() <= 3 && fits(PLACEHOLDERS, &words.join(" "))
        || super::statement::EXAMPLE.contains(&format!(": \"{text}\""))
}

pub fn is_name(text: &str) -> bool {
    !is_placeholder(text)
}

/// More than one word, or as much in a script that has no spaces.
pub fn is_stated(text: &str) -> bool {
    !is_placeholder(text)
        && (words(text).len() > 1 || text.chars().filter(|c| !c.is_ascii()).count() > 3)
}

/// Why a rollback is not concrete. It is if it gives a command, or an action and what to do it to.
pub fn vagueness(rollback: &str) -> Option<&'static str> {
    let said = words(rollback);
    let delegates = "ask|asking|contact|ping|escalate|someone|somebody|whoever|talk to|speak to|reach out|check with";
    let hedges =
        "somehow|figure|maybe|probably|tbd|todo|not needed|not necessary|no need|no rollback|hope*";
    let acts = "revert*|restor*|redeploy*|deploy|re deploy|roll*|reset|delet*|remov*|disabl*|unpublish|switch|set|\
                turn|drop|reinstall|downgrade|promote|run|rename|point|yank|replace|put|check out|checkout";
    let things = "commit*|release|build|deployment|flag|backup|snapshot|migration*|tag|branch|image|pr|pull request";
    let tokens = rollback.split_whitespace();
    let tokens: Vec<&str> = tokens.map(|it| it.trim_matches(|c| "`'\"(),;:".contains(c))).collect();
    let is_specific = |token: &&str| {
        let token = token.trim_end_matches(['.', '!', '?']);
        token.len() > 3 && token.contains(|c: char| c.is_ascii_digit() || "/._".contains(c))
            || fits("v*|#*", token) && token.contains(|c: char| c.is_ascii_digit())
    };
    let programs = "git|hg|svn|kubectl|helm|docker|terraform|npm|pnpm|yarn|cargo|pip|gh|aws|gcloud|az|fly|vercel|\
                    netlify|heroku|wrangler|counterfoil|systemctl|psql|alembic|rails|rm|mv|cp|ln";
    let is_call =
        |pair: &[&str]| fits(programs, pair[0]) && !fits("to|it|and|or|if|is|history", pair[1]);
    let has_command = tokens.iter().any(|token| fits("./*|*.sh", token))
        || tokens.windows(2).any(is_call)
        || fits("make|just", tokens.first().unwrap_or(&"")) && tokens.len() == 2;
    let names_target = has(&said, things) || tokens.iter().any(is_specific);
    if is_placeholder(rollback) {
        Some("says nothing")
    } else if position(&said, delegates).is_some_and(|at| !has_command || at < 3) {
        Some("leaves it to someone else")
    } else if has_command || !has(&said, hedges) && has(&said, acts) && names_target {
        None
    } else {
        Some("does not say what to do, and to what")
    }
}

#[cfg(test)]
mod tests {
    use super::{is_name, is_stated, vagueness};

    #[test]
    fn a_rollback_is_a_command_or_an_action_on_a_named_thing() {
        for concrete in [
            "git revert HEAD",
            "Run `kubectl rollout undo deploy/shop`, then ask support to confirm.",
            "./scripts/rollback.sh",
            "make rollback",
            "Revert the commit and redeploy the previous build.",
            "Delete notes/draft.md.",
            "Set NEW_CHECKOUT to false",
            "Mit git revert HEAD zurücknehmen",
        ] {
            assert_eq!(vagueness(concrete), None, "{concrete}");
        }
        for vague in [
            "",
            " - ",
            "N/A",
            "ask someone",
            "Ask ops to run git revert",
            "If it breaks, contact the team to revert the commit.",
            "revert",
            "revert it if needed",
            "Just undo the changes.",
            "Roll back somehow to an older release",
            "We'll figure it out",
            "use git",
            "The command or steps that take it back",
        ] {
            assert!(vagueness(vague).is_some(), "{vague}");
        }
    }

    #[test]
    fn placeholders_are_neither_names_nor_statements() {
        for empty in ["", "  ", "?", "n/a", "TODO", "nobody", "not reviewed", "Who read the diff"] {
            assert!(!is_name(empty) && !is_stated(empty), "{empty}");
        }
        assert!(is_name("李") && is_stated("tests pass") && is_stated("价格显示正确"));
        assert!(!is_stated("done"));
    }
}
