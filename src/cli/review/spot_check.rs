//! `review sample` and `score`.

use super::args::{SampleArgs, ScoreArgs};
use crate::cli::args::{Format, Global};
use crate::cli::exit::CliResult;
use crate::cli::{console, render};
use crate::error::Error;
use crate::report::{self, ItemResult};
use crate::review::{self, SampleSize, Score};
use crate::tables::Source;
use crate::text::shorten;

pub fn sample(global: &Global, args: &SampleArgs) -> CliResult {
    let store = global.existing_store()?;
    let run = store.find_run(global.run())?.id;
    let size = args.share.map(SampleSize::Share).or(args.count.map(SampleSize::Count));
    let size = size.unwrap_or(SampleSize::Usual);
    review::draw_sample(&store, Some(&run), size, args.seed, &args.reviewer.get())?;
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
        "The sample of {run} has {drawn}, drawn with the seed {seed}: {right} right, {wrong} wrong, {open} to check.\n"
    )];
    parts.extend(store.report(Some(&run))?.accuracy.map(|claim| format!("{claim}\n")));
    if open > 0 {
        let row = |it: &ItemResult| vec![it.key.clone(), render::outputs(&it.key, &it.output)];
        let commands = ["show KEY", "review right KEY...", "review wrong KEY..."];
        let commands = render::indented(commands.map(|words| render::command(global, words, &run)));
        parts.push(render::table(sample.items.iter().map(row)));
        parts.push(format!("Check each in this order, and answer:\n{commands}"));
    }
    console::print(&parts.join("\n"))
}

pub fn score(global: &Global, args: &ScoreArgs) -> CliResult {
    // The table may be opened twice, for each name that its key column can have.
    let mut piped = None;
    if args.answers.as_os_str() == "-" {
        std::io::copy(&mut std::io::stdin(), piped.insert(tempfile::NamedTempFile::new()?))
            .map_err(Error::usage)?;
    }
    let path = piped.as_ref().map_or(args.answers.as_path(), |file| file.path());
    let (source, store) = (Source::File(path.to_owned()), global.existing_store()?);
    let (sheet, encoding) = (args.sheet.clone(), args.encoding.unwrap_or_default());
    let score =
        review::score(&store, global.run(), &source, sheet, encoding, &args.reviewer.get())?;
    console::answer(args.view.format, &score, describe)
}

fn describe(score: &Score) -> String {
    let Score { run_id, worked, carried, .. } = score;
    let (right, wrong) = (worked.right, &worked.wrong);
    let (columns, count) = (score.columns.join(", "), wrong.len());
    let mut parts =
        vec![format!("Run {run_id}, compared on {columns}: {right} right, {count} wrong.\n")];
    if carried.right > 0 || !carried.wrong.is_empty() {
        let (right, wrong) = (carried.right, carried.wrong.len());
        parts.push(format!("Carried over from an earlier run: {right} right, {wrong} wrong.\n"));
    }
    let mistakes = render::table(
        wrong.iter().chain(&carried.wrong).map(|it| vec![it.key.clone(), it.describe()]),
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
