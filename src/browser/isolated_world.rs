//! Runs our scripts in an isolated world, where the page can neither see nor redefine them.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::channel::{Channel, WORLD_NAME};
use super::error::{PageError, Result};

const DISPATCH: &str = "(name, values, ...nodes) => globalThis[name](...values, ...nodes)";

/// A handle to a node or other object of the current document.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Handle(pub String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RemoteObject {
    #[serde(default)]
    value: Value,
    object_id: Option<Handle>,
    description: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evaluated {
    result: RemoteObject,
    exception_details: Option<serde::de::IgnoredAny>,
}

/// Our world in one document. It stops working when the page navigates.
pub struct IsolatedWorld<'a> {
    pub channel: &'a Channel,
    context: i64,
}

impl<'a> IsolatedWorld<'a> {
    pub async fn enter(channel: &'a Channel) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entered {
            execution_context_id: i64,
        }
        let (params, generation) = {
            let state = channel.tracker.borrow();
            if let Some(context) = state.known_world() {
                return Ok(Self { channel, context });
            }
            (json!({ "frameId": state.main_frame, "worldName": WORLD_NAME }), state.generation)
        };
        // Our scripts come with the page's own world, which a page with no script may not have yet.
        channel.run("Runtime.evaluate", json!({ "expression": "0" })).await?;
        let entered: Entered = channel.call("Page.createIsolatedWorld", params).await?;
        let context = entered.execution_context_id;
        channel.tracker.send_modify(|state| state.world = Some((context, generation)));
        Ok(Self { channel, context })
    }

    pub async fn call<T: DeserializeOwned>(&self, function: &str, values: &[Value]) -> Result<T> {
        self.call_on(function, values, &[]).await
    }

    /// Calls a function of the scripts with `values` and then `nodes` as its arguments.
    pub async fn call_on<T: DeserializeOwned>(
        &self,
        function: &str,
        values: &[Value],
        nodes: &[Handle],
    ) -> Result<T> {
        let result = self.evaluate(function, values, nodes, true).await?;
        serde_json::from_value(result.value).map_err(PageError::failed)
    }

    /// Calls a function that returns a node or null.
    pub async fn node(&self, function: &str, values: &[Value]) -> Result<Option<Handle>> {
        Ok(self.evaluate(function, values, &[], false).await?.object_id)
    }

    /// Calls a function that returns an array of nodes.
    pub async fn nodes(&self, function: &str, values: &[Value]) -> Result<Vec<Handle>> {
        #[derive(Deserialize)]
        struct Properties {
            result: Vec<Property>,
        }
        #[derive(Deserialize)]
        struct Property {
            enumerable: bool,
            value: Option<RemoteObject>,
        }
        let Some(array) = self.node(function, values).await? else { return Ok(Vec::new()) };
        let params = json!({ "objectId": array.0, "ownProperties": true });
        let properties: Properties = self.channel.call("Runtime.getProperties", params).await?;
        let items = properties.result.into_iter().filter(|property| property.enumerable);
        Ok(items.filter_map(|item| item.value?.object_id).collect())
    }

    /// The node that the browser knows by `backend_id`.
    pub async fn resolve(&self, backend_id: i64) -> Result<Handle> {
        #[derive(Deserialize)]
        struct Resolved {
            object: RemoteObject,
        }
        let params = json!({ "backendNodeId": backend_id, "executionContextId": self.context });
        let resolved: Resolved = self.channel.call("DOM.resolveNode", params).await?;
        resolved.object.object_id.ok_or_else(|| PageError::failed("an element has gone"))
    }

    async fn evaluate(
        &self,
        function: &str,
        values: &[Value],
        nodes: &[Handle],
        by_value: bool,
    ) -> Result<RemoteObject> {
        let mut arguments = vec![json!({ "value": function }), json!({ "value": values })];
        arguments.extend(nodes.iter().map(|node| json!({ "objectId": node.0 })));
        let params = json!({
            "functionDeclaration": DISPATCH,
            "executionContextId": self.context,
            "arguments": arguments,
            "returnByValue": by_value,
            "awaitPromise": true,
        });
        let evaluated: Evaluated = self.channel.call("Runtime.callFunctionOn", params).await?;
        if evaluated.exception_details.is_none() {
            return Ok(evaluated.result);
        }
        let thrown = evaluated.result.description.unwrap_or_default();
        let message = thrown.lines().next().unwrap_or("a script failed");
        Err(PageError::failed(message.strip_prefix("Error: ").unwrap_or(message)))
    }
}
