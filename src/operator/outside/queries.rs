//! Runs the queries of gates again and again, for as long as the rollout asks them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::watch;

use super::{client, why};
use crate::api::PrometheusQuery;
use crate::model::queries::{Answer, Answers, read_reply};
use crate::operator::cache::{Changes, changes_of};
use crate::operator::context::Context;

const POLL: Duration = Duration::from_secs(3);
const MAX_REPLY_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Queries {
    asked: watch::Sender<BTreeSet<PrometheusQuery>>,
    answers: watch::Sender<Answers>,
}

impl Queries {
    /// These take the place of the earlier ones.
    pub fn ask(&self, queries: BTreeSet<PrometheusQuery>) {
        self.asked.send_replace(queries);
    }

    pub fn answers(&self) -> Answers {
        self.answers.borrow().clone()
    }

    pub fn changes(&self) -> Changes {
        changes_of(self.answers.subscribe())
    }
}

pub async fn run(context: Arc<Context>) {
    let (mut asked, mut running, mut polls) =
        (context.queries.asked.subscribe(), BTreeSet::new(), FuturesUnordered::new());
    loop {
        let wanted = asked.borrow_and_update().clone();
        polls.extend(
            wanted
                .into_iter()
                .filter(|query| running.insert(query.clone()))
                .map(|query| poll(query, &context)),
        );
        tokio::select! {
            _ = asked.changed() => {}
            Some(ended) = polls.next() => { running.remove(&ended); }
        }
    }
}

/// An answer goes with its poll, so that an old one never opens a gate.
async fn poll(query: PrometheusQuery, context: &Context) -> PrometheusQuery {
    let Queries { asked, answers } = &context.queries;
    while asked.borrow().contains(&query) {
        let answer = ask(&query, context).await;
        answers.send_if_modified(|all| all.insert(query.clone(), answer.clone()) != Some(answer));
        tokio::time::sleep(POLL).await;
    }
    answers.send_modify(|all| _ = all.remove(&query));
    query
}

async fn ask(
    PrometheusQuery { url, query, secret_name }: &PrometheusQuery,
    context: &Context,
) -> Answer {
    let secret = match secret_name {
        Some(name) => Some(context.secret(name).await?),
        None => None,
    };
    let key = |key: &str| Some(&secret.as_ref()?.data.get(key)?.0[..]);
    let address = format!(
        "{}/api/v1/query?query={}",
        url.trim_end_matches('/'),
        utf8_percent_encode(query, NON_ALPHANUMERIC)
    );
    let mut request = client(url, key("ca.crt"))?.get(address);
    let token = key("token").map(|token| String::from_utf8_lossy(token).trim().to_owned());
    if let Some(token) = &token {
        request = request.bearer_auth(token);
    }
    let (mut reply, mut body) = (request.send().await.map_err(why)?, Vec::new());
    while let Some(chunk) = reply.chunk().await.map_err(why)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err("the reply is over the limit of 1 MiB".into());
        }
    }
    read_reply(reply.status().as_u16(), &body, token.as_deref())
}
