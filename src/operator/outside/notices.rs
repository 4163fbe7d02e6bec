//! Posts notices to webhooks, in their order. One that cannot be sent is logged and dropped.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::{Mutex, mpsc};
use tracing::warn;

use super::{client, why};
use crate::operator::context::Context;

const MAX_WAITING: usize = 100;
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

/// Each is the name of a Secret, and a text.
pub struct Notices {
    sender: mpsc::Sender<(String, String)>,
    waiting: Mutex<mpsc::Receiver<(String, String)>>,
}

impl Default for Notices {
    fn default() -> Self {
        let (sender, waiting) = mpsc::channel(MAX_WAITING);
        Self { sender, waiting: waiting.into() }
    }
}

impl Notices {
    pub fn post(&self, secret: String, text: String) {
        if self.sender.try_send((secret, text)).is_err() {
            warn!("a notice is dropped, since too many are waiting for their webhooks");
        }
    }
}

pub async fn run(context: Arc<Context>) {
    let mut waiting = context.notices.waiting.lock().await;
    while let Some((secret, text)) = waiting.recv().await {
        if let Err(error) = send(&secret, &text, &context).await {
            warn!(secret, error, text, "cannot notify the webhook");
        }
    }
}

async fn send(secret: &str, text: &str, context: &Context) -> Result<(), String> {
    let secret = context.secret(secret).await?;
    let url =
        String::from_utf8_lossy(&secret.data.get("url").ok_or("the Secret has no key url")?.0);
    let client = client(url.trim(), secret.data.get("ca.crt").map(|bytes| &bytes.0[..]))?;
    let mut pauses = PAUSES.into_iter();
    loop {
        let request = client.post(url.trim()).header("content-type", "application/json");
        let sent = request
            .body(json!({"text": text}).to_string())
            .send()
            .await
            .map(|reply| reply.status());
        // After a timeout, the notice may have arrived.
        let may_pass = sent.as_ref().map_or_else(reqwest::Error::is_connect, |status| {
            status.is_server_error() || *status == 429
        });
        match (sent.map_err(why), pauses.next()) {
            (_, Some(pause)) if may_pass => tokio::time::sleep(pause).await,
            (Ok(status), _) if !status.is_success() => return Err(format!("it answers {status}")),
            (sent, _) => return sent.map(drop),
        }
    }
}
