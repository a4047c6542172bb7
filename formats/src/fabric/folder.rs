//! Service Fabric's files in a folder, and the startup services in their standard place in a project.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

use super::item::{Item, is_one_of};
use super::parse::{MAX_DOCUMENT_BYTES, foreign, parse};
use super::warnings::Warnings;
use super::{Result, rest};
use crate::{Diagnostic, FileKind, Source};

/// The most files and folders below one folder. The saved replies of 100,000 partitions are half as many.
const MAX_ENTRIES: usize = 1_000_000;
const PACKAGE_ROOT: &str = "ApplicationPackageRoot";
/// The root elements of the files that are read though nobody named them or their folder.
const READ_UNASKED: [&str; 3] = ["ServiceManifest", "StartupServicesManifest", "StartupServices"];
/// A file with one of these names is read whatever it holds, so that damage to it is an error.
const STANDARD_NAMES: [&str; 5] = [
    "ClusterManifest.xml",
    "ClusterConfig.json",
    "ApplicationManifest.xml",
    "ServiceManifest.xml",
    "StartupServices.xml",
];
/// A JSON file that cannot be parsed is an error if it holds one of these. A template holds one of the first two.
const JSON_MARKS: [&str; 6] = [
    "\"microsoft.servicefabric/",
    "\"nodetyperef\"",
    "\"continuationtoken\"",
    "\"servicekind\"",
    "\"manifest\"",
    "loadmetric",
];

/// Finds each file once.
pub(super) struct Finder {
    seen: FxHashSet<PathBuf>,
}

impl Finder {
    /// A finder that passes over the files that the user `named`.
    pub(super) fn new<'a>(named: impl Iterator<Item = &'a Source>) -> Self {
        Self { seen: named.filter_map(|source| source.path.canonicalize().ok()).collect() }
    }

    /// Service Fabric's files below `folder`, in the order of their paths.
    pub(super) fn search(&mut self, folder: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
        let (mut documents, mut holds_any) = (Vec::new(), false);
        let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
        for (count, entry) in walk.filter_entry(|entry| entry.depth() == 0 || !is_passed_over(entry)).enumerate() {
            let entry =
                entry.map_err(|error| Diagnostic::in_file(folder, format!("cannot read the folder: {error}")))?;
            if count > MAX_ENTRIES {
                let error = Diagnostic::in_file(folder, format!("the folder has more than {MAX_ENTRIES} entries"));
                return Err(error.help("name a folder further down, or the files"));
            }
            if let Some(document) = read(entry.path(), warnings)? {
                holds_any = true;
                documents.extend(self.is_new(entry.path()).then_some(document));
            }
        }
        if !holds_any {
            let error = Diagnostic::in_file(
                folder,
                "this folder holds none of Service Fabric's manifests, ARM templates or replies",
            );
            return Err(error.help("name a problem file itself; Bicep must be built to JSON first"));
        }
        Ok(documents)
    }

    /// The startup services and their parameter files in the project that `manifest` belongs to.
    pub(super) fn startup_files(&mut self, manifest: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
        let is_in_root = |path: &Path| path.parent().is_some_and(|folder| has_name(folder, PACKAGE_ROOT));
        let project = match manifest.parent() {
            Some(root) if is_in_root(manifest) => root.parent().map(Path::to_owned),
            Some(root) if manifest.canonicalize().is_ok_and(|real| is_in_root(&real)) => Some(root.join("..")),
            _ => None,
        };
        let Some(project) = project.filter(|_| manifest.is_file()) else { return Ok(Vec::new()) };
        let mut documents = Vec::new();
        let project = if project.as_os_str().is_empty() { ".".into() } else { project };
        let is_standard = |entry: &DirEntry| {
            entry.depth() != 1
                || ["StartupServices.xml", "StartupServiceParameters"].iter().any(|name| has_name(entry.path(), name))
        };
        for entry in
            WalkDir::new(project).max_depth(2).sort_by_file_name().into_iter().filter_entry(is_standard).flatten()
        {
            let document = read(entry.path(), warnings)?
                .filter(|file| file.is("StartupServicesManifest") || file.is("StartupServices"));
            documents.extend(document.filter(|_| self.is_new(entry.path())));
        }
        Ok(documents)
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.into()))
    }
}

/// Hidden entries, and what a build writes: copies of the manifests, which may be stale.
fn is_passed_over(entry: &DirEntry) -> bool {
    let path = entry.path();
    let is_built = ["bin", "obj", "node_modules"].iter().any(|name| has_name(path, name))
        || (has_name(path, "pkg") && path.with_file_name(PACKAGE_ROOT).is_dir());
    is_built || entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn has_name(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Xml,
    Json,
    /// Bicep, Terraform or PowerShell.
    Script,
}

/// What the file at `path` may hold, by its extension or, where that says nothing, by how it begins.
fn content(path: &Path) -> Option<Content> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "xml" => Some(Content::Xml),
        "json" | "jsonc" => Some(Content::Json),
        "bicep" | "tf" | "ps1" => Some(Content::Script),
        "" | "txt" if path.is_file() => match beginning(File::open(path).ok()?).trim_start().chars().next()? {
            '<' => Some(Content::Xml),
            '{' => Some(Content::Json),
            _ => None,
        },
        _ => None,
    }
}

fn beginning(file: impl Read) -> String {
    let mut start = Vec::new();
    // What was read before a failure is all that can be judged.
    let _ = file.take(1 << 16).read_to_end(&mut start);
    encoding_rs::UTF_8.decode(&start).0.into()
}

/// The file at `path`, if it is one of Service Fabric's.
fn read(path: &Path, warnings: &mut Warnings) -> Result<Option<Item>> {
    let Some(content) = content(path) else { return Ok(None) };
    let Some(file) = path.metadata().ok().filter(|file| file.is_file()) else { return Ok(None) };
    let mut pass_over = |why: &str| {
        warnings.general(format!("{} is passed over: {why}", path.display()));
        Ok(None)
    };
    if file.len() > MAX_DOCUMENT_BYTES as u64 {
        return pass_over("it is larger than any of Service Fabric's files may be");
    }
    let is_named_as_one = STANDARD_NAMES.iter().any(|name| has_name(path, name));
    let source = match Source::read(path) {
        Err(_) if content == Content::Script => return Ok(None),
        Err(error) if !is_named_as_one => return pass_over(error.message()),
        source => source?,
    };
    match content {
        Content::Script => {
            foreign::declares_services(&source).map_or(Ok(None), |format| pass_over(&format.to_string()))
        }
        Content::Xml => {
            let is_own = has_root(&source.text, &READ_UNASKED)
                || has_root(&source.text, &["ClusterManifest", "ApplicationManifest"])
                || (has_root(&source.text, &["Application"]) && source.text.contains("fabric"));
            (is_own || is_named_as_one).then(|| parse(source)).transpose()
        }
        Content::Json => {
            let holds = |marks: &[&str]| {
                let text = source.text.to_ascii_lowercase();
                marks.iter().any(|mark| text.contains(mark))
            };
            let is_quorates = !source.text.trim_start().is_empty() && FileKind::of(&source) != FileKind::Other;
            if is_quorates && !holds(&JSON_MARKS) {
                return Ok(None);
            }
            match parse(source.clone()) {
                Err(error) if is_named_as_one || holds(&JSON_MARKS) => Err(error),
                Err(error) => pass_over(error.message()),
                Ok(_) if is_quorates => Ok(None),
                Ok(template) if template.has("resources") => Ok(holds(&JSON_MARKS[..2]).then_some(template)),
                Ok(document) => Ok(is_fabric_json(&document).then_some(document)),
            }
        }
    }
}

fn is_fabric_json(document: &Item) -> bool {
    let is_parameter_file = document.get("parameters").is_some_and(|given| {
        given.members().iter().any(|entry| entry.written("value").is_some() || entry.has("reference"))
    });
    let wrapped = document.any(&["Manifest", "ClusterConfiguration"]).and_then(Item::optional_value::<&str>);
    is_parameter_file
        || wrapped.is_some_and(|text| text.trim_start_matches('\u{feff}').starts_with(['<', '{']))
        || document.descend(&["properties", "nodeTypes"]).is_some()
        || rest::is_reply(document)
}

fn has_root(text: &str, tags: &[&str]) -> bool {
    root_tag(text).is_some_and(|root| is_one_of(root, tags))
}

/// The tag of the first element, found without parsing.
fn root_tag(mut text: &str) -> Option<&str> {
    loop {
        let rest = text.trim_start().strip_prefix('<')?;
        text = match rest.strip_prefix("!--") {
            Some(comment) => comment.split_once("-->")?.1,
            None if rest.starts_with(['?', '!']) => rest.split_once('>')?.1,
            None => {
                return rest.split(|next: char| next.is_whitespace() || "/>".contains(next)).next()?.rsplit(':').next();
            }
        };
    }
}

/// Whether an import may read the `file` at `path` though nobody names it. More are read `with_folders` as inputs.
pub fn may_be_read_unasked(path: &Path, file: impl Read, with_folders: bool) -> bool {
    has_root(&beginning(file), &READ_UNASKED)
        || (with_folders && !matches!(read(path, &mut Warnings::default()), Ok(None)))
}

pub(super) fn file_name(document: &Item) -> Cow<'_, str> {
    document.source.path.file_name().unwrap_or_default().to_string_lossy()
}

pub(super) fn is_named(document: &Item, name: &str) -> bool {
    has_name(&document.source.path, name)
}

/// Of files that are alternatives, the only one, or the one with the `usual` name, or none.
pub(super) fn choose<'a>(files: &[&'a Item], usual: &str, warnings: &mut Warnings) -> Vec<&'a Item> {
    let [first, _, ..] = files else { return files.to_vec() };
    let chosen = files.iter().copied().find(|file| is_named(file, usual));
    let message = match chosen {
        Some(file) => format!("of {} parameter files, {} is used", files.len(), file.source.path.display()),
        None => format!("of {} parameter files such as {}, none is used", files.len(), first.source.path.display()),
    };
    warnings.add(message, |message| Diagnostic::new(message).help("to use another, name it beside the folder"));
    Vec::from_iter(chosen)
}
