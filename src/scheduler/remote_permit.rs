//! On a cluster, an item waits for a permit from its shard before each external action.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::Stopping;

/// The kinds of external action. Each is a Temporal activity of its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Read,
    Act,
    /// What follows a write: its read-back, or its checks.
    ReadBack,
}

/// What an item asks its shard for.
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub enum PermitRequest {
    /// To begin an action, with all that came before it on record.
    Begin { kind: ActivityKind, uses_network: bool },
    /// To have a write's outcome on record.
    Settle,
    /// To send requests to this host.
    Host(String),
    /// To wait, and then go on with an action of this kind.
    Pause(Duration, ActivityKind),
}

/// Grants an item's permits.
pub trait PermitSource: Send + Sync {
    /// Returns when the permit is granted.
    fn request_permit(&self, request: PermitRequest) -> BoxFuture<'_, Result<(), Stopping>>;

    /// The last step before a write is sent. Nothing may be waited for after it.
    fn confirm_send(&self) -> BoxFuture<'_, Result<(), Stopping>>;
}
