//! What the gate knows of common programs and tools.

use url::{Host, Url};

use super::Kind::{self, Commit, Delete, Deploy, Publish, Push, Send};
use super::pattern::fits;
use super::shell::UNKNOWN;

pub const GATED: &[(Kind, &str)] = &[
    (Commit, "git commit|commit-tree|merge|cherry-pick|revert|am"),
    (Commit, "hg|svn|jj|fossil commit|ci"),
    (Push, "git push|send-pack"),
    (Push, "git subtree|lfs push"),
    (Push, "hg|dvc push"),
    (Push, "jj git push"),
    (Push, "gh|glab pr|mr create|merge"),
    (Deploy, "deploy|deploy.*|deploy-*|deploy_*|*-deploy|*-deploy.sh|*_deploy.sh|ansible-playbook"),
    (Deploy, "make|just|task|rake|mage|gradle|gradlew|mvn|mvnw ** deploy|deploy:*|deploy-*"),
    (Deploy, "npm|pnpm|yarn|bun deploy|deploy:*|deploy-*"),
    (Deploy, "npm|pnpm|yarn|bun ** run|run-script deploy|deploy:*|deploy-*"),
    (Deploy, "python|python3|node|ruby|tsx deploy.*|*/deploy.*"),
    (
        Deploy,
        "vercel|netlify|fly|flyctl|wrangler|firebase|serverless|sls|sam|cdk|kamal|sst|eb|mkdocs|dep deploy|gh-deploy",
    ),
    (Deploy, "gcloud|az|aws|cap|wrangler|docker|supabase|prisma ** deploy"),
    (Deploy, "vercel --prod"),
    (Deploy, "vercel promote|rollback|redeploy"),
    (Deploy, "railway|pulumi|azd up"),
    (Deploy, "kubectl|oc apply|create|replace|patch|scale|set"),
    (Deploy, "kubectl|oc rollout restart|undo"),
    (Deploy, "helm install|upgrade|rollback"),
    (Deploy, "terraform|tofu|terragrunt apply"),
    (Deploy, "aws s3 sync"),
    (Deploy, "aws * update-*|put-*|create-*"),
    (Deploy, "gh workflow run"),
    (Publish, "publish|publish.*|publish-*|release.sh"),
    (
        Publish,
        "cargo|poetry|uv|hatch|flit|pdm|deno|jsr|vsce|lerna|changeset|wrangler|maturin publish",
    ),
    (Publish, "make|just|task|rake|gradle|gradlew ** publish|publish-*|release"),
    (Publish, "npm|pnpm|yarn|bun publish|publish:*|release"),
    (Publish, "npm|pnpm|yarn|bun ** run|run-script|npm publish|publish:*|release"),
    (Publish, "twine upload"),
    (Publish, "docker|podman|gem|helm|nuget|oras push"),
    (Publish, "docker|podman|dotnet image|compose|nuget push"),
    (Publish, "docker|podman --push"),
    (Publish, "gh|glab release|gist|repo create|upload|edit"),
    (Publish, "counterfoil run publish|publish.toml|*/publish.toml"),
    (Send, "mail|mailx|sendmail|mutt|msmtp|swaks|sftp"),
    (Send, "git send-email"),
    (Send, "gh|glab issue|pr|mr create|comment|note|review|close|edit"),
    (Send, "gh|glab api -X=P*|--method=P*"),
    (Send, "gh|glab api -f|-F|--field|--raw-field|--input"),
    (Send, "aws ses|sesv2|sns|sqs send-*|publish"),
    (Delete, "rm|rmdir|unlink|shred|trash|rimraf|dropdb"),
    (Delete, "find -delete"),
    (Delete, "rsync --delete*"),
    (Delete, "git rm|clean"),
    (Delete, "git reset --hard"),
    (Delete, "git branch|tag -d|-D|-rd|-dr|--delete"),
    (Delete, "git stash drop|clear"),
    (Delete, "gh|glab api -X=DELETE|--method=DELETE"),
    (Delete, "gh|glab * delete"),
    (Delete, "kubectl|oc|gcloud|az|heroku|fly|flyctl|wrangler ** delete|destroy|*:destroy"),
    (Delete, "terraform|tofu|terragrunt|pulumi|cdk destroy"),
    (Delete, "helm uninstall|delete"),
    (Delete, "npm|pnpm|cargo unpublish|yank"),
    (Delete, "docker|podman rm|rmi"),
    (Delete, "docker|podman * rm|prune"),
    (Delete, "aws|gsutil ** rm|rb|delete-*|terminate-*"),
];

/// Whole commands that look gated and change nothing.
pub const HARMLESS: &[&str] = &[
    "git|cargo|npm|pnpm|gh|docker|kubectl|helm|terraform|counterfoil * --help",
    "gh|docker|counterfoil * * --help",
    "git commit|push|clean|rm --dry-run",
    "git push --dry-run origin *",
    "git clean -n|-nd|-ndx|-dn",
    "git merge|cherry-pick|revert|am --abort",
    // These make no commit, and lose none.
    "git merge --ff-only *",
    "git merge --no-commit *",
    "git rm --cached **",
    "git rm -r --cached **",
    "git * -h",
    "git branch -d *",
    "cargo|npm|pnpm publish --dry-run",
    "counterfoil sign",
];

/// What only a person may do.
pub const DECIDING: &[&str] = &[
    "counterfoil sign|serve|score|recheck",
    "counterfoil review approve|accept|correct|reject|settle|take-back|right|wrong",
    "counterfoil verify --findings",
    "counterfoil hook install",
];

/// Commands that leave the working tree as it is, and run nothing that they are given.
pub const INERT: &[&str] = &[
    "cd|pushd|popd|pwd|ls|cat|head|tail|wc|echo|printf|grep|egrep|fgrep|rg|diff|cmp|stat|file|du|df",
    "true|false|:|test|[|set|exit|return|sleep|date|which|type|man|whoami|basename|dirname|realpath",
    "cut|tr|jq|less|more|nl|printenv|uname|id|read|wait",
    "git add|status|diff|log|show|grep|blame|help|branch|tag|remote|fetch|config|rev-parse|ls-files|describe",
    "counterfoil gate|status|report|runs|show|check|audit",
];

/// Whole commands that are inert, though more words would make them otherwise.
pub const INERT_WHOLE: &[&str] = &["git checkout -b *", "git switch -c *"];

/// `curl` and its like send only with some options. A request to a local server does not count.
pub fn transfer(program: &str, arguments: &[String]) -> Option<Kind> {
    let is_short = |word: &str, letters: &str| {
        let cluster = word.strip_prefix('-').filter(|cluster| !cluster.starts_with('-'));
        // The first letter that takes a value ends the cluster.
        let last =
            cluster.and_then(|cluster| cluster.chars().find(|c| !"sSfLikvgNn46".contains(*c)));
        last.is_some_and(|last| letters.contains(last))
    };
    let has = |long: &str, short: &str| {
        arguments.iter().any(|word| fits(long, word) || is_short(word, short))
    };
    let method = |name: &str| {
        let endings = format!("{name}|-*X{name}|--request={name}|--method={name}").to_lowercase();
        arguments.iter().any(|word| fits(&endings, &word.to_lowercase()))
    };
    let has_body = match program {
        "curl" => has("--data*|--form*|--json|--upload-file", "dFT") && !has("--get", "G"),
        "wget" => has("--post-*|--body-*", ""),
        "http" | "https" | "xh" => arguments.iter().any(|word| {
            let is_field = word.contains('=') && !word.contains("==") && !word.contains('/');
            is_field && !word.starts_with('-')
        }),
        "scp" | "rsync" => {
            let target = arguments.iter().rfind(|word| !word.starts_with('-'))?;
            return target.split('/').next()?.contains([':', UNKNOWN]).then_some(Send);
        }
        _ => return None,
    };
    let names_another = arguments.windows(2).any(|pair| {
        let may_be_a_host = pair[1].contains(['.', UNKNOWN]) && !pair[1].contains('=');
        let has_option = pair.iter().any(|word| word.starts_with('-'));
        may_be_a_host && !has_option && is_local_address(&pair[1]).is_none()
    });
    let mut addresses = arguments.iter().filter_map(|word| is_local_address(word)).peekable();
    if addresses.peek().is_some() && addresses.all(|is_local| is_local) && !names_another {
        return None;
    }
    let sends = has_body || ["POST", "PUT", "PATCH"].into_iter().any(method);
    method("DELETE").then_some(Delete).or(sends.then_some(Send))
}

/// Whether an address is on this machine, or `None` for a word that is not an address.
fn is_local_address(word: &str) -> Option<bool> {
    let is_bare = fits("localhost|localhost:*|localhost/*|127.0.0.1*", word);
    let url = if is_bare { format!("http://{word}") } else { word.to_owned() };
    let is_local = |url: Url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    fits("http://*|https://*", &url).then(|| Url::parse(&url).is_ok_and(is_local))
}

/// What an MCP tool does, by the first verb in its name: `get_commit` only reads.
pub fn tool(name: &str) -> Option<Kind> {
    let mut spaced = String::new();
    for (previous, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let reads =
        "get|list|read|search|find|fetch|view|show|describe|query|check|count|download|draft";
    words.split(|word| fits("and|or|then", word)).find_map(|part| {
        let creates = words.iter().any(|word| fits("create|add|update|submit", word));
        part.iter().take_while(|word| !fits(reads, word)).find_map(|word| match *word {
            "commit" => Some(Commit),
            "push" | "merge" => Some(Push),
            "deploy" | "redeploy" | "promote" => Some(Deploy),
            "publish" | "tweet" => Some(Publish),
            "send" | "post" | "reply" | "forward" | "invite" | "upload" => Some(Send),
            "delete" | "remove" | "destroy" | "drop" | "purge" | "trash" => Some(Delete),
            "pull" | "pr" if creates => Some(Push),
            "deployment" if creates => Some(Deploy),
            "release" if creates => Some(Publish),
            "comment" | "message" | "issue" | "email" if creates => Some(Send),
            _ => None,
        })
    })
}
