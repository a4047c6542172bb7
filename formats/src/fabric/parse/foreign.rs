//! Formats that people describe clusters in, and that Quorate does not read.

use std::fmt;

use crate::{Diagnostic, Source};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::fabric) enum Format {
    Bicep,
    BicepParameters,
    Terraform,
    PowerShell,
    PowerShellOutput,
}

impl Format {
    /// The format of text that is neither XML nor JSON, by its file's extension or else by its lines.
    pub(super) fn of(source: &Source) -> Option<Self> {
        let extension = source.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "bicep" => Some(Self::Bicep),
            "bicepparam" => Some(Self::BicepParameters),
            "tf" | "tfvars" | "hcl" => Some(Self::Terraform),
            "ps1" | "psm1" | "psd1" => Some(Self::PowerShell),
            _ => source.text.lines().take(1000).find_map(Self::of_line),
        }
    }

    fn of_line(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let (first, second) = (words.next()?, words.next().unwrap_or_default());
        let is_cmdlet = |word: &str| {
            word.split_once('-')
                .is_some_and(|(_, noun)| noun.starts_with("ServiceFabric") || noun.starts_with("AzServiceFabric"))
        };
        let is_property = ["NodeName", "ServiceName", "PartitionId", "ReplicaId", "ApplicationName"].contains(&first);
        Some(match first {
            "resource" | "variable" | "provider" | "module" | "data" if second.starts_with('"') => Self::Terraform,
            "terraform" | "locals" if second == "{" => Self::Terraform,
            "using" if second.starts_with('\'') => Self::BicepParameters,
            "resource" | "module" if words.next().is_some_and(|kind| kind.starts_with('\'')) => Self::Bicep,
            "param" | "var" | "targetScope" if line.contains('=') && !line.contains('$') => Self::Bicep,
            _ if is_property && (second == ":" || second.starts_with(char::is_uppercase)) => Self::PowerShellOutput,
            _ if is_cmdlet(first) || (first.starts_with('$') && second == "=") => Self::PowerShell,
            _ => return None,
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Bicep => "Bicep",
            Self::BicepParameters => "a Bicep parameter file",
            Self::Terraform => "Terraform",
            Self::PowerShell => "a PowerShell script",
            Self::PowerShellOutput => "the output of a PowerShell cmdlet",
        }
    }

    fn way_round(self) -> &'static str {
        match self {
            Self::Bicep => "run `az bicep build --file FILE`, and give the ARM template that it writes",
            Self::BicepParameters => "run `az bicep build-params --file FILE`, and give the JSON file that it writes",
            Self::Terraform => {
                "export what it deployed as an ARM template with `az group export`, or use `quorate capture`"
            }
            Self::PowerShell => "give the manifests that it deploys, or read the cluster with `quorate capture`",
            Self::PowerShellOutput => {
                "use `quorate capture`, or save the gateway's replies with `sfctl` or `Invoke-WebRequest`"
            }
        }
    }

    pub(in crate::fabric) fn refuse(self, source: &Source) -> Diagnostic {
        Diagnostic::in_file(&source.path, format!("this is {}, which Quorate does not read", self.name()))
            .help(self.way_round())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it is {}; {}", self.name(), self.way_round())
    }
}

/// The format of a file in a project, if it declares a Service Fabric cluster or service.
pub(in crate::fabric) fn declares_services(source: &Source) -> Option<Format> {
    let text = source.text.to_ascii_lowercase();
    let marks =
        ["microsoft.servicefabric/", "azurerm_service_fabric", "new-servicefabricservice", "new-azservicefabric"];
    Format::of(source).filter(|_| marks.iter().any(|mark| text.contains(mark)))
}
