//! Liveness and readiness, and the tasks that they speak for.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::task::{Id, JoinSet};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

const LIVENESS: &str = "";
const READINESS: &str = "readiness";

/// Live from the start, and ready only when told.
#[derive(Clone)]
pub struct Health {
    pub(super) grpc: HealthReporter,
    dead: Arc<AtomicBool>,
    ready: Arc<AtomicBool>,
}

impl Health {
    pub async fn new() -> Self {
        let grpc = HealthReporter::new();
        grpc.set_service_status(READINESS, ServingStatus::NotServing).await;
        Self { grpc, dead: Arc::default(), ready: Arc::default() }
    }

    pub fn is_live(&self) -> bool {
        !self.dead.load(Ordering::Relaxed)
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    pub async fn set_ready(&self) {
        self.grpc.set_service_status(READINESS, ServingStatus::Serving).await;
        self.ready.store(true, Ordering::Relaxed);
    }

    pub fn tasks(&self) -> Tasks {
        Tasks { health: self.clone(), running: JoinSet::new(), names: HashMap::new() }
    }
}

/// Tasks that should run for ever. Dropping this stops them.
pub struct Tasks {
    health: Health,
    running: JoinSet<()>,
    names: HashMap<Id, &'static str>,
}

#[derive(Debug, thiserror::Error)]
#[error("the task {0} has died")]
pub struct TaskDied(&'static str);

impl Tasks {
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    /// Waits for a task to end or panic, and fails liveness then.
    pub async fn first_death(&mut self) -> TaskDied {
        let Some(end) = self.running.join_next_with_id().await else {
            return std::future::pending().await;
        };
        self.health.dead.store(true, Ordering::Relaxed);
        self.health.grpc.set_service_status(LIVENESS, ServingStatus::NotServing).await;
        TaskDied(self.names[&end.map_or_else(|error| error.id(), |(id, ())| id)])
    }
}

#[cfg(test)]
mod tests {
    use tonic_health::pb::health_server::Health as _;
    use tonic_health::server::HealthService;

    use super::*;

    #[tokio::test]
    async fn liveness_fails_when_a_task_dies() {
        let health = Health::new().await;
        let service = HealthService::from_health_reporter(health.grpc.clone());
        let serving = async || {
            let answer = service.check(tonic::Request::new(Default::default())).await;
            answer.unwrap().into_inner().status() == ServingStatus::Serving.into()
        };
        let mut tasks = health.tasks();
        tasks.spawn("steady", std::future::pending());
        assert!(health.is_live() && serving().await);
        tasks.spawn("labels", async { panic!("a bug") });
        assert_eq!(tasks.first_death().await.to_string(), "the task labels has died");
        assert!(!health.is_live() && !serving().await);
    }
}
