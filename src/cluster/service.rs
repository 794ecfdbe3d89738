//! Connecting to Temporal, and retrying calls to it.

use std::error::Error as StdError;
use std::time::{Duration, SystemTime};

use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowUpdateError,
    WorkflowUpdateWithStartError,
};
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, UntypedWorkflow, WorkflowExecutionStatus,
};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeTaskQueueRequest,
};

use crate::error::Error;
use crate::store::{Cluster, LedgerLocation};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// A worker's poll lasts a minute.
const MAX_POLL_AGE: Duration = Duration::from_secs(75);

/// A connection to one Temporal namespace.
#[derive(Clone)]
pub struct TemporalService {
    pub client: Client,
    address: String,
    namespace: String,
    pub location: LedgerLocation,
}

impl TemporalService {
    /// What the flags leave out comes from Temporal's environment variables and profiles.
    pub async fn connect(cluster: &Cluster) -> Result<Self, Error> {
        let unusable = |cause| Error::Usage(format!("Temporal's settings are not usable: {cause}"));
        let mut profile = load_client_config_profile(Default::default(), None).map_err(unusable)?;
        profile.address = cluster.address.clone().or(profile.address);
        let namespace = cluster.namespace.clone().or(profile.namespace.take());
        let namespace = namespace.unwrap_or_else(|| "default".to_owned());
        let address = profile.address.clone().unwrap_or_else(|| "localhost:7233".to_owned());
        let options = ConnectionOptions::try_from(profile).map_err(unusable)?;

        let cannot_use = |why| Error::Usage(format!("Temporal at {address} cannot be used: {why}"));
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await;
        let connection = connection.map_err(|_| cannot_use("it does not answer".to_owned()))?;
        let connection = connection.map_err(|cause| cannot_use(root_cause(&cause)))?;
        let client = Client::new(connection, ClientOptions::new(&namespace).build());
        let client = client.map_err(|cause| cannot_use(root_cause(&cause)))?;

        let request =
            DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() };
        let mut service = client.connection().workflow_service();
        let found = service.describe_namespace(request.into_request()).await;
        let found = found.map_err(|status| cannot_use(status.message().to_owned()))?.into_inner();
        let location = LedgerLocation {
            namespace_id: found.namespace_info.unwrap_or_default().id,
            description: format!("the namespace {namespace} of Temporal at {address}"),
            bucket: None,
        };
        Ok(Self { client, address, namespace, location })
    }

    /// The cluster with this address and namespace, so that no other environment can change them.
    pub fn pin(&self, cluster: &Cluster) -> Cluster {
        let (address, namespace) = (Some(self.address.clone()), Some(self.namespace.clone()));
        Cluster { address, namespace, ..cluster.clone() }
    }

    /// `None` if the service does not say.
    pub async fn has_worker(&self, task_queue: &str) -> Option<bool> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(TaskQueue { name: task_queue.to_owned(), ..Default::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        let queue = service.describe_task_queue(request.into_request()).await;
        let polls = queue.ok()?.into_inner().pollers.into_iter();
        let mut polls = polls.filter_map(|it| SystemTime::try_from(it.last_access_time?).ok());
        Some(polls.any(|polled| polled.elapsed().unwrap_or_default() < MAX_POLL_AGE))
    }
}

pub async fn is_running(client: &Client, workflow_id: &str) -> Result<bool, Error> {
    Ok(status_of(client, workflow_id).await? == Some(WorkflowExecutionStatus::Running))
}

/// Of the latest workflow with this ID, if Temporal has one.
pub async fn status_of(
    client: &Client,
    workflow_id: &str,
) -> Result<Option<WorkflowExecutionStatus>, Error> {
    let workflow = client.get_workflow_handle::<UntypedWorkflow>(workflow_id);
    match with_retries(|| workflow.describe(Default::default())).await {
        Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
        found => Ok(Some(found.map_err(refused)?.status())),
    }
}

/// Repeats a call until it succeeds, or fails in a way that is not transient.
pub async fn with_retries<T, E, F>(call: impl Fn() -> F) -> Result<T, E>
where
    E: StdError + 'static,
    F: Future<Output = Result<T, E>>,
{
    loop {
        match call().await {
            Err(error) if is_transient(&error) => {}
            answer => return answer,
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// Any failure is transient, unless the service rejects the call itself.
fn is_transient(error: &(dyn StdError + 'static)) -> bool {
    let denied = [Code::PermissionDenied, Code::Unauthenticated];
    let wrong = [Code::NotFound, Code::AlreadyExists, Code::InvalidArgument, Code::Unimplemented];
    let code = causes(error).find_map(status).map(Status::code);
    code.is_some_and(|code| !denied.contains(&code) && !wrong.contains(&code))
}

pub fn refused(error: impl StdError + 'static) -> Error {
    Error::Failed(format!("Temporal refused: {}", root_cause(&error)))
}

fn root_cause(error: &(dyn StdError + 'static)) -> String {
    let root = causes(error).last().unwrap_or(error);
    status(root).map_or_else(|| root.to_string(), |status| status.message().to_owned())
}

/// Several of the client's errors hold a status without giving it as their source.
fn status<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Status> {
    macro_rules! within {
        ($($kind:ident),*) => {
            $(if let Some($kind::Rpc(status)) = error.downcast_ref() {
                return Some(status);
            })*
        };
    }
    within!(WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError);
    within!(WorkflowUpdateError, WorkflowUpdateWithStartError);
    error.downcast_ref()
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_transient_and_a_denial_is_not() {
        let late = || Status::cancelled("Timeout expired");
        assert!(is_transient(&WorkflowQueryError::Rpc(late())));
        let update = WorkflowUpdateError::Rpc(late());
        assert!(is_transient(&WorkflowUpdateWithStartError::Update(update)));
        assert!(!is_transient(&WorkflowGetResultError::Rpc(Status::permission_denied("no"))));
    }
}
