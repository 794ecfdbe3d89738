//! What a seed fixes before anything runs: the task, and how often things go wrong.

use fastrand::Rng;

use crate::store::RunId;
use crate::task::{Effect, Task};

pub const TIMEOUT_MS: u64 = 1000;
pub const RESEND_AFTER_MS: u64 = 2500;
pub const SETTLE_MS: u64 = 300;
pub const DEADLINE: &str = "friday";

const JOB: &str = r#"
    [[stage]]
    name = "job"
    effect = "read"
    custom = { name = "job", with.id = "{{ item.id }}" }
    until = "job.done"
    every = "200ms"
    within = "365d""#;
const FINALLY: &str = r#"
    [[finally]]
    name = "load"
    effect = "idempotent"
    custom = { name = "load", with = { id = "0", total = "{{ sum(items.map(it, it.price)) }}" } }"#;

/// How late a write can land, and what the task says of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lateness {
    /// The task has `resend_after`, and the service keeps to it.
    Bounded,
    /// A write can land at any time, and the task has no `resend_after`.
    Unbounded,
    /// A write can land at any time, though the task has `resend_after`. No seed draws this.
    Understated,
}

/// What a person changes in the task before one of its runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    Nothing,
    Comment,
    /// The request itself.
    Request,
    /// A variable that the request reads.
    Variable,
    /// The value of `once_per`, if the task has that.
    Period,
}

/// The task, the runs and the rate of faults that one seed draws.
#[derive(Clone, Debug)]
pub struct Plan {
    pub effect: Effect,
    /// Without one, a later stage reads the record and checks it.
    pub reads_back: bool,
    /// Each run is to add one to the count. Otherwise the count is to reach one, by whichever run.
    pub adds: bool,
    pub draft: bool,
    pub items: usize,
    /// An item whose price is "N/A", so that a check of it has no answer.
    pub unclear: Option<usize>,
    pub runs: usize,
    pub lateness: Lateness,
    pub once_per: bool,
    /// By run.
    pub edits: [Edit; 3],
    pub concurrency: usize,
    pub attempts: u32,
    /// Only faults that the runner must recover from without a person.
    pub benign: bool,
    /// The chance that a call to the service goes wrong.
    pub fault_rate: f64,
    /// Whether a stage waits for a job before the write.
    pub polls: bool,
    /// Whether `[[finally]]` loads the total of the prices.
    pub totals: bool,
    /// Whether a run goes on from the one before it, with `--from`.
    pub continues: bool,
}

impl Plan {
    pub fn draw(rng: &mut Rng) -> Self {
        let effect = match rng.u8(..4) {
            0 => Effect::Once,
            1 => Effect::Idempotent,
            _ => Effect::CheckFirst,
        };
        let (items, benign) = (rng.usize(2..=3), rng.u8(..3) == 0);
        let reads_back = effect == Effect::CheckFirst || rng.bool();
        let is_bounded = reads_back && effect != Effect::Once && (benign || rng.bool());
        // A service knows a repeat of an idempotent write only if the request is the same.
        let kinds = if effect == Effect::Idempotent { 2 } else { 5 };
        let edits = [Edit::Nothing, Edit::Comment, Edit::Request, Edit::Variable, Edit::Period];
        let plan = Self {
            effect,
            reads_back,
            lateness: if is_bounded { Lateness::Bounded } else { Lateness::Unbounded },
            once_per: effect == Effect::Once && !reads_back && rng.bool(),
            edits: [Edit::Nothing, edits[rng.usize(..kinds)], edits[rng.usize(..kinds)]],
            adds: effect == Effect::CheckFirst && rng.u8(..3) == 0,
            draft: rng.u8(..6) == 0,
            items,
            unclear: (rng.u8(..6) == 0).then(|| rng.usize(..items)),
            runs: [1, 1, 1, 2, 2, 3][rng.usize(..6)],
            concurrency: rng.usize(1..=3),
            attempts: if benign { 3 } else { rng.u32(1..=3) },
            benign,
            fault_rate: [0.15, 0.35, 0.6][rng.usize(..3)],
            polls: false,
            totals: false,
            continues: false,
        };
        // A generator of their own leaves the rest of each seed's scenario as it is.
        let mut rng = Rng::with_seed(!rng.get_seed());
        let continues = !plan.each_run_writes() && rng.bool();
        Self { polls: rng.u8(..4) == 0, totals: rng.u8(..4) == 0, continues, ..plan }
    }

    /// Whether every run may make the write, and not just one of them.
    pub fn each_run_writes(&self) -> bool {
        self.adds || self.effect == Effect::Idempotent && !self.reads_back
    }

    /// What a run's requests carry, beside the item and the period.
    pub fn note(&self, run: usize) -> String {
        format!("{}-{}", self.edited(run, Edit::Request), self.edited(run, Edit::Variable))
    }

    pub fn period(&self, run: usize) -> usize {
        if self.once_per { self.edited(run, Edit::Period) } else { 0 }
    }

    /// How often this edit has been made by the time of a run.
    fn edited(&self, run: usize, edit: Edit) -> usize {
        self.edits[..=run].iter().filter(|made| **made == edit).count()
    }

    pub fn task(&self, run: usize) -> Task {
        let Self { concurrency, attempts, .. } = self;
        let items: Vec<_> = (0..self.items).map(|item| format!("{{ id = '{item}' }}")).collect();
        let effect = match self.effect {
            Effect::Once => "once",
            Effect::Idempotent => "idempotent",
            _ => "check-first",
        };
        let text = format!(
            r#"
            # Revision {comments}
            name = "count"
            vars = {{ note = "{variables}", period = "{period}" }}
            goal = "Count each record once, and keep its deadline."
            inputs = {{ key = "id", items = [{items}] }}
            constraints = {{ concurrency = {concurrency}, timeout = "{TIMEOUT_MS}ms" }}
            escalation = {{ attempts = {attempts}, backoff = "100ms" }}
            done_when.output.price = "quote.price"

            [[stage]]
            name = "quote"
            effect = "read"
            custom = {quote}
            checks.plausible = "quote.price > 0"
            {job}

            [[stage]]
            name = "increment"
            effect = "{effect}"
            autonomy = "{autonomy}"
            custom.name = "increment"
            custom.with = {{ id = "{{{{ item.id }}}}", note = "{requests}-{{{{ vars.note }}}}" }}
            {once_per}
            {proof}
            {finally}
            "#,
            items = items.join(", "),
            autonomy = if self.draft { "draft" } else { "execute" },
            quote = call("quote"),
            comments = self.edited(run, Edit::Comment),
            requests = self.edited(run, Edit::Request),
            variables = self.edited(run, Edit::Variable),
            period = self.period(run),
            once_per = if self.once_per { "once_per = 'vars.period'" } else { "" },
            proof = self.proof(),
            job = if self.polls { JOB } else { "" },
            finally = if self.totals { FINALLY } else { "" },
        );
        Task::parse(&text, &[]).unwrap_or_else(|error| panic!("{error:?}\n{text}"))
    }

    /// No check here notices a count that is too high. That is left to the audit.
    fn proof(&self) -> String {
        let read = call("read");
        if self.reads_back {
            format!(
                r#"read_back.custom = {read}
                applied = "after.count > {floor}"
                unchanged = ["deadline"]
                settle = "{SETTLE_MS}ms"
                {resend_after}"#,
                resend_after = match self.lateness {
                    Lateness::Unbounded => String::new(),
                    _ => format!("resend_after = '{RESEND_AFTER_MS}ms'"),
                },
                floor = if self.adds { "before.count" } else { "0" },
            )
        } else {
            format!(
                r#"[[stage]]
                name = "confirm"
                effect = "read"
                custom = {read}
                checks.counted = "confirm.count > 0"
                checks.kept = "confirm.deadline == '{DEADLINE}'""#
            )
        }
    }
}

fn call(action: &str) -> String {
    format!("{{ name = '{action}', with.id = '{{{{ item.id }}}}' }}")
}

pub fn price_of(item: usize) -> i64 {
    100 + item as i64
}

pub fn run_id(run: usize) -> RunId {
    format!("run-{run}").parse().unwrap()
}
