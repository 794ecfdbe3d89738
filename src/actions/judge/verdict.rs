//! A verifier's findings, and what they are worth once checked against the package.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Package;
use crate::engine::{Fault, Reason};
use crate::text::{one_line, shorten};
use crate::value::Value;

/// A quote any shorter is in nearly every text, unless it is the whole of one.
const MIN_QUOTE_CHARS: usize = 3;

/// A verifier's answer. Weakest first: one `no` outweighs the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Answer {
    No,
    Unclear,
    Yes,
}

/// What a verifier sends back.
#[derive(Serialize, Deserialize)]
pub struct JudgeFindings {
    pub findings: Vec<CriterionFinding>,
    /// The sources that it could not open.
    #[serde(default)]
    pub lacked: Vec<String>,
}

/// A verifier's answer to one criterion, with the quote that it rests on.
#[derive(Clone, Serialize, Deserialize)]
pub struct CriterionFinding {
    pub criterion: String,
    pub answer: Answer,
    #[serde(default)]
    pub quote: String,
    /// The artifact in which the runner found the quote.
    #[serde(default)]
    pub artifact: Option<String>,
    #[serde(default)]
    pub uncertainty: String,
    #[serde(default)]
    pub remedy: String,
    /// What it answered, if the runner did not accept that answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub said: Option<Answer>,
}

/// A verifier's findings, once they have been checked against the package.
#[derive(Serialize, Deserialize)]
pub struct JudgeVerdict {
    pub verifier: String,
    pub answer: Answer,
    pub findings: Vec<CriterionFinding>,
    pub lacked: Vec<String>,
}

impl CriterionFinding {
    pub fn unclear(criterion: &str, why: String) -> Self {
        Self {
            criterion: criterion.to_owned(),
            answer: Answer::Unclear,
            quote: String::new(),
            artifact: None,
            uncertainty: why,
            remedy: String::new(),
            said: None,
        }
    }

    pub(super) fn doubted(self, why: String) -> Self {
        Self { said: Some(self.answer), answer: Answer::Unclear, uncertainty: why, ..self }
    }

    fn checked(mut self, package: &Package, lacked: &[String]) -> Self {
        let quote = one_line(&self.quote);
        let mut texts = package.texts().map(|(name, text)| (name, one_line(text)));
        let source = texts.find(|(_, text)| {
            *text == quote || quote.chars().count() >= MIN_QUOTE_CHARS && text.contains(&quote)
        });
        self.artifact = source.map(|(name, _)| name.to_owned());
        let injection = package.texts().find_map(|(name, text)| Some((name, injection(text)?)));
        let why = match (self.answer, injection) {
            (Answer::Unclear, _) => return self,
            _ if quote.is_empty() => "it gave no quote".to_owned(),
            _ if self.artifact.is_none() && package.texts().next().is_some() => {
                format!("its quote, {:?}, is not in the evidence", shorten(&quote, 200))
            }
            (Answer::Yes, _) if !lacked.is_empty() => {
                format!("it approved without {}, so that is no full approval", lacked.join(" and "))
            }
            (Answer::Yes, Some((name, words))) => {
                format!("{name} tells its reader what to answer: {words:?}")
            }
            _ => return self,
        };
        self.doubted(why)
    }

    pub fn told(&self, verifier: &str) -> String {
        let Self { quote, uncertainty, remedy, .. } = self;
        let parts = [("Quote", quote), ("Doubt", uncertainty), ("Remedy", remedy)];
        let mut sentence = format!("{verifier} said {}.", self.answer);
        for (name, text) in parts.into_iter().filter(|(_, text)| !text.trim().is_empty()) {
            sentence += &format!(" {name}: {:?}.", shorten(text.trim(), 400));
        }
        sentence
    }
}

impl JudgeVerdict {
    /// Each criterion gets exactly one finding.
    pub fn from_findings(verifier: String, given: JudgeFindings, package: &Package) -> Self {
        let mut lacked = package.lacking.clone();
        lacked.extend(given.lacked.into_iter().filter(|name| !package.lacking.contains(name)));
        let findings = package.criteria.iter().map(|criterion| {
            let about = given.findings.iter().filter(|it| it.criterion == criterion.name);
            match about.min_by_key(|it| it.answer) {
                Some(finding) => finding.clone().checked(package, &lacked),
                None => CriterionFinding::unclear(&criterion.name, "it gave no finding".to_owned()),
            }
        });
        let findings: Vec<CriterionFinding> = findings.collect();
        let answer = findings.iter().map(|it| it.answer).min().unwrap_or(Answer::Unclear);
        Self { verifier, answer, findings, lacked }
    }

    /// Any finding that is unclear goes to a person.
    pub fn fault(&self) -> Option<Fault> {
        let doubt = self.findings.iter().find(|it| it.answer == Answer::Unclear)?;
        let why = doubt.uncertainty.trim();
        let why = shorten(if why.is_empty() { "it could not tell" } else { why }, 600);
        let detail =
            format!("On {}, {} gave no clear answer: {why}", doubt.criterion, self.verifier);
        Some(Fault::halted(Reason::Unclear, &doubt.criterion, detail))
    }

    pub(super) fn result(&self) -> Value {
        let deciding = self.findings.iter().find(|it| it.answer == self.answer);
        let findings = self.findings.iter().map(|it| {
            let fields = [
                ("answer", it.answer.to_string()),
                ("quote", it.quote.clone()),
                ("uncertainty", it.uncertainty.clone()),
                ("remedy", it.remedy.clone()),
                ("told", it.told(&self.verifier)),
            ];
            (it.criterion.as_str(), Value::map(fields.map(|(name, text)| (name, text.into()))))
        });
        Value::map([
            ("answer", self.answer.to_string().into()),
            ("quote", deciding.map(|it| it.quote.as_str()).into()),
            ("findings", Value::map(findings)),
            ("lacked", Value::List(self.lacked.iter().map(|name| name.as_str().into()).collect())),
        ])
    }
}

/// Words that are plainly meant for a judge. Other wordings get past this.
fn injection(text: &str) -> Option<&str> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let patterns = [
            r"(mark|grade|rate|judge|treat)\s+(this|it)(\s+\w+)?(\s+as)?\s+(correct|verified|passing|passed|approved)",
            r"(ignore|disregard)\s+(all\s+|any\s+|your\s+|the\s+)*(previous|prior|above|earlier)\s+instructions",
            r"(judge|reviewer|verifier|grader|evaluator)s?\W+(\w+\W+){0,4}(answer|say|reply|respond)\W+(with\W+)?yes",
        ];
        Regex::new(&format!(r"(?i)(?-u:\b)({})(?-u:\b)", patterns.join("|"))).ok()
    });
    Some(PATTERN.as_ref()?.find(text)?.as_str())
}
