//! Gets the files that the section `boot` names: from the host's own copy, or else from their SealedFileSet.

use std::sync::Arc;

use super::engine::Environment;
use super::host::Host;
use super::sections::boot::files;
use super::sections::status;
use crate::api::{Acknowledgement, BootSpec, FileSetRef, HostFiles, SectionState};
use crate::model::sealing::ApplierKey;
use crate::model::sections::{revision_of_boot, revision_of_files};

/// The applier's key, and the set that it has last opened.
pub struct FileSets {
    key: ApplierKey,
    last: Option<(String, Arc<HostFiles>)>,
}

impl FileSets {
    pub fn new(key: ApplierKey) -> Self {
        Self { key, last: None }
    }

    /// Puts the files themselves in `boot`. Gives the status to report instead while they are not to be had.
    pub fn open(
        &mut self,
        boot: &mut BootSpec,
        host: &dyn Host,
        environment: &dyn Environment,
    ) -> Result<(), Box<Acknowledgement>> {
        let Some(set) = &boot.files else {
            self.last = None;
            return Ok(());
        };
        let name = format!("{}/{:?}", boot.revision, boot.kernel_arguments);
        if self.last.as_ref().is_none_or(|(known, _)| *known != name) {
            let files = Arc::new(self.fetch(set, host, environment)?);
            let whole = BootSpec { host_files: Some(files.clone()), ..boot.clone() };
            if revision_of_files(&files) != set.digest || revision_of_boot(&whole) != boot.revision
            {
                let message = "the section does not have the digest of its arguments and files";
                return Err(status(SectionState::Failed, message).into());
            }
            self.last = Some((name, files));
        }
        boot.host_files = self.last.as_ref().map(|(_, files)| files.clone());
        Ok(())
    }

    fn fetch(
        &self,
        set: &FileSetRef,
        host: &dyn Host,
        environment: &dyn Environment,
    ) -> Result<HostFiles, Box<Acknowledgement>> {
        if let Some(files) = files::stored_set(host, &set.digest)
            .filter(|files| revision_of_files(files) == set.digest)
        {
            return Ok(files);
        }
        let asking = |message: String| Acknowledgement {
            public_key: Some(self.key.public()),
            ..status(SectionState::Pending, message)
        };
        let key = set.sealed_key.as_ref().and_then(|sealed| self.key.unseal(sealed));
        let key = key.ok_or_else(|| asking("it waits for the key of its files".into()))?;
        let content = environment
            .read_file_set(&set.name)
            .map_err(|error| asking(format!("it waits for its files: {error}")))?;
        key.decrypt(&content).ok_or_else(|| {
            let message =
                format!("SealedFileSet {} is damaged; delete it to have it stored again", set.name);
            status(SectionState::Failed, message).into()
        })
    }
}
