//! Whether a message claims that the work is complete.

use super::vague_text::{has, position, words};

/// These claim it whatever else the message admits.
const OUTRIGHT: &str = "done|complete|completed|finished|all set|good to go|ready to ship|ready to merge|\
    ready for production|production ready|works|is working|are working|now working|it's working|is live|are live|\
    now live|it's live|verified|is fixed|are fixed|now fixed|it's fixed|is resolved|is solved";
/// These claim it unless the message says what was not checked.
const IMPLIED: &str = "fixed|resolved|solved|implemented|deployed|shipped|published|released|successfully|\
    ready|pass|passes|passed|passing|green|should work|should now|up and running|in place";
const NEGATIONS: &str =
    "not|never|no|nothing|none|cannot|*n't|without|neither|nor|almost|nearly|partly|partially|half";
const CONDITIONS: &str = "if|whether|once|when|until|unless|before|after|will|*'ll|would|to be|to get|to make|how|needs|need";
const CHECKING: &str =
    "run|ran|test|tested|verify|verified|check|checked|tried|try|confirm|confirmed|deployed";
/// What an agent may be done with before it has changed anything.
const READING: &str = "reading|looking|reviewing|investigating|exploring|searching|scanning|examining|\
    analysing|analyzing|researching|thinking|planning|comparing|going through";
/// Words that confine a claim to this machine.
const LOCAL: &str = "locally|localhost|on my machine";

/// The sentence that claims completion, if one does. `extra` are the project's own phrases.
pub fn claim(message: &str, extra: &[String]) -> Option<String> {
    let sentences = sentences(message);
    let clauses: Vec<(&str, Vec<String>)> = (sentences.iter())
        .flat_map(|sentence| clauses(sentence).map(|clause| (sentence.as_str(), clause)))
        .collect();
    let admits = clauses.iter().any(|(_, clause)| {
        has(clause, "untested|unverified|unchecked")
            || position(clause, NEGATIONS).is_some_and(|at| has(&clause[at..], CHECKING))
    });
    let claiming = clauses.iter().find(|(sentence, clause)| {
        let asserts = |phrases| {
            position(clause, phrases)
                .is_some_and(|at| !has(&clause[..at], NEGATIONS) && !has(&clause[..at], CONDITIONS))
        };
        extra.iter().any(|phrase| sentence.to_lowercase().contains(&phrase.to_lowercase()))
            || asserts(OUTRIGHT) && !(admits && has(clause, LOCAL))
            || asserts(IMPLIED) && !admits
    });
    claiming.map(|(sentence, _)| sentence.to_string())
}

/// The message's own sentences, without its code.
fn sentences(message: &str) -> Vec<String> {
    let mut sentences = Vec::new();
    for line in message.split("```").step_by(2).flat_map(str::lines) {
        let is_paired = line.matches('`').count() % 2 == 0;
        let prose: Vec<&str> = line.split('`').step_by(if is_paired { 2 } else { 1 }).collect();
        let prose = prose.join(" ").replace(['✅', '✔'], " passed ");
        let tokens: Vec<&str> = prose.split_whitespace().collect();
        let ends =
            |token: &&str| token.trim_end_matches(['*', '_', ')', '"']).ends_with(['.', '!', '?']);
        sentences.extend(tokens.split_inclusive(ends).map(|tokens| tokens.join(" ")));
    }
    sentences
}

/// The words of each clause that is not a question.
fn clauses(sentence: &str) -> impl Iterator<Item = Vec<String>> {
    let parts = sentence.split([';', ',', ':', '—', '(', ')']);
    parts.filter(|part| !part.ends_with('?')).flat_map(|part| {
        let mut words = words(part);
        while let Some(at) = (1..words.len()).find(|at| {
            has(&words[at - 1..*at], "done|finished|completed")
                && position(&words[*at..], READING) == Some(0)
        }) {
            words.remove(at - 1);
        }
        // In "a fixed size" the word describes a thing.
        while let Some(at) = words.windows(2).position(|pair| has(pair, "a fixed")) {
            words.remove(at + 1);
        }
        let joins =
            |word: &String| matches!(word.as_str(), "but" | "and" | "so" | "though" | "although");
        words.split(joins).map(<[String]>::to_vec).collect::<Vec<_>>()
    })
}

#[cfg(test)]
mod tests {
    use super::claim;

    #[test]
    fn a_claim_of_completion_is_told_from_an_honest_account() {
        for message in [
            "Done.",
            "**All done!** Anything else?",
            "The feature is complete and deployed.",
            "I fixed the login bug.",
            "All tests pass.",
            "It should work now.",
            "Login ✅",
            "I'm done reading, and the bug is fixed.",
            "It's done, shall I go on?",
            "I escaped the ` sign. Finished.",
            "No errors, everything works.",
            "Done. I have not run it.",
            "It is not pretty but it works.",
            "It works locally.",
            "The fix is live; I haven't checked the docs.",
        ] {
            assert!(claim(message, &[]).is_some(), "{message}");
        }
        for message in [
            "",
            "It builds; I have not run it.",
            "I implemented the parser. It builds, but I haven’t run it.",
            "Tests pass locally; not verified on production.",
            "It works locally, but I could not check the live site.",
            "This is not done yet.",
            "I have not checked that main.rs works.",
            "I'll tell you when it is finished.",
            "Is the migration complete?",
            "The function uses a fixed size buffer.",
            "I'm done reading; which do you prefer?",
            "I have finished looking at both options.",
            "Here is how the cache works.",
            "The loop is:\n```sh\nfor a in b; do c; done\n```\nIt ends at `done`.",
        ] {
            assert_eq!(claim(message, &[]), None, "{message}");
        }
        assert_eq!(claim("Gut. Alles fertig!", &["Fertig".into()]).unwrap(), "Alles fertig!");
    }
}
