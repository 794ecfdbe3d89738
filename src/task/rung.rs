//! How much a check proves, which follows from where its evidence came from.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{ActionSpec, Check, DoneWhen, Stage};
use crate::expr::{ContextVar, EvalError, Expr, Reads, Scope, Sources, StageId, StageSet, Support};
use crate::value::Value;

/// The strength of a finding, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rung {
    /// It says nothing of the latest write: it read only the inputs, or older evidence.
    None,
    SelfReport,
    Model,
    Assertion,
    GroundTruth,
}

impl Rung {
    pub(super) const NAMES: [(&str, Self); 4] = [
        ("self-report", Self::SelfReport),
        ("model", Self::Model),
        ("assertion", Self::Assertion),
        ("ground-truth", Self::GroundTruth),
    ];
}

/// Works out the rungs of checks at one point in an item's work.
pub struct Ladder<'a> {
    pub stages: &'a [Stage],
    /// For each stage so far, the requests and commands that its result comes from.
    pub origins: Vec<&'a StageSet>,
    pub last_write: Option<StageId>,
    /// The last `llm` stage since then. A check must read its answer, or later evidence, to count.
    pub last_answer: Option<StageId>,
}

impl Ladder<'_> {
    /// The requests and commands behind some stages' results.
    pub fn origins_of(&self, sources: &StageSet) -> StageSet {
        let origins = sources.iter().filter_map(|source| self.origins.get(*source));
        origins.flat_map(|origins| origins.iter().copied()).collect()
    }

    /// Tests a check, and adds every stage that it reads to `read`. One that holds has the rung of
    /// the evidence that made it true, and any other that of the strongest result that it read.
    pub fn test(
        &self,
        check: &Expr,
        scope: &Scope,
        read: &mut StageSet,
    ) -> (Result<bool, EvalError>, Rung) {
        let sources = self.sources(&check.reads().stages, scope, self.row_rung());
        let answer = check.weigh(scope, &sources, read);
        let strongest = self.strongest(read);
        match answer {
            Ok((true, _)) if self.last_answer.is_some() => {
                let rungs = check.conjuncts().filter_map(|it| self.of_answer(&it, scope, &sources));
                (Ok(true), rungs.max().unwrap_or(Rung::None))
            }
            Ok((true, None)) if self.rests_on_an_action(read) => {
                // No result helped. Unless the row did, it holds only because a result is empty.
                let sources = self.sources(&check.reads().stages, scope, Some(self.input_rung()));
                let by_row = check.weigh(scope, &sources, &mut StageSet::new()).ok();
                (Ok(true), by_row.and_then(|(_, rung)| rung).unwrap_or(Rung::None).min(strongest))
            }
            Ok((true, rung)) => (Ok(true), rung.unwrap_or(self.input_rung()).min(strongest)),
            other => (other.map(|(truth, _)| truth), strongest),
        }
    }

    /// What a part of a check proves of a model's answer. If it joins tests in another way than by
    /// `&&`, and some are of other things, only its weakest test counts.
    fn of_answer(&self, part: &Expr, scope: &Scope, sources: &Sources<Rung>) -> Option<Rung> {
        let mut read = StageSet::new();
        let support = part.trace(scope, sources, &mut read).ok()?.support;
        let stages = (0..self.origins.len()).map(|id| self.bears_on_answer(&[id].into()));
        let stages = stages.map(|bears| Support::at(Some(bears))).collect();
        let relevance = Sources { stages, read_back: None, input: Some(false) };
        let relevant = part.trace(scope, &relevance, &mut StageSet::new()).ok()?.support;
        let is_all_of_answer = relevant.weakest_test() == Some(true);
        let rung = if is_all_of_answer { support.rung() } else { support.weakest_test() };
        rung.filter(|_| self.bears_on_answer(&read))
    }

    /// Tests `applied`, or a check of a write that was read back. It proves little unless the
    /// read-back helped to make it true.
    pub fn test_on_record(
        check: &Expr,
        scope: &Scope,
        read: &mut StageSet,
    ) -> (Result<bool, EvalError>, Rung) {
        let sources = Sources {
            stages: vec![Support::at(Some(Rung::SelfReport)); scope.stages.len()],
            read_back: Some(Rung::GroundTruth),
            input: None,
        };
        let answer = check.weigh(scope, &sources, read);
        let rung = match answer {
            Ok((true, rung)) => rung.unwrap_or(Rung::SelfReport),
            _ if check.reads().specials.contains(&ContextVar::After) => Rung::GroundTruth,
            _ => Rung::SelfReport,
        };
        (answer.map(|(truth, _)| truth), rung)
    }

    /// The rung of a schema that the outputs fit: that of the weakest result in them.
    pub fn of_outputs(&self, outputs: &[(String, Expr)], scope: &Scope) -> Rung {
        let mut read = StageSet::new();
        let rungs = outputs.iter().filter_map(|(_, output)| {
            let sources = self.sources(&output.reads().stages, scope, self.row_rung());
            output.trace(scope, &sources, &mut read).ok()?.support.rung()
        });
        match rungs.min() {
            None if self.rests_on_an_action(&read) => Rung::None,
            rung => rung.unwrap_or(self.input_rung()).min(self.weakest(&read)),
        }
    }

    /// Whether any of these results comes from an action, or is that of a stage that may have failed.
    fn rests_on_an_action(&self, sources: &StageSet) -> bool {
        let is_optional =
            |id: &StageId| self.stages.get(*id).is_some_and(|it| it.optional.is_some());
        !self.origins_of(sources).is_empty() || sources.iter().any(is_optional)
    }

    /// Whether these results can say anything of the last answer of a model, if there is one.
    fn bears_on_answer(&self, sources: &StageSet) -> bool {
        self.origins_of(sources).last().copied() >= self.last_answer
    }

    /// The rung of the item's row, as something to compare a model's answer with.
    fn row_rung(&self) -> Option<Rung> {
        (self.last_answer.is_some() && self.last_write.is_none()).then_some(Rung::Assertion)
    }

    /// The support of each of the `wanted` results, where the item's row has the rung `row`.
    fn sources(&self, wanted: &StageSet, scope: &Scope, row: Option<Rung>) -> Sources<Rung> {
        let mut wanted = wanted.clone();
        for id in (0..self.origins.len()).rev() {
            if wanted.contains(&id) {
                let values = self.set_values(id, scope).into_iter().flatten();
                wanted.extend(values.flat_map(|(_, expr)| &expr.reads().stages));
            }
        }
        let mut sources = Sources { stages: Vec::new(), read_back: None, input: row };
        for (id, origins) in self.origins.iter().enumerate() {
            let is_computed = self.stages.get(id).is_some_and(|stage| stage.effect.is_none());
            let rung = self.weakest_origin(origins).or(row.filter(|_| is_computed));
            let support = match self.set_values(id, scope) {
                // Its values are evaluated again, since a field may not depend on what was read.
                Some(values) if wanted.contains(&id) => {
                    let fields = values.iter().map(|(_, expr)| {
                        let traced = expr.trace(scope, &sources, &mut StageSet::new());
                        traced.map_or_else(|_| Support::none(), |it| it.support.at_most(rung))
                    });
                    Support::of_parts(None, fields.collect())
                }
                _ => Support::at(rung),
            };
            sources.stages.push(support);
        }
        sources
    }

    /// The expressions of a `set` stage that has a result.
    fn set_values(&self, id: StageId, scope: &Scope) -> Option<&[(String, Expr)]> {
        match (&self.stages.get(id)?.action, scope.stages.get(id)?) {
            (ActionSpec::Set(values), Value::Map(_)) => Some(values),
            _ => None,
        }
    }

    /// The rung of the strongest of some results.
    pub fn strongest(&self, sources: &StageSet) -> Rung {
        let results = sources.iter().filter_map(|source| self.origins.get(*source));
        let rungs = results.filter_map(|origins| self.weakest_origin(origins));
        rungs.max().unwrap_or_else(|| self.input_rung())
    }

    /// The rung of a value made from several results: that of the weakest.
    fn weakest(&self, sources: &StageSet) -> Rung {
        if !self.bears_on_answer(sources) {
            return Rung::None;
        }
        self.weakest_origin(&self.origins_of(sources)).unwrap_or_else(|| self.input_rung())
    }

    fn weakest_origin(&self, origins: &StageSet) -> Option<Rung> {
        let rungs = origins.iter().map(|&origin| match self.stages.get(origin) {
            Some(_) if Some(origin) < self.last_write => Rung::None,
            Some(stage) if stage.writes() || stage.llm().is_some() => Rung::SelfReport,
            Some(stage) if stage.judge().is_some() => Rung::Model,
            Some(stage) if stage.ground_truth => Rung::GroundTruth,
            Some(_) => Rung::Assertion,
            None => Rung::None,
        });
        rungs.min()
    }

    /// The rung of a check that reads only the inputs.
    fn input_rung(&self) -> Rung {
        if self.stages.iter().any(Stage::writes) { Rung::None } else { Rung::Assertion }
    }
}

/// The best rung that any item could reach, or `None` if the task checks nothing.
pub(super) fn best_possible(stages: &[Stage], done_when: &DoneWhen, reads: &Reads) -> Option<Rung> {
    let mut origins: Vec<StageSet> = Vec::new();
    for (id, stage) in stages.iter().enumerate() {
        let sources = stage.action.reads().stages;
        let inherited = sources.iter().filter_map(|source| origins.get(*source)).flatten().copied();
        origins.push(if stage.effect.is_some() { [id].into() } else { inherited.collect() });
    }
    let last_write = stages.iter().rposition(|stage| stage.writes() && stage.when.is_none());
    let last_answer = stages.iter().rposition(|it| it.llm().is_some() && it.when.is_none());
    let last_answer = last_answer.filter(|answer| Some(*answer) > last_write);
    let ladder = Ladder { stages, origins: origins.iter().collect(), last_write, last_answer };
    let may_have_answer = stages.iter().any(|stage| stage.llm().is_some());
    let of_check = |check: &Check| {
        let reads = check.test.reads();
        let reads_row = reads.item || reads.stages.iter().any(|id| origins[*id].is_empty());
        let of_row = may_have_answer && reads_row && last_write.is_none();
        match ladder.strongest(&reads.stages) {
            _ if !ladder.bears_on_answer(&reads.stages) => Rung::None,
            rung if of_row => rung.max(Rung::Assertion),
            rung => rung,
        }
    };
    let mut rungs = Vec::new();
    for (id, stage) in stages.iter().enumerate() {
        let unless_stale =
            |rung| if Some(id) < last_write.max(last_answer) { Rung::None } else { rung };
        if stage.llm().is_some_and(|llm| llm.schema.is_some()) {
            rungs.push(unless_stale(Rung::SelfReport));
        }
        rungs.extend(stage.checks.iter().map(of_check).map(unless_stale));
        if stage.read_back.is_some() {
            rungs.push(unless_stale(Rung::GroundTruth));
        }
        let follows_a_write = stages[..id].iter().any(Stage::writes);
        if stage.exit_is_a_check() && follows_a_write && !reads.uses_output_of(id) {
            rungs.push(unless_stale(ladder.strongest(&[id].into())));
        }
    }
    rungs.extend(done_when.checks.iter().map(of_check));
    if done_when.schema.is_some() {
        let sources = done_when.output.iter().flat_map(|(_, expr)| &expr.reads().stages);
        rungs.push(ladder.weakest(&sources.copied().collect()));
    }
    rungs.into_iter().max()
}
