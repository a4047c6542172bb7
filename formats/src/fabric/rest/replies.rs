//! The replies at hand, by the call that each answers.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::call::{self, Call, Reply};
use crate::fabric::Result;
use crate::fabric::item::Item;

/// An application type's name and version.
type Version<'a> = (&'a str, &'a str);

/// The pages of each reply. The order is that of the calls, so the problem does not depend on timing.
#[derive(Default)]
pub(in crate::fabric) struct Replies(pub(super) BTreeMap<Call, Vec<Item>>);

impl Replies {
    /// Keeps `reply`, or hands it back if it only wraps a manifest.
    pub(in crate::fabric) fn add(&mut self, reply: Reply) -> Option<Item> {
        if matches!(reply.call, Call::ClusterManifest | Call::ApplicationManifest(..)) {
            return Some(reply.body);
        }
        self.0.entry(reply.call).or_default().push(reply.body);
        None
    }

    /// Refuses a listing without its last page. `empty_pages` last pages were seen that name no listing.
    pub(in crate::fabric) fn check_complete(&self, mut empty_pages: usize) -> Result<()> {
        for pages in self.0.values() {
            let tokens = pages.iter().map(call::continuation).collect::<Result<Vec<_>>>()?;
            if !tokens.contains(&None) {
                let cut_off = || {
                    let error =
                        pages[pages.len() - 1].error("this listing is cut off: it ends on a continuation token");
                    error.help("fetch the following pages and give them too")
                };
                empty_pages = empty_pages.checked_sub(1).ok_or_else(cut_off)?;
            }
        }
        Ok(())
    }

    pub(super) fn has_replica_lists(&self) -> bool {
        self.0.keys().any(|call| matches!(call, Call::Replicas(_)))
    }

    pub(super) fn single(&self, call: &Call) -> Option<&Item> {
        self.0.get(call)?.last()
    }

    /// The members of all pages, or `None` if there is no such reply.
    pub(super) fn listed(&self, call: &Call) -> Result<Option<Vec<&Item>>> {
        let Some(pages) = self.0.get(call) else { return Ok(None) };
        let pages = pages.iter().map(call::items).collect::<Result<Vec<_>>>()?;
        Ok(Some(pages.into_iter().flatten().collect()))
    }

    pub(in crate::fabric) fn applications_by_type(&self) -> Result<FxHashMap<Version<'_>, Vec<&Item>>> {
        let mut by_type: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for listed in self.listed(&Call::Applications)?.unwrap_or_default() {
            by_type.entry((listed.required("TypeName")?, listed.required("TypeVersion")?)).or_default().push(listed);
        }
        Ok(by_type)
    }

    /// A saved list of service types does not name its application type, and is offered to all.
    pub(in crate::fabric) fn service_types(&self, (name, version): Version) -> Result<Vec<&Item>> {
        let own = self.listed(&Call::ServiceTypes(name.into(), version.into()))?;
        Ok(own.or(self.listed(&Call::ServiceTypes("".into(), "".into()))?).unwrap_or_default())
    }
}
