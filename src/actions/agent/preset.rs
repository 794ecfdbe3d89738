//! How `claude -p` and `codex exec` are started, and how their reports are read.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::claim::Printed;
use super::{Claim, ClaimKind, Launch};
use crate::llm::names_a_spend_limit;
use crate::process::is_root;
use crate::task::Preset;

/// What a program reported of one session.
#[derive(Default)]
pub struct SessionReport {
    /// `None` if it printed no report.
    pub claim: Option<Claim>,
    /// Its last message.
    pub text: String,
    pub turns: Option<u64>,
    /// A preset gives these two for the whole session, with the part before a resume.
    pub tokens: u64,
    pub dollars: Option<Decimal>,
    pub interruption: Option<Interruption>,
}

/// Why a session ended that can go on later.
pub enum Interruption {
    /// No session can work until somebody fixes the account.
    Account(String),
    Limit,
}

pub(super) fn arguments(preset: Preset, launch: &Launch) -> Vec<String> {
    let Launch { program, session, left, .. } = launch;
    let assignment = launch.confinement.assignment;
    let mut words: Vec<String> = match preset {
        Preset::Claude => ["-p", "--output-format", "json"].map(String::from).into(),
        Preset::Codex => ["exec", "--json", "--skip-git-repo-check"].map(String::from).into(),
    };
    let mut option = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]));
    };
    option("--model", program.uses.clone());
    // With nobody to ask, either would otherwise refuse every edit.
    let (name, value, others) = edit_permission(preset, launch.confinement.sandbox.is_some());
    let mut given =
        assignment.run.iter().chain(&assignment.args).filter_map(|it| it.split('=').next());
    let is_chosen = given.any(|word| word == name || others.contains(&word.trim()));
    option(name, (launch.edits && !is_chosen).then(|| value.to_owned()));
    if preset == Preset::Claude {
        for command in launch.test_command.iter().flat_map(|line| commands_in(line)) {
            option("--allowedTools", Some(format!("Bash({command})")));
            option("--allowedTools", Some(format!("Bash({command} *)")));
        }
        option(if session.resumed { "--resume" } else { "--session-id" }, session.id.clone());
        option("--max-turns", left.turns.map(|turns| turns.to_string()));
        option("--max-budget-usd", left.usd.map(|dollars| dollars.to_string()));
    }
    words.extend_from_slice(&assignment.args);
    if preset == Preset::Codex {
        if session.resumed
            && let Some(id) = &session.id
        {
            words.extend(["resume".to_owned(), id.clone()]);
        }
        words.push("-".to_owned());
    }
    words
}

/// Claude Code wants a rule for each command of a list or a pipe.
fn commands_in(line: &str) -> impl Iterator<Item = &str> {
    let commands = line.split("&&").flat_map(|part| part.split([';', '|', '\n']));
    commands.map(|command| command.trim().trim_matches(['(', ')'])).filter(|it| !it.is_empty())
}

/// The option and value that let it edit files, and the other ways to settle that.
fn edit_permission(
    preset: Preset,
    in_sandbox: bool,
) -> (&'static str, &'static str, &'static [&'static str]) {
    const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";
    const CODEX_OTHERS: &[&str] = &["-s", "sandbox_mode", "--approve-for-me", "--yolo", BYPASS];
    match preset {
        Preset::Claude => ("--permission-mode", "acceptEdits", &["--dangerously-skip-permissions"]),
        // For root, its own sandbox cannot start inside ours, which then confines it alone.
        Preset::Codex if in_sandbox && is_root() => {
            ("--sandbox", "danger-full-access", CODEX_OTHERS)
        }
        Preset::Codex => ("--sandbox", "workspace-write", CODEX_OTHERS),
    }
}

impl SessionReport {
    pub fn read(preset: Option<Preset>, stdout: &str) -> Self {
        match preset {
            Some(Preset::Claude) => claude(stdout).unwrap_or_default(),
            Some(Preset::Codex) => codex(stdout),
            None => {
                let printed = Printed::within(stdout);
                Self {
                    turns: printed.as_ref().and_then(|it| it.turns.as_u64()),
                    tokens: printed.as_ref().and_then(|it| it.tokens.as_u64()).unwrap_or(0),
                    dollars: printed.and_then(|it| dollars(&it.cost_usd)),
                    ..Self::from_text(stdout.to_owned())
                }
            }
        }
    }

    /// Whether it ended before it had done anything.
    pub fn is_stillborn(&self) -> bool {
        self.tokens == 0 && self.claim.as_ref().is_none_or(|claim| claim.claim == ClaimKind::Failed)
    }

    fn from_text(text: String) -> Self {
        Self { claim: Some(Claim::in_text(&text)), text, ..Self::default() }
    }

    /// A preset ends with no message when a hook has kept it from stopping.
    fn from_message(text: String) -> Self {
        match text.trim() {
            "" => Self::failed("it ended with no message", false),
            _ => Self::from_text(text),
        }
    }

    fn failed(why: &str, is_refused: bool) -> Self {
        let stuck = is_refused || names_a_spend_limit(why);
        let interruption = stuck.then(|| Interruption::Account(why.to_owned()));
        Self { claim: Some(Claim::new(ClaimKind::Failed, why)), interruption, ..Self::default() }
    }
}

fn dollars(json: &Json) -> Option<Decimal> {
    let text = json.as_str().map_or_else(|| json.to_string(), String::from);
    text.parse().or_else(|_| Decimal::from_scientific(&text)).ok().filter(Decimal::is_sign_positive)
}

#[derive(Deserialize)]
struct ClaudeResult {
    subtype: String,
    is_error: bool,
    result: Option<String>,
    errors: Option<Vec<String>>,
    api_error_status: Option<u16>,
    structured_output: Option<Box<RawValue>>,
    num_turns: Option<u64>,
    #[serde(default)]
    total_cost_usd: Json,
    #[serde(default)]
    permission_denials: Vec<Denial>,
    #[serde(default)]
    usage: Json,
    #[serde(default, rename = "modelUsage")]
    model_usage: serde_json::Map<String, Json>,
}

#[derive(Deserialize)]
struct Denial {
    tool_name: String,
}

fn claude(stdout: &str) -> Option<SessionReport> {
    // With --verbose it prints a list of every message.
    let listed: Vec<&RawValue> = serde_json::from_str(stdout).unwrap_or_default();
    let listed = listed.iter().rev().map(|it| it.get());
    let mut texts = [stdout].into_iter().chain(listed).chain(stdout.lines().rev());
    let report: ClaudeResult = texts.find_map(|text| serde_json::from_str(text).ok())?;
    let text = report.result.unwrap_or_default();
    let mut session = match report.subtype.as_str() {
        "success" if !report.is_error && report.structured_output.is_some() => {
            SessionReport::from_text(text)
        }
        "success" if !report.is_error => SessionReport::from_message(text),
        "success" => {
            // It has waited out any short rate limit itself, so a 429 is one that lasts.
            let refused =
                matches!(report.api_error_status, Some(401..=404 | 429)) || text.contains("/login");
            SessionReport::failed(&text, refused)
        }
        subtype => {
            let errors = report.errors.unwrap_or_default().join("; ");
            SessionReport::failed(&format!("{subtype} {errors}"), false)
        }
    };
    if matches!(report.subtype.as_str(), "error_max_turns" | "error_max_budget_usd") {
        session.interruption = Some(Interruption::Limit);
    }
    if let Some(claim) = &mut session.claim {
        if claim.claim == ClaimKind::Done
            && let Some(output) = report.structured_output
        {
            match Printed::within(output.get()) {
                Some(_) => *claim = Claim::in_text(output.get()),
                None => claim.output = Some(output),
            }
        }
        for Denial { tool_name } in &report.permission_denials {
            claim.limits.push(format!("It was denied the tool {tool_name}."));
        }
    }
    // Only `modelUsage` counts subagents.
    let tokens = match report.model_usage.is_empty() {
        true => tokens(&report.usage),
        false => report.model_usage.values().map(model_tokens).fold(0, u64::saturating_add),
    };
    let dollars = dollars(&report.total_cost_usd);
    Some(SessionReport { turns: report.num_turns, tokens, dollars, ..session })
}

fn tokens(usage: &Json) -> u64 {
    let counts =
        usage.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_tokens"));
    counts.filter_map(|(_, count)| count.as_u64()).fold(0, u64::saturating_add)
}

fn model_tokens(usage: &Json) -> u64 {
    let kinds = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
    kinds.iter().filter_map(|kind| usage[kind].as_u64()).fold(0, u64::saturating_add)
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum CodexEvent {
    #[serde(rename = "thread.started")]
    Started { thread_id: String },
    #[serde(rename = "item.completed")]
    Item { item: CodexItem },
    #[serde(rename = "turn.completed")]
    Completed {
        #[serde(default)]
        usage: CodexUsage,
    },
    #[serde(rename = "turn.failed")]
    Failed { error: CodexError },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CodexItem {
    AgentMessage { text: String },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexUsage {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Deserialize)]
struct CodexError {
    message: String,
}

/// How codex words the errors that no other item would be spared.
const CODEX_REFUSALS: [&str; 6] = [
    "Quota exceeded",
    "last status: 429",
    "Missing environment variable",
    "401 Unauthorized",
    "403 Forbidden",
    "404 Not Found",
];

fn codex_events(stdout: &str) -> impl Iterator<Item = CodexEvent> {
    stdout.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// The ID that codex gives its session as it begins.
pub(super) fn codex_session(stdout: &str) -> Option<String> {
    let id = codex_events(stdout).find_map(|event| match event {
        CodexEvent::Started { thread_id } => Some(thread_id),
        _ => None,
    });
    id.filter(|id| !id.starts_with('-'))
}

fn codex(stdout: &str) -> SessionReport {
    let mut session = SessionReport::default();
    let (mut last_message, mut tokens) = (String::new(), 0u64);
    for event in codex_events(stdout) {
        match event {
            CodexEvent::Started { .. } => {}
            CodexEvent::Item { item: CodexItem::AgentMessage { text } } => last_message = text,
            CodexEvent::Completed { usage } => {
                tokens = usage.input_tokens.saturating_add(usage.output_tokens);
                session = SessionReport::from_message(last_message.clone());
            }
            CodexEvent::Failed { error } => {
                let refused = CODEX_REFUSALS.iter().any(|words| error.message.contains(words));
                session = SessionReport::failed(&error.message, refused);
            }
        }
    }
    SessionReport { tokens, ..session }
}
