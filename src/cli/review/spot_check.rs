//! `review sample` and `score`.

use super::args::{SampleArgs, ScoreArgs};
use crate::cli::args::{Format, Global};
use crate::cli::exit::{CliError, Exit};
use crate::cli::{console, render};
use crate::error::Error;
use crate::report;
use crate::review::{self, SampleSize, Score};
use crate::store::Store;
use crate::tables::Source;
use crate::text::shorten;

pub fn sample(global: &Global, args: &SampleArgs) -> Result<Exit, CliError> {
    let store = Store::open_existing(&global.store)?;
    let run = store.find_run(global.run_id.as_ref())?.id;
    let size = args.share.map(SampleSize::Share).or(args.count.map(SampleSize::Count));
    review::draw_sample(
        &store,
        Some(&run),
        size.unwrap_or(SampleSize::Usual),
        args.seed,
        &args.signer.reviewer(),
    )?;
    let sample = report::sample(&store, Some(&run), usize::MAX)?;
    if args.view.format == Format::Json {
        return console::print_json(&sample.items);
    }
    let Some(seed) = sample.seed else {
        return console::print("Nothing was drawn: no item is verified, or the share is zero.");
    };
    let (drawn, right, wrong, open) =
        (render::count(sample.drawn, "item"), sample.right, sample.wrong, sample.open);
    let mut parts = vec![format!(
        "The sample of {run} has {drawn}, drawn with the seed {seed}: {right} right, {wrong} wrong, {open} to look at.\n"
    )];
    parts.extend(store.report(Some(&run))?.accuracy.map(|claim| format!("{claim}\n")));
    if open > 0 {
        let items = sample
            .items
            .iter()
            .map(|item| vec![item.key.clone(), render::outputs(&item.key, &item.output)]);
        let commands = ["show KEY", "review right KEY...", "review wrong KEY..."]
            .map(|words| vec![render::command(global, words, &run)]);
        parts.extend([
            render::table(items),
            format!("Look at each in this order, and answer:\n{}", render::table(commands)),
        ]);
    }
    console::print(&parts.join("\n"))
}

pub fn score(global: &Global, args: &ScoreArgs) -> Result<Exit, CliError> {
    // The table may be opened twice, for each name that its key column can have.
    let mut piped = None;
    if args.answers.as_os_str() == "-" {
        std::io::copy(&mut std::io::stdin(), piped.insert(tempfile::NamedTempFile::new()?))
            .map_err(Error::usage)?;
    }
    let source =
        Source::File(piped.as_ref().map_or(args.answers.as_path(), |file| file.path()).to_owned());
    let store = Store::open_existing(&global.store)?;
    let score = review::score(
        &store,
        global.run_id.as_ref(),
        &source,
        args.sheet.clone(),
        args.encoding.unwrap_or_default(),
        &args.signer.reviewer(),
    )?;
    console::answer(args.view.format, &score, describe)
}

fn describe(score: &Score) -> String {
    let mut parts = vec![format!(
        "Run {}, compared on {}: {} right, {} wrong.\n",
        score.run_id,
        score.columns.join(", "),
        score.right,
        score.wrong.len()
    )];
    let mistakes = render::table(
        score.wrong.iter().map(|mistake| vec![mistake.key.clone(), mistake.describe()]),
    );
    let left_out = [(&score.not_verified, "not verified"), (&score.unknown, "not in the run")];
    let left_out = left_out.into_iter().filter(|(keys, _)| !keys.is_empty());
    let left_out = left_out
        .map(|(keys, why)| format!("  {} {why}: {}\n", keys.len(), shorten(&keys.join(", "), 200)));
    let blank = (score.blank > 0).then(|| format!("  {} with no answer\n", score.blank));
    parts.push(render::section("Wrong, and no longer verified", mistakes));
    parts.push(render::section("Not compared", left_out.chain(blank).collect()));
    parts.extend(score.accuracy.clone());
    render::paragraphs(parts)
}
