//! Which parameter files and startup services go with which application manifest.

use rustc_hash::FxHashSet;

use crate::fabric::fields::applications as fields;
use crate::fabric::inputs::Inputs;
use crate::fabric::item::{Item, shared_folders};
use crate::fabric::warnings::Warnings;
use crate::fabric::{Result, folder};

/// Visual Studio's name for the parameters of a real cluster. The others in a project are for a developer's machine.
const USUAL_PARAMETERS: &str = "Cloud.xml";

/// The files that go with one manifest. Of each kind, those that the user named win over those that were found.
#[derive(Clone, Default)]
pub(super) struct Companions<'a> {
    named: Vec<&'a Item>,
    found: Vec<&'a Item>,
}

impl<'a> Companions<'a> {
    /// The companions of each application manifest.
    pub(super) fn sort(inputs: &'a Inputs, warnings: &mut Warnings) -> Result<Vec<Self>> {
        let mut all = vec![Self::default(); inputs.applications.len()];
        for (file, position) in &inputs.companions {
            fields::COMPANION.check(file, warnings);
            let is_found = inputs.is_found(file);
            match owner(file, *position, is_found, &inputs.applications)? {
                Some(index) if is_found => all[index].found.push(file),
                Some(index) => all[index].named.push(file),
                None if is_found => {
                    warnings.at(file, "this file is passed over, since no application manifest was found")
                }
                None => return Err(file.error("this file needs its ApplicationManifest.xml beside it")),
            }
        }
        Ok(all)
    }

    fn with_root(&self, tag: &str) -> [Vec<&'a Item>; 2] {
        [&self.named, &self.found].map(|files| files.iter().copied().filter(|file| file.is(tag)).collect())
    }

    /// The files that each make an application. Found ones are alternatives, of which one is used if none `exists`.
    pub(super) fn parameter_files(&self, exists: bool, warnings: &mut Warnings) -> Vec<&'a Item> {
        match self.with_root("Application") {
            [named, found] if named.is_empty() && !exists => folder::choose(&found, USUAL_PARAMETERS, warnings),
            [named, _] => named,
        }
    }

    /// The lists of startup services. Found ones count only if `may_find`.
    pub(super) fn startup_services(&self, may_find: bool) -> Vec<&'a Item> {
        let [named, found] = self.with_root("StartupServicesManifest");
        if named.is_empty() && may_find { found } else { named }
    }

    /// The values for the startup services of the application that `origin` makes.
    ///
    /// A project pairs them with a parameter file by giving both one name.
    pub(super) fn startup_values(&self, origin: &Item, is_found: bool, warnings: &mut Warnings) -> Vec<&'a Item> {
        let [named, found] = self.with_root("StartupServices");
        let is_paired = |file: &&Item| origin.is("Application") && folder::is_named(file, &folder::file_name(origin));
        let paired = Vec::from_iter(if named.is_empty() { &found } else { &named }.iter().copied().filter(is_paired));
        if !paired.is_empty() || !named.is_empty() {
            return if paired.is_empty() { named } else { paired };
        } else if origin.is("Application") && !found.is_empty() {
            warnings.at(origin, "no startup service parameters have this file's name, so their defaults are used");
        } else if is_found {
            return folder::choose(&found, USUAL_PARAMETERS, warnings);
        }
        Vec::new()
    }
}

/// A parameter file does not name its type. One that the user named goes to the manifest that declares its
/// parameters. Then any goes to the nearest on disk, and then to the one given last before it.
fn owner(companion: &Item, position: usize, is_found: bool, manifests: &[Item]) -> Result<Option<usize>> {
    let given = if companion.is("Application") && !is_found { companion.pairs("Parameters")? } else { Vec::new() };
    let mut best = None;
    for (index, manifest) in manifests.iter().enumerate() {
        let declared: FxHashSet<_> =
            manifest.pairs("Parameters")?.iter().map(|found| found.key.to_lowercase()).collect();
        let matched = given.iter().filter(|parameter| declared.contains(&parameter.key.to_lowercase())).count();
        best = best.max(Some((matched, shared_folders(companion, manifest), index < position, index)));
    }
    Ok(best.map(|(.., index)| index))
}
