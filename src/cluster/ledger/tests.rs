use super::record::{JournalKnows, LedgerRecord, Objection};
use super::workflow::ClaimHolder;
use crate::engine::ledger::LedgerUpdate;
use crate::engine::{Blob, EvidenceKind, Intent};
use crate::hash::Hash;
use crate::task::Effect;

fn claim(record: &mut LedgerRecord, run: &str) {
    let intent = Intent {
        stage: 0,
        key: String::new(),
        request: Blob::new(EvidenceKind::Request, "request").piece,
        basis: Hash::of(b"basis"),
        identity: None,
        period: None,
        condition: None,
        before: Vec::new(),
        approval: None,
        changes: None,
        origin: None,
    };
    let claim = LedgerUpdate::Claim { intent, version: record.entry.version, newest: None };
    assert!(record.change(run, Effect::Once, &claim, Hash::of(b"checkpoint"), true));
}

/// The run `a` has sent the write, and the run `b` has found it in doubt.
fn in_doubt() -> LedgerRecord {
    let mut record = LedgerRecord::default();
    claim(&mut record, "a");
    assert!(record.allow_send("a"));
    record.show_to("b");
    record
}

fn settle(record: &mut LedgerRecord, run: &str, done: bool, token: u64) -> Option<Objection> {
    record.deliver(run, Effect::Once, &LedgerUpdate::Settle { done }, token)
}

#[test]
fn a_claim_allows_one_send_and_none_after_another_change() {
    assert!(!in_doubt().allow_send("a"));
    let mut record = LedgerRecord::default();
    claim(&mut record, "a");
    record.show_to("b");
    settle(&mut record, "b", false, 1);
    assert!(!record.allow_send("a"));
}

#[test]
fn done_outweighs_not_done_in_either_order() {
    let mut record = in_doubt();
    assert_eq!(settle(&mut record, "a", false, 1), None);
    assert_eq!(settle(&mut record, "b", true, 2), None);
    assert_eq!(record.entry.done.len(), 1);

    let mut record = in_doubt();
    assert_eq!(settle(&mut record, "b", true, 1), None);
    assert_eq!(settle(&mut record, "a", false, 2), Some(Objection::Settled { made: true }));
    assert_eq!(record.entry.done.len(), 1);
}

#[test]
fn a_decision_does_not_settle_a_later_send() {
    let mut record = in_doubt();
    settle(&mut record, "a", false, 1);
    claim(&mut record, "a");
    assert_eq!(settle(&mut record, "a", false, 1), None, "it is delivered a second time");
    let late = settle(&mut record, "b", false, 2);
    assert_eq!(late, Some(Objection::ClaimedAgain { seen: 1, now: 3 }));
    assert_eq!(settle(&mut record, "c", false, 3), Some(Objection::VersionUnknown));
    assert!(record.is_open_for("a"));
}

#[test]
fn a_claim_that_the_journal_lacks_is_in_doubt_only_if_it_was_allowed_to_send() {
    let holder = ClaimHolder { run_spec: Hash::of(b"spec"), shard: String::new() };
    let journal = JournalKnows { has_intent: false, has_diverged: true };
    let mut sent = in_doubt();
    sent.load("a", &holder, journal);
    assert!(sent.entry.foreign("a").is_some_and(|open| open.abandoned));

    let mut unsent = LedgerRecord::default();
    claim(&mut unsent, "a");
    unsent.load("a", &holder, journal);
    assert!(unsent.entry.open.is_none() && !unsent.allow_send("a"));
}
