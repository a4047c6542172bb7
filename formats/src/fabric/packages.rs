//! Finds an application's service manifests: among the given files, in its package, or in sibling projects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quorate_models::Name;
use rustc_hash::FxHashMap;

use super::Result;
use super::fields::applications as fields;
use super::item::{Item, shared_folders};
use super::parse::{MAX_DOCUMENT_BYTES, parse};
use super::warnings::Warnings;
use crate::Source;

/// The most folder entries that the search for one application looks at.
const MAX_ENTRIES: usize = 10_000;
const FILE_NAME: &str = "ServiceManifest.xml";

pub(super) type ServiceTypes = FxHashMap<Name, ServiceType>;

pub(super) struct ServiceType {
    pub(super) package: Name,
    pub(super) definition: Item,
    /// The service manifest that declares it, unless it is known only from a cluster's reply.
    pub(super) manifest: Option<Arc<Item>>,
}

/// The service types of every package that `manifest` imports.
pub(super) fn service_types(manifest: &Item, given: &[Item], warnings: &mut Warnings) -> Result<ServiceTypes> {
    let mut search = Search::new(&manifest.source.path);
    let mut types = ServiceTypes::default();
    for import in manifest.all("ServiceManifestImport") {
        let reference = import.need("ServiceManifestRef")?;
        let package: Name = reference.required("ServiceManifestName")?;
        let found = match best(given, reference, warnings) {
            Some(found) => Some(found),
            None => search.find(reference, warnings)?,
        };
        let Some(found) = found else {
            let message =
                format!("the service manifest `{package}` was not found, so what it says of placement is left out");
            warnings.add(message, |message| reference.error(message).help("give it as one more file"));
            continue;
        };
        fields::SERVICE_MANIFEST.check(&found, warnings);
        if reference.has("ServiceManifestVersion") && !agrees(&found, reference, "Version") {
            let message = format!("{} has another version of `{package}`, which is used", found.source.path.display());
            warnings.at(reference, message);
        }
        let found = Arc::new(found);
        for definition in found.list("ServiceTypes")? {
            let name: Name = definition
                .get("ServiceGroupTypeName")
                .map_or_else(|| definition.required("ServiceTypeName"), Item::read)?;
            let declared =
                ServiceType { package: package.clone(), definition: definition.clone(), manifest: Some(found.clone()) };
            if types.insert(name.clone(), declared).is_some() {
                warnings.rejected(definition, &name, "the service type is declared twice; this one is used");
            }
        }
    }
    Ok(types)
}

/// Whether a service manifest has the name or the version that `reference` asks for.
fn agrees(manifest: &Item, reference: &Item, key: &str) -> bool {
    let wanted = reference.get(&format!("ServiceManifest{key}")).and_then(Item::optional_value::<&str>);
    manifest.get(key).and_then(Item::optional_value) == wanted
}

/// The candidate with the name that `reference` asks for: of the right version if possible, and then the nearest.
fn best(candidates: &[Item], reference: &Item, warnings: &mut Warnings) -> Option<Item> {
    let rank = |candidate: &Item| (agrees(candidate, reference, "Version"), shared_folders(candidate, reference));
    let named = || candidates.iter().filter(|candidate| agrees(candidate, reference, "Name"));
    let chosen = named().max_by_key(|candidate| rank(candidate))?;
    if named().any(|other| rank(other) == rank(chosen) && other.source.text != chosen.source.text) {
        let message = format!("several service manifests have this name; {} is used", chosen.source.path.display());
        warnings.at(reference, message);
    }
    Some(chosen.clone())
}

/// Widens step by step, and reads no more than it needs.
struct Search {
    /// Folders still to search, nearest last, each with how many levels down its projects lie.
    steps: Vec<(PathBuf, usize)>,
    found: Vec<Item>,
    /// Files that could not be parsed, by their text, in case one is the manifest that is wanted.
    broken: Vec<(String, crate::Diagnostic)>,
    entries_left: usize,
}

impl Search {
    fn new(manifest: &Path) -> Self {
        let real = manifest.canonicalize().ok().filter(|path| path.is_file());
        let mut steps = Vec::new();
        if let Some(package) = real.as_deref().and_then(Path::parent) {
            steps.extend([(package.to_owned(), 0), (package.to_owned(), 1)]);
            if package.file_name().is_some_and(|name| name.eq_ignore_ascii_case("ApplicationPackageRoot")) {
                for (up, down) in [(2, 1), (2, 2), (3, 1), (3, 2)] {
                    steps.extend(package.ancestors().nth(up).map(|folder| (folder.to_owned(), down)));
                }
            }
        }
        steps.reverse();
        Self { steps, found: Vec::new(), broken: Vec::new(), entries_left: MAX_ENTRIES }
    }

    fn find(&mut self, reference: &Item, warnings: &mut Warnings) -> Result<Option<Item>> {
        let quoted = format!("\"{}\"", reference.required::<&str>("ServiceManifestName")?);
        loop {
            if let Some(found) = best(&self.found, reference, warnings) {
                return Ok(Some(found));
            }
            if let Some((_, error)) = self.broken.iter().find(|(text, _)| text.contains(&quoted)) {
                return Err(error.clone());
            }
            let Some((folder, depth)) = self.steps.pop() else { return Ok(None) };
            for path in self.candidates(&folder, depth) {
                self.read(&path);
            }
        }
    }

    fn candidates(&mut self, folder: &Path, depth: usize) -> Vec<PathBuf> {
        let mut paths = self.entries(folder);
        if depth == 0 {
            paths.retain(|path| path.to_string_lossy().to_lowercase().ends_with(&FILE_NAME.to_lowercase()));
            return paths;
        }
        for _ in 1..depth {
            paths = paths.iter().flat_map(|path| self.entries(path)).collect();
        }
        paths.iter().flat_map(|path| [path.join(FILE_NAME), path.join("PackageRoot").join(FILE_NAME)]).collect()
    }

    fn entries(&mut self, folder: &Path) -> Vec<PathBuf> {
        let listing = std::fs::read_dir(folder).into_iter().flatten().take(self.entries_left).flatten();
        let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
        self.entries_left -= paths.len();
        paths.retain(|path| path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.')));
        paths.sort();
        paths
    }

    fn read(&mut self, path: &Path) {
        let is_fit = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_DOCUMENT_BYTES as u64);
        let Some(Ok(source)) = is_fit.then(|| Source::read(path)) else { return };
        match parse(source.clone()) {
            Ok(document) => self.found.extend(document.is("ServiceManifest").then_some(document)),
            Err(error) => self.broken.push((source.text, error)),
        }
    }
}
