//! `${NAME}` and its relatives.

use std::path::{Path, PathBuf};

use crate::check::is_variable_name;
use crate::invalid::{Field, Invalid, excerpt};

pub(crate) struct Variables<'a> {
    pub(crate) env: &'a dyn Fn(&str) -> Option<String>,
    pub(crate) file: &'a Path,
}

impl Variables<'_> {
    /// A variable's value is not expanded in its turn.
    pub(super) fn expand(&self, field: &Field, text: &str) -> Result<String, Invalid> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, (reference, after))) =
            rest.split_once("${").and_then(|(before, opened)| Some((before, opened.split_once('}')?)))
        {
            expanded += before;
            expanded += &self.value(reference).map_err(|reason| field.invalid(reason))?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn value(&self, reference: &str) -> Result<String, String> {
        let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
        let name = match name {
            "workspaceFolder" => return Ok(self.project()?.display().to_string()),
            "workspaceFolderBasename" => {
                return Ok(self.project()?.file_name().unwrap_or_default().display().to_string());
            }
            "pathSeparator" | "/" => return Ok(std::path::MAIN_SEPARATOR.into()),
            "userHome" => "HOME",
            name => name.strip_prefix("env:").unwrap_or(name),
        };
        if !is_variable_name(name) {
            return Err(format!("only an editor can fill in ${{{}}}; use a variable, as ${{NAME}}", excerpt(name)));
        }
        // A file of variables with CRLF leaves a line ending behind.
        let value = (self.env)(name).map(|value| value.trim_end_matches(['\r', '\n']).to_owned());
        match (value, default) {
            (Some(value), Some(default)) if value.is_empty() => Ok(default.to_owned()),
            (Some(value), _) => Ok(value),
            (None, Some(default)) => Ok(default.to_owned()),
            (None, None) => Err(format!("the environment variable {} is not set", excerpt(name))),
        }
    }

    /// The file's folder, or the one above it for `.vscode/mcp.json` and the like.
    fn project(&self) -> Result<PathBuf, String> {
        let mut path = std::path::absolute(self.file).map_err(|error| format!("cannot find this folder: {error}"))?;
        path.pop();
        if [".vscode", ".cursor", ".gemini", ".roo"].iter().any(|settings| path.ends_with(settings)) {
            path.pop();
        }
        Ok(path)
    }
}
