//! The commands that describe Quorate to other tools: `schema`, `completions` and `man`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;
use quorate::formats::{plan_file, problem_file};

use super::output::{self, Output};
use super::{Answer, Cli};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the JSON Schema of the problem file or the plan file
    #[command(after_help = "Example:\n  quorate schema problem -o problem.schema.json")]
    Schema {
        /// Which file
        #[arg(value_enum, default_value = "problem")]
        file: File,
        /// Write the schema here [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  source <(quorate completions bash)\n  \
        quorate completions powershell | Out-String | Invoke-Expression")]
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write one for each command
    #[command(after_help = "Examples:\n  quorate man | man -l -\n  quorate man -o ~/.local/share/man/man1")]
    Man {
        /// Write every command's page into this folder
        #[arg(short, long, value_name = "FOLDER")]
        output: Option<PathBuf>,
    },
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub(super) enum File {
    Problem,
    Plan,
}

impl Command {
    pub(super) fn run(self) -> Result<Answer> {
        match self {
            Self::Schema { file, output } => {
                let schema = if let File::Problem = file { problem_file::schema() } else { plan_file::schema() };
                Output::without_inputs(output.as_deref())?.write(|out| writeln!(out, "{schema:#}"))?;
            }
            Self::Completions { shell } => {
                // The generator panics on a failed write, so it gets memory to write to.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "quorate", &mut script);
                output::write_stdout(|out| out.write_all(&script))?;
            }
            Self::Man { output: None } => output::write_stdout(|out| write_page(&Cli::command(), out))?,
            Self::Man { output: Some(folder) } => {
                fs::create_dir_all(&folder).with_context(|| format!("{}: cannot make the folder", folder.display()))?;
                let mut top = Cli::command().disable_help_subcommand(true);
                top.build();
                write_pages(&top, &folder)?;
            }
        }
        Ok(Answer::Yes)
    }
}

fn write_pages(command: &clap::Command, folder: &Path) -> Result<()> {
    let path = folder.join(format!("{}.1", command.get_display_name().unwrap_or(command.get_name())));
    Output::without_inputs(Some(&path))?.write(|out| write_page(command, out))?;
    command.get_subcommands().try_for_each(|below| write_pages(below, folder))
}

fn write_page(command: &clap::Command, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).source(concat!("Quorate ", env!("CARGO_PKG_VERSION"))).render(&mut page)?;
    // The generator has one fixed title for whatever follows the flags.
    out.write_all(String::from_utf8_lossy(&page).replace(".SH EXTRA", ".SH USAGE").as_bytes())
}
