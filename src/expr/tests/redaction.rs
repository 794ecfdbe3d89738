use serde_json::json;

use super::{names, scope};
use crate::expr::{ContextVar, EvalError, Expr, Names, Scope, SecretLookup, StageSet};
use crate::value::Value;

/// A reply from which the password `postgres` was taken out.
fn redacted() -> Scope {
    let reply = json!({
        "engine": "[secret KEY]ql-15",
        "user": "[secret KEY]",
        "line": "ready, as [secret KEY] on db1",
        "roles": { "[secret KEY]": 1 },
        "host": "db1",
    });
    let mut scope = scope("postgres");
    scope.stages[0] = Value::from(&json!({ "json": reply }));
    scope.with(ContextVar::Secrets, Value::map([("KEY", "[secret KEY]".into())]))
}

fn with_the_secret() -> Scope {
    let lookup = SecretLookup::new(|name| (name == "KEY").then(|| "postgres".to_owned()));
    Scope { secret_lookup: Some(lookup), ..redacted() }
}

fn compute(source: &str, scope: &Scope) -> Result<Value, EvalError> {
    let names = Names { secrets: vec!["KEY".to_owned()], ..names().with(&[ContextVar::Secrets]) };
    Expr::compile(source, &names).unwrap().compute(scope, &mut StageSet::new())
}

#[test]
fn a_test_that_does_not_depend_on_the_secret_is_answered() {
    for source in [
        "page.json.user == secrets.KEY",
        "page.json.host != secrets.KEY",
        "!page.json.host.contains(secrets.KEY)",
        "page.json.line.contains(secrets.KEY)",
        "page.json.host.upperAscii() == 'DB1'",
        "page.json.user != ''",
        "page.json.engine != 'mysql-8'",
        "page.json.engine != page.json.user",
        "page.json.line.contains('ready')",
        "page.json.line.startsWith('ready') && !page.json.line.startsWith('down')",
        "page.json.line.trim().endsWith('db1')",
        "page.json.line.matches('db[0-9]')",
        "size(page.json.roles) == 1",
    ] {
        assert_eq!(compute(source, &redacted()), Ok(true.into()), "{source}");
    }
}

#[test]
fn a_test_that_depends_on_the_secret_is_right_or_unclear() {
    for (source, truth) in [
        ("!page.json.engine.contains('postgres')", false),
        ("!page.json.line.contains('error')", true),
        ("page.json.line.contains('secret')", false),
        ("page.json.line.lowerAscii().contains('ready')", true),
        ("item.cell.contains(page.json.user)", true),
        ("page.json.engine != 'postgresql-15'", false),
        ("page.json.user != item.cell", false),
        ("[page.json.user] == [item.cell]", true),
        ("page.json.user in ['root', 'postgres']", true),
        ("has(page.json.roles.postgres)", true),
        ("page.json.engine.startsWith('[')", false),
        ("page.json.user.endsWith('gres')", true),
        ("page.json.engine.matches('KEY')", false),
        (r"page.json.engine.matches('\\bql')", false),
        ("page.json.engine < 'a'", false),
        ("size(page.json.engine) == 13", true),
    ] {
        assert!(compute(source, &redacted()).is_err(), "{source}");
        assert_eq!(compute(source, &with_the_secret()), Ok(truth.into()), "{source}");
    }
}

#[test]
fn no_value_is_made_from_text_that_lacks_a_secret_and_no_error_shows_it() {
    for source in [
        "page.json.engine.substring(1)",
        "page.json.line.split(' ')[3]",
        "page.json.engine.upperAscii()",
        "page.json.engine.replace('[', '')",
        "page.json.engine.indexOf('-')",
        "size(page.json.engine)",
        "base64(page.json.engine)",
        "min([page.json.user, 'a'])",
        "int(page.json.engine.substring(1)) > 0",
    ] {
        let cause = compute(source, &with_the_secret()).unwrap_err().0;
        assert!(cause.contains("a secret was taken out") && !cause.contains("gres"), "{cause}");
    }
}
