//! Programs that run another: `sudo`, `env`, `xargs`, `sh -c` and their like.

use std::path::PathBuf;

use super::shell::{SimpleCommand, UNKNOWN};

/// What a command turns out to run.
pub enum Inner {
    Command(SimpleCommand),
    Script(String),
    /// A script from a pipe, which cannot be read before it runs.
    Unseen,
}

pub const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];

/// Each wrapper, its options that take a value, and how many operands come before its program.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("sudo", "-u -g -h -p -C -D -R -r -t -T -U --user --group --host --prompt --chdir", 0),
    ("doas", "-u -C", 0),
    ("env", "-u -C --unset --chdir", 0),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    ("parallel", "-j --jobs", 0),
    ("command|builtin|nohup|setsid|busybox|chronic|unbuffer|caffeinate|coproc|bunx|uvx", "", 0),
    ("exec", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n", 0),
    ("stdbuf", "-i -o -e", 0),
    ("timeout", "-k -s --kill-after --signal", 1),
    ("flock", "-w -E --timeout", 1),
    ("chroot|taskset", "", 1),
    ("npx", "-p --package", 0),
    ("uv run|poetry run|pipenv run|pipx run|pdm run", "--with --python --project --extra", 0),
    ("bundle exec|npm exec|pnpm exec|pnpm dlx|yarn exec|yarn dlx", "-p --package", 0),
    ("docker exec|podman exec", "-e -u -w --env --user --workdir", 1),
    ("counterfoil exec", "--format", 0),
    ("ssh", "-b -c -D -E -F -i -J -L -l -m -o -p -R -S -W", 1),
    ("watch", "-n --interval", 0),
    ("eval", "", 0),
];
/// These join their words, and give them to a shell.
const JOINERS: [&str; 3] = ["ssh", "watch", "eval"];
const GIT_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace --config-env";
const OWN_OPTIONS: &str = "--store -r --run-id --log-format";

/// A program's name, without its folder or version.
pub fn program(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.split_once('@').map_or(name, |(name, _)| name)
}

/// Removes the options before the subcommand of `git` or `counterfoil`, and returns the scripts
/// that they define as aliases.
pub fn normalise(command: &mut SimpleCommand) -> Vec<Inner> {
    let valued = match command.words.first().map(|word| program(word)) {
        Some("git") => GIT_OPTIONS,
        Some("counterfoil") => OWN_OPTIONS,
        _ => return Vec::new(),
    };
    let options: Vec<String> =
        command.words.drain(1..1 + count_options(&command.words[1..], valued)).collect();
    command.folder.extend(values(&options, &["-C", "--work-tree"]));
    let aliases = values(&options, &["-c"]).filter_map(|setting| {
        let (_, meaning) = setting.strip_prefix("alias.")?.split_once('=')?;
        Some(meaning.strip_prefix('!').map_or_else(|| format!("git {meaning}"), String::from))
    });
    aliases.map(Inner::Script).collect()
}

/// What a wrapper runs, or `None` if this is not one.
pub fn unwrap(command: &SimpleCommand) -> Option<Vec<Inner>> {
    let (first, arguments) = command.words.split_first()?;
    let run = |words: &[String], folder: PathBuf| {
        Inner::Command(SimpleCommand { words: words.to_vec(), folder, ..command.clone() })
    };
    let here = |words: &[String]| run(words, command.folder.clone());
    let name = program(first);
    let script = |options| values(arguments, options).map(|text| Inner::Script(text.into()));
    match (name, arguments) {
        _ if SHELLS.contains(&name) => return Some(vec![shell(command, arguments, here)]),
        ("source" | ".", [file, ..]) if file.starts_with("/dev/") => {
            return Some(vec![Inner::Unseen]);
        }
        ("source" | ".", _) => return Some(vec![here(arguments)]),
        ("command", [option, ..]) if option.eq_ignore_ascii_case("-v") => return Some(Vec::new()),
        ("trap", [action, ..]) => return Some(vec![Inner::Script(action.clone())]),
        ("alias", _) => {
            let meanings = arguments.iter().filter_map(|alias| alias.split_once('='));
            return Some(meanings.map(|(_, meaning)| Inner::Script(meaning.into())).collect());
        }
        ("su" | "script" | "runuser", _) => return Some(script(&["-c", "--command"]).collect()),
        ("flock", [_, option, ..]) if option == "-c" => return Some(script(&["-c"]).collect()),
        ("env", [option, rest @ ..]) if option == "-S" => {
            return Some(vec![Inner::Script(format!("env {}", rest.join(" ")))]);
        }
        ("find" | "fd", _) if !arguments.iter().any(|word| word == "-delete") => {
            let starts = |word: &String| {
                ["-exec", "-execdir", "-ok", "-okdir", "-x", "-X", "--exec"].contains(&&**word)
            };
            let commands = arguments.split(starts).skip(1).map(|words| {
                here(words.split(|word| word == ";" || word == "+").next().unwrap_or_default())
            });
            return Some(commands.collect());
        }
        ("git", [subcommand, ..]) if subcommand == "rebase" => {
            let scripts: Vec<Inner> = script(&["-x", "--exec"]).collect();
            return (!scripts.is_empty()).then_some(scripts);
        }
        ("git", [subcommand, action, rest @ ..]) => {
            let runs =
                matches!((&**subcommand, &**action), ("submodule", "foreach") | ("bisect", "run"));
            let script = rest[count_options(rest, "")..].join(" ");
            return runs.then(|| vec![Inner::Script(script)]);
        }
        ("python" | "python3", [option, rest @ ..]) if option == "-m" => {
            return Some(vec![here(rest)]);
        }
        _ => {}
    }

    let (arguments, valued, operands) = WRAPPERS.iter().find_map(|(names, valued, operands)| {
        let arguments = names.split('|').find_map(|known| match known.split_once(' ') {
            None => (known == name).then_some(arguments),
            Some(both) => {
                let (second, rest) = arguments.split_first()?;
                (both == (name, second)).then_some(rest)
            }
        })?;
        Some((arguments, *valued, *operands))
    })?;
    let valued = if name == "counterfoil" { &format!("{valued} {OWN_OPTIONS}") } else { valued };
    let (options, rest) = arguments.split_at(count_options(arguments, valued));
    let rest = rest.get(operands..).unwrap_or_default();
    let mut words: Vec<String> =
        rest.iter().skip_while(|word| *word == "--" || is_assignment(word)).cloned().collect();
    if JOINERS.contains(&name) || name == "counterfoil" && rest.len() == 1 {
        return Some(vec![Inner::Script(rest.join(" "))]);
    }
    if name == "xargs" && !words.is_empty() {
        match values(options, &["-I"]).next() {
            Some(marker) => {
                words
                    .iter_mut()
                    .for_each(|word| *word = word.replace(marker, &UNKNOWN.to_string()));
            }
            None => words.push(UNKNOWN.into()),
        }
    }
    let mut folder = command.folder.clone();
    if name == "env" {
        folder.extend(values(options, &["-C", "--chdir"]));
    }
    Some(vec![run(&words, folder)])
}

fn shell(command: &SimpleCommand, arguments: &[String], run: impl Fn(&[String]) -> Inner) -> Inner {
    let (options, operands) = arguments.split_at(count_options(arguments, "-o -O --rcfile"));
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let has = |letter| options.iter().any(|word| is_short(word) && word.contains(letter));
    match operands.first() {
        _ if has('n') => run(&[]),
        Some(script) if has('c') => Inner::Script(script.clone()),
        Some(file) if !has('s') && !file.starts_with("/dev/") => run(operands),
        None if options.iter().any(|word| word == "--version" || word == "--help") => run(&[]),
        _ => command.input.clone().map_or(Inner::Unseen, Inner::Script),
    }
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// How many of the first words are options, with their values. `-eo pipefail` is two.
fn count_options(words: &[String], valued: &str) -> usize {
    let is_valued = |option: &str| valued.split(' ').any(|known| known == option);
    let mut count = 0;
    while let Some(word) = words.get(count).filter(|word| word.starts_with(['-', '+'])) {
        let mut letters = word.chars().skip(1).skip_while(|c| !is_valued(&format!("-{c}")));
        let ends_valued =
            !word.starts_with("--") && letters.next().is_some() && letters.next().is_none();
        count += if is_valued(word) || ends_valued { 2 } else { 1 };
        if word == "--" {
            break;
        }
    }
    count.min(words.len())
}

/// The values of some options, written as `-C x`, `-Cx` or `--chdir=x`.
fn values<'a>(words: &'a [String], options: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(at, word)| {
        match options.iter().find_map(|option| word.strip_prefix(option))? {
            "" => words.get(at + 1).map(String::as_str),
            joined => Some(joined.trim_start_matches('=')),
        }
    })
}
