//! The admin listener: metrics, the dashboard's page, and the JSON API that the page reads.

mod bill;
mod csv;
mod error;
mod guard;
mod live;
mod page;
mod settings;
mod test_page;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{StatusCode, header},
    middleware::from_fn_with_state,
    response::IntoResponse,
    routing::{delete, get, post},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{input, runtime::Gateway};
use error::ApiError;

const MAX_BODY_BYTES: usize = 8 << 20;
/// How many requests with a body are worked on at once.
const MAX_BODIES: usize = 4;

struct Admin {
    gateway: Arc<Gateway>,
    /// The addresses that the process started with, which a reload does not move.
    listen: SocketAddr,
    client_listen: SocketAddr,
    bodies: Semaphore,
    /// Held from reading the overrides until the new ones are in force.
    saving: Mutex<()>,
}

pub fn routes(gateway: Arc<Gateway>) -> Router {
    let engine = gateway.engine.load_full();
    let (listen, client_listen) = (engine.config.admin.listen, engine.config.server.listen);
    let bodies = Semaphore::new(MAX_BODIES);
    let admin = Arc::new(Admin {
        gateway,
        listen,
        client_listen,
        bodies,
        saving: Mutex::default(),
    });
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/overview", get(live::overview))
        .route("/api/health", get(live::health))
        .route("/api/bill", get(bill::show))
        .route("/api/bill.csv", get(bill::export))
        .route("/api/trials", delete(bill::reset_trials))
        .route("/api/requests", get(live::requests))
        .route("/api/requests/{number}", get(live::request))
        .route("/api/tools", get(live::tools))
        .route("/api/preview", post(test_page::run))
        .route(
            "/api/settings",
            get(settings::show)
                .put(settings::save)
                .delete(settings::reset),
        )
        .route_layer(from_fn_with_state(admin.clone(), guard::require_token))
        // The page holds no data, and has to load before it can ask for the token.
        .merge(page::routes())
        .method_not_allowed_fallback(async || {
            let message = "this path does not take that method";
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                message,
            )
        })
        .fallback(async || {
            ApiError::new(
                StatusCode::NOT_FOUND,
                "not_found",
                "the admin listener has no such path",
            )
        })
        .layer(from_fn_with_state(admin.clone(), guard::screen))
        .with_state(admin)
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)],
        admin.gateway.metrics(),
    )
}

impl Admin {
    /// Reads a JSON body within the limits on size, time and number. The permit is to be held while it is worked on.
    async fn read<T: DeserializeOwned>(
        &self,
        body: Body,
    ) -> Result<(T, Option<SemaphorePermit<'_>>), ApiError> {
        let patience = self.gateway.engine.load().config.server.read_timeout;
        let reading = async {
            (
                self.bodies.acquire().await.ok(),
                Limited::new(body, MAX_BODY_BYTES).collect().await,
            )
        };
        let (permit, read) = tokio::time::timeout(patience, reading).await.map_err(|_| {
            ApiError::new(
                StatusCode::REQUEST_TIMEOUT,
                "request_timeout",
                "the body was not read within server.read_timeout",
            )
        })?;
        let bytes = match read {
            Ok(collected) => collected.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let message = format!("the body is larger than {} MiB", MAX_BODY_BYTES >> 20);
                return Err(ApiError::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "request_too_large",
                    message,
                ));
            }
            Err(error) => {
                return Err(ApiError::bad_request(format!(
                    "the body broke off: {error}"
                )));
            }
        };
        let text = &*input::decode(&bytes).ok_or(ApiError::bad_request("the body is not UTF-8"))?;
        Ok((
            serde_json::from_str(text)
                .map_err(|error| ApiError::bad_json("the body", text, &error))?,
            permit,
        ))
    }

    /// Runs work that reads files or takes a while off the threads that serve clients.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Admin) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let admin = self.clone();
        tokio::task::spawn_blocking(move || work(&admin))
            .await
            .map_err(|error| ApiError::internal(error.to_string()))?
    }
}
