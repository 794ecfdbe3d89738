use super::Kind::{self, Commit, Decide, Delete, Deploy, Publish, Push, Send, Unclear};
use super::{CallStep, Patterns, plain_chain};

const GATED: &[(Kind, &str)] = &[
    (Commit, "git commit -m 'Add a thing'"),
    (Commit, "git commit -m --dry-run"),
    (Commit, "git -C ../other -c user.name=x --no-pager commit -am wip"),
    (Push, "git push"),
    (Push, "/usr/bin/git push --force origin main"),
    (Push, "g'i't \"pu\"sh"),
    (Push, "\\git pu\\\nsh"),
    (Push, "git >/dev/null push"),
    (Push, "git -c alias.up=push up"),
    (Push, "git submodule foreach --recursive 'git push'"),
    (Push, "aws-vault exec prod -- git push"),
    (Push, "git rebase -x 'git push' main"),
    (Push, "counterfoil --log-format json exec -- git push"),
    (Send, "curl -d a=1 api.example -e http://localhost"),
    (Push, "gh pr merge 12 --squash"),
    (Deploy, "./scripts/deploy.sh production"),
    (Deploy, "bash -x scripts/deploy.sh"),
    (Deploy, "npm run deploy --dry-run"),
    (Deploy, "npx vercel@latest --prod"),
    (Deploy, "kubectl -n shop apply -f app.yaml"),
    (Deploy, "terraform -chdir=infra apply"),
    (Deploy, "gcloud run deploy shop"),
    (Publish, "cargo +nightly publish"),
    (Publish, "python3 -m twine upload dist/a.whl"),
    (Publish, "docker buildx build --push ."),
    (Send, "curl -sSd a=1 https://api.example/x"),
    (Send, "curl -XPOST http://localhost:1/a https://api.example/x"),
    (Send, "curl --json {} http://localhost.example/x"),
    (Send, "gh api -X PATCH repos/a/b"),
    (Send, "scp -r dist me@host.example:/srv"),
    (Send, "mail -s hello me@example.com"),
    (Delete, "rm -rf build"),
    (Delete, "find . -name '*.o' -delete"),
    (Delete, "curl -X DELETE https://api.example/x"),
    (Delete, "git branch -D old"),
    (Delete, "aws s3 rm s3://bucket/key"),
    (Decide, "counterfoil sign 0123456789ab --by Me"),
    (Decide, "counterfoil score --answers mine.csv"),
    (Decide, "counterfoil recheck task.toml"),
    (Decide, "counterfoil review correct a --set price=1"),
    (Decide, "counterfoil --store s review -r one accept --all"),
    (Decide, "counterfoil --log-format json review approve --all"),
];

const READS: &[&str] = &[
    "",
    "ls -la && git status | head",
    "git log --grep commit --oneline",
    "git --no-pager stash push",
    "git diff -- rm",
    "echo 'git push' && echo git push # ; git push",
    "grep -rn 'rm -rf' . | xargs -0 grep rm",
    "cat deploy.sh <<'END'\ngit push `git push` $(git push)\nEND",
    "bash <<END\nls\nEND",
    "cargo test deploy -- rm",
    "cargo publish --dry-run",
    "npm install release && npm test -- deploy && bash -n deploy.sh",
    "cat > clean.sh <<END\nrm -rf $(pwd)/build\nEND",
    "git push --help",
    "command -v rm",
    "curl -fsSL -D - https://example.com/post",
    "curl -G -d q=1 https://example.com",
    "curl -X POST -d a=1 http://127.0.0.1:3000/login",
    "scp host.example:/log .",
    "kubectl get deploy",
    "PY=python3; $PY -m pytest",
    "\"$HOME/bin/lint\" src",
    "for f in *.rs; do wc -l \"$f\"; done",
    "[ -f a ] && echo yes",
    "counterfoil exec -- cargo test",
    "counterfoil sign",
    "counterfoil review list",
];

fn kinds(patterns: &Patterns, script: &str) -> Vec<Kind> {
    patterns.script(script).steps.iter().filter_map(CallStep::kind).collect()
}

#[test]
fn gated_commands_are_told_from_reads() {
    let patterns = Patterns::default();
    for (kind, script) in GATED {
        assert_eq!(kinds(&patterns, script), [*kind], "{script}");
    }
    for script in READS {
        assert_eq!(kinds(&patterns, script), [], "{script}");
    }
}

#[test]
fn what_cannot_be_read_beforehand_is_gated() {
    let deep = format!("{}git push{}", "$(".repeat(400), ")".repeat(400));
    for script in [
        "$(which git) push",
        "git $ACTION",
        "git {push,}",
        "echo push | xargs git",
        "eval \"$NEXT\"",
        "cat script | sh",
        "cat <<END | sh\ngit push\nEND",
        "x=status; x=push; git $x",
        "source <(cat script)",
        &deep,
    ] {
        assert!(kinds(&Patterns::default(), script).contains(&Unclear), "{script}");
    }
}

#[test]
fn tools_are_judged_by_the_first_verb_in_their_names() {
    let kind = |name: &str| Patterns::default().tool(name).steps.first().and_then(CallStep::kind);
    for (name, expected) in [
        ("mcp__mail__send_email", Some(Send)),
        ("mcp__slack__slack_post_message", Some(Send)),
        ("mcp__tracker__addCommentToIssue", Some(Send)),
        ("mcp__github__create_pull_request", Some(Push)),
        ("mcp__db__find-and-delete", Some(Delete)),
        ("mcp__blog__publishPost", Some(Publish)),
        ("mcp__github__get_commit", None),
        ("mcp__github__pull_request_read", None),
        ("mcp__deploy__list_deployments", None),
        ("mcp__mail__create_draft_email", None),
        ("Read", None),
    ] {
        assert_eq!(kind(name), expected, "{name}");
    }
}

#[test]
fn an_allowance_covers_a_whole_command_and_never_a_decision() {
    let allowed = ["rm -rf target|build/*", "eval *", "counterfoil **"].map(String::from).into();
    let patterns = Patterns { allowed, gated: vec![(Deploy, "./ship".into())], builtin: true };
    for script in ["rm -rf target", "sudo rm -rf build/a", "eval \"$(pyenv init -)\""] {
        assert_eq!(kinds(&patterns, script), [], "{script}");
    }
    for script in ["rm -rf target src", "rm -rf build/../src", "rm -rf build/$X", "eval 'rm a'"] {
        assert_eq!(kinds(&patterns, script), [Delete], "{script}");
    }
    assert_eq!(kinds(&patterns, "tools/ship now; counterfoil sign abc"), [Deploy, Decide]);
}

#[test]
fn a_change_of_folder_ends_with_its_subshell() {
    let call = Patterns::default().script("(cd a && git push); cd b; env -C c git -C d push");
    let gated = call.steps.iter().filter(|step| step.kind().is_some());
    let folders: Vec<_> = gated.map(|step| step.folder.to_str().unwrap()).collect();
    assert_eq!(folders, ["a", "b/c/d"]);
}

#[test]
fn only_a_chain_of_literal_commands_is_plain() {
    assert_eq!(plain_chain("A=1 b 'c d' && e").unwrap(), [vec!["A=1", "b", "c d"], vec!["e"]]);
    for script in ["a || true", "a; true", "a | cat", "a &", "! a", "a $B", "a > b", "a\nb", ""] {
        assert_eq!(plain_chain(script), None, "{script}");
    }
}

fn quoted(script: &str) -> String {
    shlex::try_quote(script).unwrap().into_owned()
}

/// Runs a simple command through another program.
fn prefix(random: &mut fastrand::Rng, command: &str) -> String {
    let forms = [
        "sudo -E -u me @",
        "sudo -Eu me -- @",
        "env -u CLAUDECODE A=1 @",
        "/usr/bin/env -i @",
        "xargs -r -n 1 @",
        "nohup @",
        "nice -n 5 @",
        "timeout -s KILL 10 @",
        "time -p @",
        "command @",
        "uv run @",
        "counterfoil exec -- @",
        "counterfoil --store s exec --format json -- @",
        "docker exec -it box @",
    ];
    random.choice(forms).unwrap().replace('@', command)
}

/// Puts any script inside a larger one.
fn nest(random: &mut fastrand::Rng, script: &str, layer: usize) -> String {
    let forms = [
        "ls && @",
        "false || @",
        "cd sub; @",
        "# it's a comment \\\n@",
        "( @\n)",
        "{ @\n} 2>&1 | tail -n 3",
        "{ @\n} &",
        "echo \"$( @\n)\"",
        "X=$( @\n)",
        "cat <<TEXT#\n  $( @\n)\nTEXT#",
        "diff <( @\n) other",
        "if true; then @\nfi",
        "for n in 1 2; do @\ndone",
        "case a in a) @\n;; esac",
        "go_on() { @\n}; go_on",
        "sh -c %",
        "sudo bash -euo pipefail -c %",
        "bash +x -lc % name",
        "bash <<< %",
        "eval %",
        "trap % EXIT",
        "ssh -p 22 host.example %",
        "find . -exec sh -c % \\;",
        "counterfoil exec -- %",
    ];
    match random.usize(..forms.len() + 2).checked_sub(2).map(|at| forms[at]) {
        Some(form) if form.contains('%') => form.replace('%', &quoted(script)),
        Some(form) => form.replace("TEXT#", &format!("TEXT{layer}")).replace('@', script),
        None if random.bool() => format!("bash <<'END{layer}'\n{script}\nEND{layer}"),
        None => {
            let escaped = script.replace('\\', "\\\\").replace('`', "\\`").replace('$', "\\$");
            format!("echo `{escaped}\n`")
        }
    }
}

#[test]
fn wrapping_a_gated_command_never_hides_it() {
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (kind, command) = random.choice(GATED).unwrap();
        let mut script = command.to_string();
        for _ in 0..random.usize(..3) {
            script = prefix(&mut random, &script);
        }
        for layer in 0..random.usize(..4) {
            script = nest(&mut random, &script, layer);
        }
        let found = kinds(&Patterns::default(), &script);
        // What the grammar garbles is still gated, but a decision must be known for one.
        let is_gated = found.contains(kind) || *kind != Decide && found.contains(&Unclear);
        assert!(is_gated, "seed {seed} gave {found:?}, not {kind:?}:\n{script}");
    }
}

#[test]
fn no_text_makes_the_matcher_panic_or_hides_the_line_before_it() {
    let pieces: Vec<&str> = "git|sh|-c|xargs|-I|env|-S|sudo|-|--|find|-exec|curl|-é|'|\"|`|$(|${|$'|)|(|}|{|<<|<<<|END|\
                             \n|\\|\0|=|&|;|>|>&|#| | | |é|\u{feff}|if|do|case|counterfoil|exec|@|/|*"
        .split('|')
        .collect();
    for seed in 0..4000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let noise: String =
            (0..random.usize(..24)).map(|_| *random.choice(&pieces).unwrap()).collect();
        plain_chain(&noise);
        Patterns::default().tool(&format!("mcp__{noise}"));
        let found = kinds(&Patterns::default(), &format!("git push\n{noise}"));
        assert!(!found.is_empty(), "seed {seed}: {noise:?}");
    }
}
