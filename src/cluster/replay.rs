//! Histories that a real server recorded. If one no longer replays, neither would a run in flight.
//!
//! They are kept as Protocol Buffers, since the SDK's JSON changes with its version.

use prost::Message;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::ledger::LedgerWorkflow;
use super::ledger::location::LocationWorkflow;
use super::shard::Shard;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/histories");

fn recorded(name: impl AsRef<std::path::Path>) -> History {
    let packed = std::fs::read(std::path::Path::new(FOLDER).join(name)).unwrap();
    History::decode(&*zstd::decode_all(&*packed).unwrap()).unwrap()
}

async fn replay(history: History) -> Result<(), String> {
    let options = WorkflowReplayerOptions::new().register_workflow::<Shard>().unwrap();
    let options = options.register_workflow::<LocationWorkflow>().unwrap();
    let options = options.register_workflow::<LedgerWorkflow>().unwrap().build();
    let replayed = WorkflowReplayer::new(options).unwrap().replay_workflow(history.into()).await;
    replayed.map_err(|error| error.to_string())
}

#[tokio::test]
async fn every_recorded_history_replays() {
    let names: Vec<_> = std::fs::read_dir(FOLDER).unwrap().flatten().collect();
    assert!(names.len() >= 5);
    for name in names.iter().map(std::fs::DirEntry::file_name) {
        assert_eq!(replay(recorded(&name)).await, Ok(()), "{name:?}");
    }
}

#[tokio::test]
async fn a_history_of_other_commands_does_not() {
    let history = serde_json::to_string(&recorded("write.pb.zst")).unwrap();
    let altered = history.replace("counterfoil.act", "counterfoil.read");
    assert!(altered != history && replay(serde_json::from_str(&altered).unwrap()).await.is_err());
}
