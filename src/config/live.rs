//! Reloading. The file is read again and again, which no symlink swap or missed event can fool.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::{Config, Loaded, Sources};
use crate::telemetry::logs;

/// The configuration in force, and the task that keeps it so.
pub fn follow<T: Config>(
    sources: Sources,
    loaded: Loaded<T>,
    registry: &mut Registry,
) -> (watch::Receiver<Arc<T>>, impl Future<Output = ()> + use<T>) {
    let successful = Gauge::<i64>::default();
    let help = "Whether the config file as it stands is the one in force";
    registry.register("nodesmith_config_last_reload_successful", help, successful.clone());
    successful.set(1);
    announce(&loaded, &[]);
    let Loaded { config, mut warnings, text } = loaded;
    let (sender, receiver) = watch::channel(Arc::new(config));
    let task = async move {
        let mut content = Settled::new(Ok(text));
        loop {
            let text = content.next_change(|| super::read(&sources.file)).await;
            let text = text.and_then(|text| text.ok_or_else(|| "it is gone".to_owned()));
            let text = text.map_err(|problem| sources.file_error(problem));
            let reloaded = text.and_then(|text| sources.build::<T>(Some(text)));
            successful.set(reloaded.is_ok().into());
            match reloaded {
                Ok(loaded) => {
                    announce(&loaded, &warnings);
                    warnings = loaded.warnings;
                    sender.send_replace(Arc::new(loaded.config));
                    info!("configuration reloaded");
                }
                Err(error) => {
                    error!(error = error.to_string(), "keeping the last good configuration")
                }
            }
        }
    };
    (receiver, task)
}

fn announce<T: Config>(loaded: &Loaded<T>, already_given: &[String]) {
    logs::set_verbosity(loaded.config.klog().verbosity);
    for warning in loaded.warnings.iter().filter(|warning| !already_given.contains(warning)) {
        warn!("{warning}");
    }
}

/// Reports a change once two readings agree, so that a half-written file is not acted on.
pub struct Settled<T>(T);

impl<T: PartialEq + Clone> Settled<T> {
    const INTERVAL: Duration = Duration::from_millis(500);

    pub fn new(current: T) -> Self {
        Self(current)
    }

    pub async fn next_change(&mut self, mut read: impl FnMut() -> T) -> T {
        let mut previous = None;
        loop {
            tokio::time::sleep(Self::INTERVAL).await;
            let reading = read();
            if reading != self.0 && previous.as_ref() == Some(&reading) {
                self.0 = reading.clone();
                return reading;
            }
            previous = Some(reading);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_file_caught_while_it_is_written_is_passed_over() {
        let mut readings = ["old", "old", "", "ne", "new", "new"].into_iter();
        assert_eq!(Settled::new("old").next_change(|| readings.next().unwrap()).await, "new");
    }
}
