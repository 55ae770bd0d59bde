//! Short ways to build a router from YAML, to ask it, and to answer it.

use serde_json::{Map, Value, json};
use toolgate_decide::{Router, Routing};

use crate::stand_in::client;

/// Answers every question of a `/v1/systemone` request with the same probability.
pub fn nouls(request: &Value, noul: f64) -> (u16, Value) {
    let ids = request["questions"].as_object().unwrap().keys();
    let answers: Map<_, _> = ids
        .map(|id| (id.clone(), json!({ "type": "noul", "noul": noul })))
        .collect();
    (200, json!({ "answers": answers }))
}

pub fn router(yaml: &str) -> Router {
    Router::new(&serde_saphyr::from_str(yaml).unwrap(), client)
        .unwrap()
        .unwrap()
}

/// Routes a request that has one tool for each group, named after it.
pub async fn route(router: &Router, query: &str) -> Routing {
    let tools: Vec<_> = router
        .group_names()
        .iter()
        .map(|name| router.membership(name))
        .collect();
    router.route(query, &tools).await
}
