//! The commands for people.

pub mod compat;
pub mod explain_and_status;
pub mod flags;
pub mod inspect;
pub mod manual;
pub mod plan;
pub mod plan_live;
pub mod plan_offline;
pub mod profile_checks;
pub mod pull_requests;
pub mod verify;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        compat::trials(),
        explain_and_status::trials(),
        flags::trials(),
        inspect::trials(),
        manual::trials(),
        plan::trials(),
        plan_live::trials(),
        plan_offline::trials(),
        profile_checks::trials(),
        pull_requests::trials(),
        verify::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
