//! With `KEEP_HISTORIES=FOLDER`, each server leaves there its first histories, for replay tests.

use std::path::Path;

use prost::Message;
use serde_json::Value;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, WorkflowExecutionInfo,
};
use temporalio_common::protos::temporal::api::history::v1::History;

use super::servers::Temporal;
use crate::support::text;

impl Drop for Temporal {
    fn drop(&mut self) {
        let Some(folder) = std::env::var_os("KEEP_HISTORIES") else { return };
        let test = std::thread::current().name().unwrap().replace("::", "-");
        let runtime = tokio::runtime::Runtime::new().unwrap();
        for kind in ["shard", "ledger_location"] {
            let listed = self.listed(&format!("counterfoil.{kind}"));
            for (number, execution) in listed.iter().rev().take(2).enumerate() {
                let history = anonymous(&runtime.block_on(fetch(self, &execution["execution"])));
                let packed = zstd::encode_all(&*history.encode_to_vec(), 19).unwrap();
                let name = format!("{test}-{kind}-{number}.pb.zst");
                std::fs::write(Path::new(&folder).join(name), packed).unwrap();
            }
        }
    }
}

async fn fetch(temporal: &Temporal, execution: &Value) -> String {
    let address: url::Url = format!("http://{}", temporal.address()).parse().unwrap();
    let connection = Connection::connect(ConnectionOptions::new(address).build()).await.unwrap();
    let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
    let workflow = WorkflowExecutionInfo::builder()
        .namespace("default")
        .workflow_id(text(&execution["workflowId"]))
        .run_id(text(&execution["runId"]))
        .build();
    let history = workflow.bind_untyped(client).fetch_history(Default::default());
    String::from_utf8(history.to_json().await.unwrap()).unwrap()
}

/// Workers are named after their machine.
fn anonymous(history: &str) -> History {
    let names = regex::Regex::new(r"\d+@[\w.-]+").unwrap();
    serde_json::from_str(&names.replace_all(history, "worker")).unwrap()
}
