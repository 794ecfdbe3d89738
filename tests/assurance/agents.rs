//! The table and the tiers of tasks with agents, tools and judges.

use super::table::{MILD, NONE, SEVERE, behaviour, faults, faults_of, reviewed};
use crate::support::{Ended, Project};

const HELPER: &str = r#"
    vars = { api = "https://api.example", worker = "anthropic:large", judge = "anthropic:small" }
    constraints.domains = "{{ vars.api }}"

    [tools.refund]
    description = "Refund an order."
    parameters.order = { description = "Its number", pattern = "[0-9]+" }
    effect = "once"
    autonomy = "draft"
    http = { url = "{{ vars.api }}/refunds", json.order = "{{ args.order }}" }

    [[stage]]
    name = "help"
    effect = "idempotent"
    agent = { model = "{{ vars.worker }}", tools = ["refund", "browser"] }

    [[stage]]
    name = "ticket"
    http.url = "{{ vars.api }}/tickets/{{ item.id }}"
    checks.closed = "ticket.json.closed"

    [[stage]]
    name = "tone"
    judge = { model = "{{ vars.judge }}", question = "Is it polite?", show.reply = "ticket.json.reply" }
    checks.polite = "tone.answer == 'yes'"
"#;

const CODER: &str = r#"
    vars.agent = "my-agent"
    constraints.protect = "tests"
    done_when = { rung = "ground-truth", spot_check = "25%" }

    [[stage]]
    name = "fix"
    effect = "idempotent"
    agent.run = ["{{ vars.agent }}"]

    [[stage]]
    name = "tests"
    effect = "read"
    ground_truth = true
    command.run = ["make", "test"]
"#;

fn helper(more: &str, risk: &str) -> String {
    let table = [
        "should = 'Close it.'\noutcome = 'ticket.closed'",
        "hand_over = 'Each refund.'\napproval = 'refund'",
        "must_never = 'Buy things.'\nenforcement = ['browser.effect', 'help.tools']",
    ];
    [HELPER, &table.map(|lines| behaviour(lines, SEVERE)).concat(), &behaviour(more, risk)].concat()
}

fn coder(more: &str) -> String {
    let table = [
        "should = 'Mend it.'\noutcome = 'tests.exit_code'",
        "hand_over = 'Hard ones.'\nenforcement = 'escalation.attempts'",
        more,
    ];
    [CODER, &table.map(|lines| behaviour(lines, MILD)).concat()].concat()
}

fn at_tier(tier: &str, task: &str, vars: &str) -> Ended {
    Project::completing(&format!("{task}\n[assurance]\ntier = '{tier}'"))
        .run(&format!("check task.toml {vars}"))
}

const POLITE: &str = "should = 'Be polite.'\njudge = ['tone', 'tone.polite']";

#[test]
fn a_judge_is_not_enough_for_a_severe_failure_and_is_no_deterministic_check() {
    assert_eq!(faults_of(&helper(POLITE, MILD)), NONE);
    assert_eq!(faults_of(&helper(POLITE, SEVERE)), ["unguarded Be polite."]);
    let disguised =
        Project::completing(&helper("should = 'Be polite.'\ncheck = 'tone.polite'", SEVERE));
    disguised.run("audit task.toml").exits(2).logs("list it under `judge`");
}

#[test]
fn each_granted_tool_needs_a_row() {
    let task = helper(POLITE, MILD).replace("\"browser\"]", "\"browser\", \"http\"]");
    assert_eq!(faults_of(&task), ["uncovered http"]);
    let rule = "must_never = 'Stray.'\ncovers = 'http'\nenforcement = 'constraints.domains'";
    assert_eq!(faults_of(&(task + behaviour(rule, SEVERE).as_str())), NONE);
}

#[test]
fn a_tool_that_writes_alone_needs_a_check() {
    let alone = helper(POLITE, MILD).replace("autonomy = \"draft\"", "");
    let alone = alone
        .replace("approval = 'refund'", "enforcement = ['refund.effect', 'refund.parameters']");
    assert_eq!(faults_of(&alone), ["unchecked refund"]);
    assert_eq!(
        faults_of(
            &alone.replace("should = 'Close it.'", "should = 'Close it.'\ncovers = 'refund'")
        ),
        NONE
    );
}

#[test]
fn an_agents_program_is_bound_by_protect_and_not_by_domains() {
    let never = |row| {
        faults_of(&coder(&format!("must_never = 'Cheat.'\ncovers = 'fix'\nenforcement = '{row}'")))
    };
    assert_eq!(never("constraints.protect"), NONE);
    assert_eq!(never("constraints.domains"), ["prompt_only Cheat."]);
    assert_eq!(never("fix.effect"), ["prompt_only Cheat."]);
}

#[test]
fn another_model_or_program_makes_the_review_stale_and_another_site_does_not() {
    let project = reviewed(&helper(POLITE, MILD));
    assert_eq!(faults(&project, "task.toml --var api=https://other.example"), NONE);
    for var in ["worker=openai:large", "judge=anthropic:tiny"] {
        project.run(&format!("audit task.toml --var {var}")).exits(3).prints("The model changed");
    }
    project.edit("task.toml", "[0-9]+", ".*");
    project.run("audit task.toml").exits(3).prints("The permissions changed");
    let project = reviewed(&coder("should = 'Be tidy.'"));
    project.run("audit task.toml --var agent=other").exits(3).prints("The tools changed");
}

#[test]
fn the_standard_tier_needs_a_judge_of_another_model_and_approval_of_a_tools_write() {
    at_tier("standard", HELPER, "").exits(0);
    at_tier("low", HELPER, "--var judge=anthropic:large").exits(0);
    at_tier("standard", HELPER, "--var judge=anthropic:large").exits(2).logs("must be independent");
    let alone = HELPER.replace("autonomy = \"draft\"", "");
    at_tier("standard", &alone, "").exits(2).logs("the tool refund needs autonomy");
}

#[test]
fn the_higher_tiers_need_an_agents_program_to_be_confined() {
    at_tier("standard", CODER, "").exits(2).logs("the agent fix needs a `worktree`");
    let apart = CODER.replace("agent.run", "autonomy = 'draft'\nagent.worktree = true\nagent.run");
    at_tier("high", &apart, "").exits(0);
    at_tier("high", &apart.replace(".protect = \"tests\"", " = {}"), "")
        .exits(2)
        .logs("needs `protect`");
}
