//! What a task is, and how one is found, listed and run.

use crate::shell;
use anyhow::{Context, Result, bail, ensure};
use std::time::Instant;
use xshell::Shell;

pub struct Task {
    pub name: &'static str,
    pub about: &'static str,
    pub action: Action,
}

pub enum Action {
    Plain(fn(&Shell) -> Result<()>),
    /// The text describes the arguments.
    With(&'static str, fn(&Shell, &[&str]) -> Result<()>),
    /// The arguments name the steps to run; without any, all run.
    Steps(&'static [Task]),
}

impl Task {
    /// Each task starts at the root of the checkout, with none of the variables that another has set.
    pub fn run(&self, arguments: &[&str]) -> Result<()> {
        match self.action {
            Action::Plain(_) if !arguments.is_empty() => bail!("{} takes no arguments", self.name),
            Action::Plain(action) => action(&shell::new()?),
            Action::With(_, action) => action(&shell::new()?, arguments),
            Action::Steps(steps) if arguments.is_empty() => run_each(steps.iter().collect()),
            Action::Steps(steps) => {
                run_each(arguments.iter().map(|name| find(steps, name)).collect::<Result<_>>()?)
            }
        }
    }
}

/// Goes on after a failure, so that one run shows them all.
fn run_each(steps: Vec<&Task>) -> Result<()> {
    let mut failed = vec![];
    for step in steps {
        println!("-- {}", step.name);
        let start = Instant::now();
        if let Err(error) = step.run(&[]) {
            eprintln!("FAILED: {error:#}");
            failed.push(step.name);
        }
        println!("-- {} took {} s", step.name, start.elapsed().as_secs());
    }
    ensure!(failed.is_empty(), "{}", failed.join(", "));
    Ok(())
}

pub fn find<'a>(tasks: &'a [Task], name: &str) -> Result<&'a Task> {
    tasks.iter().find(|task| task.name == name).with_context(|| {
        let names: Vec<_> = tasks.iter().map(|task| task.name).collect();
        format!("`{name}` is none of: {}", names.join(" "))
    })
}

/// A line for each task, with its steps indented below it.
pub fn list(tasks: &[Task]) -> String {
    let mut text = String::new();
    for task in tasks {
        let (arguments, steps) = match task.action {
            Action::Plain(_) => ("", &[][..]),
            Action::With(arguments, _) => (arguments, &[][..]),
            Action::Steps(steps) => ("[STEP...]", steps),
        };
        text += &format!("{:<28}{}\n", format!("{} {arguments}", task.name), task.about);
        for step in steps {
            text += &format!("    {:<24}{}\n", step.name, step.about);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: Task = Task {
        name: "group",
        about: "",
        action: Action::Steps(&[
            Task { name: "bad", about: "", action: Action::Plain(|_| bail!("planted")) },
            Task { name: "good", about: "", action: Action::Plain(|_| Ok(())) },
        ]),
    };

    #[test]
    fn a_failing_or_unknown_step_fails_its_task() {
        assert!(GROUP.run(&["good"]).is_ok());
        assert_eq!(GROUP.run(&[]).unwrap_err().to_string(), "bad");
        assert_eq!(GROUP.run(&["good", "ugly"]).unwrap_err().to_string(), "`ugly` is none of: bad good");
    }
}
