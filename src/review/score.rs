//! Comparing a run's verified items with an answer key.

use serde::Serialize;

use super::compare::agrees;
use super::found_wrong;
use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use crate::engine::{Carried, Event, ItemNo, ItemState, Reason, ReviewDecision, Status, Verdict};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::report::Rate;
use crate::store::{RunId, Store};
use crate::tables::{Encoding, Input, InputSchema, Row, Source};
use crate::text::shorten;
use crate::value::Value;

/// How a run's verified items compare with an answer key.
#[derive(Serialize)]
pub struct Score {
    pub run_id: RunId,
    /// The outputs that the key has.
    pub columns: Vec<String>,
    /// The items that this run worked on.
    #[serde(flatten)]
    pub worked: Compared,
    /// The items that it carried over, whose outputs an earlier task made.
    pub carried: Compared,
    /// Keys that are not compared, because their items are not verified.
    pub not_verified: Vec<String>,
    /// Keys that the run does not have.
    pub unknown: Vec<String>,
    /// Rows with no answer in any of the columns.
    pub blank: u64,
    /// The run's rate, which counts its sample and any earlier key too.
    pub escaped: Option<Rate>,
    pub accuracy: Option<String>,
}

/// Items that agree with the answer key, and those that do not.
#[derive(Default, Serialize)]
pub struct Compared {
    pub right: u64,
    pub wrong: Vec<WrongItem>,
}

/// A verified item that differs from the answer key.
#[derive(Serialize)]
pub struct WrongItem {
    pub key: String,
    pub fields: Vec<Mismatch>,
}

#[derive(Serialize)]
pub struct Mismatch {
    pub name: String,
    pub expected: Value,
    pub found: Value,
}

impl WrongItem {
    pub fn describe(&self) -> String {
        let fields = self.fields.iter().map(|Mismatch { name, expected, found }| {
            let expected = shorten(&expected.to_string(), 120);
            format!("{name} is {}, and should be {expected}", found.excerpt())
        });
        fields.collect::<Vec<_>>().join("; ")
    }
}

/// Records what the key says of every item in it, or of none.
pub fn score(
    store: &Store,
    run: Option<&RunId>,
    source: &Source,
    sheet: Option<String>,
    encoding: Encoding,
    reviewer: &Reviewer,
) -> Result<Score, Error> {
    let view = RunView::open(store, run)?;
    let mut transaction = ReviewTransaction::open(&view, reviewer)?;
    let (columns, rows) = view.read_answers(source, sheet, encoding)?;
    let mut score = Score {
        run_id: view.run.id.clone(),
        columns,
        worked: Compared::default(),
        carried: Compared::default(),
        not_verified: Vec::new(),
        unknown: Vec::new(),
        blank: 0,
        escaped: None,
        accuracy: None,
    };
    for row in &rows {
        let Some(number) = view.snapshot.find_item(view.run.number, &row.key)? else {
            score.unknown.push(row.key.clone());
            continue;
        };
        let state = view.state(number)?;
        let decisions = view.score_row(number, &state, row, &mut score, reviewer)?;
        if !decisions.is_empty() {
            transaction.add(number, state, decisions, &[])?;
        }
    }
    if score.unknown.len() == rows.len() {
        let first = rows.first().map_or("", |row| &row.key);
        let example = view.item(0).map(|item| item.key).unwrap_or_default();
        return Err(Error::Usage(format!(
            "the run {} has none of the answer key's items; the key begins with {first:?}, and the run with {example:?}",
            view.run.id
        )));
    }
    transaction.commit(None)?;
    let report = store.report(Some(&view.run.id))?;
    Ok(Score { escaped: report.rates.escaped, accuracy: report.accuracy, ..score })
}

impl RunView {
    /// The outputs that the table has, and its rows.
    fn read_answers(
        &self,
        source: &Source,
        sheet: Option<String>,
        encoding: Encoding,
    ) -> Result<(Vec<String>, Vec<Row>), Error> {
        let open = |key: &str| {
            let outputs = self.run.outputs.iter().filter(|name| *name != key);
            let wanted = InputSchema {
                key: Some(key.to_owned()),
                optional_columns: outputs.cloned().collect(),
                sheet: sheet.clone(),
                encoding,
                ..InputSchema::default()
            };
            Input::open(source, &wanted).map(|input| (input, wanted.optional_columns))
        };
        let (mut input, outputs) = match (open("key"), &self.run.key_column) {
            (Err(first), Some(column)) => open(column).map_err(|second| {
                let is_nearer = second.is_missing_column() && !first.is_missing_column();
                if is_nearer { first } else { second }
            })?,
            (opened, _) => opened?,
        };
        let rows = input.by_ref().collect::<Result<Vec<_>, _>>()?;
        input.notes().iter().for_each(|note| tracing::info!("{note}"));
        let columns: Vec<String> =
            outputs.iter().filter(|name| input.columns().contains(name)).cloned().collect();
        if columns.is_empty() || rows.is_empty() {
            return Err(Error::Usage(format!(
                "the answer key has nothing to compare; it needs a row, and a column for one of the task's outputs: {}",
                outputs.join(", ")
            )));
        }
        Ok((columns, rows))
    }

    /// Counts one row, and gives the decisions that it calls for.
    fn score_row(
        &self,
        number: ItemNo,
        state: &ItemState,
        row: &Row,
        score: &mut Score,
        reviewer: &Reviewer,
    ) -> Result<Vec<Event>, Error> {
        let was_found_wrong = state.reviewed.is_measured() && state.reviewed.right == Some(false);
        let may_be_keyed = was_found_wrong || state.reason() == Some(Reason::FoundWrong);
        let journal = if may_be_keyed { self.journal(number)? } else { Vec::new() };
        let mut events = journal.iter().map(|record| &record.event);
        let last = events.rfind(|event| !matches!(event, Event::Answered(_)));
        let by_a_key =
            matches!(last, Some(Event::Review(ReviewDecision::Answer { from_key: true, .. })));
        // It passed its checks, and is held back only by the key of another run.
        let is_held_back = matches!(
            last,
            Some(Event::Review(ReviewDecision::Carry { answer, carried: Carried::FoundWrong(_) }))
                if matches!(answer.verdict, Verdict::Wrong { from_key: true, .. })
        );
        if state.status != Status::Verified && !by_a_key && !is_held_back {
            score.not_verified.push(row.key.clone());
            return Ok(Vec::new());
        }
        let output = self.last_output(state)?.unwrap_or_default();
        let Some(fields) = compare(row, &score.columns, &output)? else {
            score.blank += 1;
            return Ok(Vec::new());
        };
        let compared =
            if state.carried_from.is_some() { &mut score.carried } else { &mut score.worked };
        if fields.is_empty() {
            compared.right += 1;
            let right = ReviewDecision::Answer { wrong: None, from_key: true }.into();
            // A key that had a mistake in it can be corrected, and scored again.
            let names: Vec<&str> =
                state.escalation.iter().flat_map(|it| it.cause.label.split(", ")).collect();
            let covers = names.iter().all(|name| row.cells.get(*name).is_some_and(is_filled));
            return Ok(match by_a_key {
                true if covers => vec![ReviewDecision::TakeBack.into(), right],
                _ if is_held_back => Vec::new(),
                false if !state.reviewed.keyed || state.reviewed.right.is_none() => vec![right],
                _ => Vec::new(),
            });
        }
        let mistake = WrongItem { key: row.key.clone(), fields };
        let names: Vec<&str> = mistake.fields.iter().map(|field| field.name.as_str()).collect();
        let detail = format!("It was verified, but by the answer key {}.", mistake.describe());
        let wrong = Some(found_wrong(&names.join(", "), detail));
        let verdict = Verdict::wrong(&output, Some(&names), true);
        compared.wrong.push(mistake);
        if by_a_key || is_held_back {
            return Ok(Vec::new());
        }
        let answer = self.answer(verdict, self.situation(number, state), reviewer);
        let decision = ReviewDecision::Answer { wrong, from_key: true };
        Ok(vec![decision.into(), Event::Answered(Box::new(answer))])
    }
}

fn is_filled(cell: &Value) -> bool {
    !cell.to_string().trim().is_empty()
}

/// The fields that differ, or `None` if the row answers none.
fn compare(row: &Row, columns: &[String], output: &Value) -> Result<Option<Vec<Mismatch>>, Error> {
    let mut mismatches = None;
    for name in columns {
        let Some(expected) = row.cells.get(name.as_str()).filter(|cell| is_filled(cell)) else {
            continue;
        };
        let found = output.get(name).cloned().unwrap_or_default();
        let same = agrees(&expected.to_string(), &found).map_err(|advice| {
            let (row, cell) = (row.number, expected.excerpt());
            Error::Usage(format!(
                "the answer key's row {row} gives {name} as {cell}, {advice}; nothing was scored"
            ))
        })?;
        let mismatch =
            (!same).then(|| Mismatch { name: name.clone(), expected: expected.clone(), found });
        mismatches.get_or_insert_with(Vec::new).extend(mismatch);
    }
    Ok(mismatches)
}
