//! The servers beyond Kubernetes that policies name. Each has a task of its own, so no planner waits for one.

mod notices;
mod queries;

use std::sync::Arc;
use std::time::Duration;

pub use notices::Notices;
pub use queries::Queries;

use super::context::Context;
use crate::message::describe;
use crate::telemetry::Tasks;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn start(context: &Arc<Context>, tasks: &mut Tasks) {
    tasks.spawn("queries", queries::run(context.clone()));
    tasks.spawn("notices", notices::run(context.clone()));
}

/// With `authority`, it trusts only that. A redirect could take a token to another server, so none is followed.
fn client(url: &str, authority: Option<&[u8]>) -> Result<reqwest::Client, String> {
    let mut client =
        reqwest::Client::builder().timeout(TIME_LIMIT).redirect(reqwest::redirect::Policy::none());
    // The system's certificates are read only where they are needed.
    if authority.is_some() || url.starts_with("http:") {
        client = client.tls_certs_only(
            reqwest::Certificate::from_pem_bundle(authority.unwrap_or_default()).map_err(why)?,
        );
    }
    client.build().map_err(why)
}

/// A webhook's URL is its password.
fn why(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("there is no answer within {} s", TIME_LIMIT.as_secs());
    }
    describe(&error.without_url())
}
