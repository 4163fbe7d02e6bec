//! Labels: the agent, the rules and the Nodes that they change.

pub mod agent;
pub mod case_recording;
pub mod cases;
pub mod label_loss;
pub mod labeler;
pub mod nfd_differences;
pub mod nodes;
pub mod openshift_nfd;
pub mod passes;
pub mod rule_status;
pub mod sharing;
pub mod topology;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        agent::trials(),
        cases::trials(),
        label_loss::trials(),
        labeler::trials(),
        nfd_differences::trials(),
        nodes::trials(),
        openshift_nfd::trials(),
        passes::trials(),
        rule_status::trials(),
        sharing::trials(),
        topology::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
