//! `--config FILE`: turns each key of a TOML file into the flag of the same name. clap then parses
//! those with the command line, so the keys and the flags cannot drift apart.

use super::text_file::read_text;
use anyhow::{Context, anyhow, bail};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use std::ffi::OsString;
use std::path::PathBuf;
use toml::Value;

const QUOTE_HINT: &str = "; write a Windows path in single quotes, where a backslash is plain";

/// Returns the program's arguments, followed by a flag for each key of the configuration file that
/// the command line does not set itself.
pub fn arguments(mut program: Command) -> anyhow::Result<Vec<OsString>> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    // Mistakes on the command line are left for the real parse to report.
    let given = program
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(&arguments);
    program.build();
    if let Ok(given) = given
        && let Some((name, given)) = given.subcommand()
        && let Some(command) = program.find_subcommand(name)
        && let Ok(Some(file)) = given.try_get_one::<PathBuf>("config")
    {
        let flags = flags(&read_text(file, 1)?, command, given);
        let flags = flags.with_context(|| format!("in {}", file.display()))?;
        arguments.extend(flags.into_iter().map(OsString::from));
    }
    Ok(arguments)
}

/// Turns a file's text into flags for `command`. Every key that the command reads is checked, but
/// one whose flag is in `given` is left out.
fn flags(text: &str, command: &Command, given: &ArgMatches) -> anyhow::Result<Vec<String>> {
    // The parser's own display quotes the line, which may hold the token.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let line = before.filter(|&byte| byte == b'\n').count() + 1;
        let has_backslash = text
            .lines()
            .nth(line - 1)
            .is_some_and(|it| it.contains('\\'));
        let hint = if has_backslash { QUOTE_HINT } else { "" };
        anyhow!("line {line}: {}{hint}", error.message())
    })?;
    let options = command
        .get_arguments()
        .filter_map(|arg| Some((arg.get_long()?, arg)));
    let options: Vec<_> = options
        .filter(|(long, _)| !["config", "help", "test-alert", "timer"].contains(long))
        .collect();
    // The other commands read a miner's file only to find its state folder.
    let is_the_files_owner = ["mine", "relay"].contains(&command.get_name());
    let mut all = Vec::new();
    for (key, value) in table {
        let spelled = key.to_lowercase().replace('_', "-");
        if !is_the_files_owner && spelled != "state-dir" {
            continue;
        }
        let Some(&(long, arg)) = options.iter().find(|(long, _)| *long == spelled) else {
            let known: Vec<_> = options
                .iter()
                .filter(|(_, arg)| !arg.is_hide_set())
                .map(|(long, _)| *long)
                .collect();
            bail!("unknown key {key:?}; the keys are {}", known.join(", "));
        };
        let flags = spell(long, arg, value).and_then(|flags| check(command, flags));
        let flags = flags.with_context(|| format!("the key {key:?}"))?;
        if given.value_source(arg.get_id().as_str()) != Some(ValueSource::CommandLine) {
            all.extend(flags);
        }
    }
    Ok(all)
}

/// Writes one key's value as flags: one for each element of an array, and none for a switch that is
/// `false`.
fn spell(long: &str, arg: &Arg, value: Value) -> anyhow::Result<Vec<String>> {
    let is_path = ["cookie", "log-file", "state-dir"].contains(&long);
    let flag = |value| match (value, arg.get_action().takes_values()) {
        (Value::Boolean(on), false) => Ok(on.then(|| format!("--{long}"))),
        (_, false) => bail!("it must be true or false"),
        // A control character in a path comes from an escape such as `\n` or `\t`, where the user
        // meant a backslash and a letter.
        (Value::String(text), true) if is_path && text.contains(char::is_control) => {
            bail!("it holds an escape{QUOTE_HINT}")
        }
        (Value::String(text), true) => Ok(Some(format!("--{long}={text}"))),
        (Value::Integer(number), true) => Ok(Some(format!("--{long}={number}"))),
        (Value::Float(number), true) => Ok(Some(format!("--{long}={number}"))),
        (other, true) => bail!(
            "it must be a string or a number, not a {}",
            other.type_str()
        ),
    };
    let values = match value {
        Value::Array(values) => values,
        value => vec![value],
    };
    let flags = values.into_iter().map(flag);
    flags.filter_map(Result::transpose).collect()
}

/// Parses one key's flags alone, so that a bad value is blamed on the file.
fn check(command: &Command, flags: Vec<String>) -> anyhow::Result<Vec<String>> {
    let command = command.clone().no_binary_name(true);
    match command.try_get_matches_from(&flags) {
        Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
            let message = error.to_string();
            let first = message.lines().next().unwrap_or_default();
            bail!("{}", first.trim_start_matches("error: "))
        }
        _ => Ok(flags),
    }
}
