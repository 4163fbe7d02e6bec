//! The operator as a process: failures, limits and telemetry.

pub mod api_failures;
pub mod election;
pub mod limits;
pub mod telemetry;
pub mod traces;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        api_failures::trials(),
        election::trials(),
        limits::trials(),
        telemetry::trials(),
        traces::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
