//! What a host runs and supports, and the status that it would give a section.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value};

use super::components::{Component, kubelet_check};
use super::distributions;
use super::host::Host;
use super::journal::Journal;
use super::running::unquoted;
use super::sections::{boot, status};
use crate::api::{Acknowledgement, CgroupMode, HostReportSpec, Impact, Section, SectionState};
use crate::model::cgroups;
use crate::model::sections::{Content, restoring_revision};

/// Without a `journal`, the one on the host is read.
pub fn describe(host: &dyn Host, journal: Option<&Journal>, now: Timestamp) -> HostReportSpec {
    let described = match journal {
        Some(journal) => boot::describe(host, journal, now),
        None => Journal::open(host).and_then(|journal| boot::describe(host, &journal, now)),
    };
    let mut report = described.unwrap_or_else(|error| HostReportSpec {
        boot_id: host.boot_id().unwrap_or_default(),
        failure: Some(error.to_string()),
        ..HostReportSpec::default()
    });
    report.distribution = distributions::find(host).name().into();
    if let Some(refusal) =
        super::loaders::find(host).and_then(|loader| loader.check_host(host).err())
    {
        report.unsupported.entry(Section::Boot.field().into()).or_insert(refusal.to_string());
    }
    for section in Section::ALL {
        let components = distributions::components(host, section, journal);
        let reason = components.iter().find_map(|one| one.why_unsupported(host));
        if section == Section::Kubelet && reason.is_none() {
            let kubelet = distributions::kubelet(host, journal);
            let record = journal.and_then(|journal| journal.components.get(kubelet.name()));
            report.kubelet =
                Some(kubelet.facts(host, &record.cloned().unwrap_or_default().changes));
            report.kubelet_file = Some(kubelet.file());
        }
        report.unsupported.extend(reason.map(|reason| (section.field().into(), reason)));
    }
    report
}

/// The status that the host would give `content`. A report does not hold the components' files,
/// so a component that can be changed is taken to need its restart.
pub fn predict(host: &HostReportSpec, content: &Content) -> Acknowledgement {
    let section = content.section();
    let is_restore = content.revision() == restoring_revision();
    let found = match (content, &host.failure, host.unsupported.get(section.field())) {
        (_, Some(failure), _) => status(SectionState::Failed, failure),
        (Content::Boot(spec), ..) => boot::assess(host, Some(spec)),
        (.., Some(_)) if is_restore => status(SectionState::Applied, ""),
        (.., Some(reason)) => status(SectionState::Unsupported, reason),
        _ if Impact::of(section) == Impact::None => status(SectionState::Applied, ""),
        _ => status(SectionState::Pending, "it needs a restart"),
    };
    Acknowledgement { revision: content.revision().into(), ..found }
}

/// Why a host's kubelet would not take these fields.
pub fn predict_kubelet(
    host: &HostReportSpec,
    version: Option<&str>,
    fields: &Map<String, Value>,
) -> Option<String> {
    kubelet_check::predict(
        host.kubelet.as_ref()?,
        version,
        host.memory_bytes.map(|bytes| bytes as u64),
        fields,
    )
}

/// The report after a reboot into `arguments` that has worked.
pub fn after_reboot(
    host: &HostReportSpec,
    arguments: &[String],
    host_files: String,
) -> HostReportSpec {
    let mode = match cgroups::take_mode(arguments).0 {
        CgroupMode::Unset => {
            host.original_cgroup_mode.or(host.cgroup_mode).unwrap_or(CgroupMode::V2)
        }
        chosen => chosen,
    };
    HostReportSpec {
        managed_arguments: unquoted(&boot::to_stage(host, arguments)),
        host_files,
        cgroup_mode: Some(mode),
        rebooting_into: None,
        failed_revision: None,
        trial: None,
        ..host.clone()
    }
}
