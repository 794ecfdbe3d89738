use super::{MoneyError, read, read_with_separator};

#[track_caller]
fn assert_reads(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let money = read(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let found = format!("{} {}", money.amount, money.currency.unwrap_or_default());
        assert_eq!(found.trim_end(), *expected, "{text}");
    }
}

#[track_caller]
fn assert_refuses(texts: &[&str], expected: &MoneyError) {
    for text in texts {
        assert_eq!(read(text).as_ref(), Err(expected), "{text}");
    }
}

#[test]
fn amounts_keep_their_written_scale() {
    assert_reads(&[
        ("1299.00", "1299.00"),
        ("7,5", "7.5"),
        ("Price: 61", "61"),
        ("$.45", "0.45 $"),
    ]);
}

#[test]
fn every_common_grouping_is_read() {
    assert_reads(&[
        ("£2,417.60", "2417.60 GBP"),
        ("2.417,60 €", "2417.60 EUR"),
        ("2\u{202f}417,60\u{a0}zł", "2417.60 PLN"),
        ("CHF 2’417.60", "2417.60 CHF"),
        ("₹12,41,760", "1241760 INR"),
        ("2.417,- kr", "2417 kr"),
        ("Rs.2,417/-", "2417 Rs."),
        ("24€17", "24.17 EUR"),
        ("$24. 17", "24.17 $"),
        ("２，４１７円", "2417 JPY"),
        ("٢٤١٧ ر.س", "2417 SAR"),
    ]);
}

#[test]
fn a_currency_is_a_code_only_when_the_text_settles_it() {
    assert_reads(&[
        ("$17", "17 $"),
        ("¥17", "17 ¥"),
        ("$17 CAD", "17 CAD"),
        ("NZD $17", "17 NZD"),
        ("US $17", "17 USD"),
        ("R$17", "17 BRL"),
        ("17 eur", "17 EUR"),
    ]);
    assert_refuses(&["€17 USD"], &MoneyError::SeveralCurrencies);
}

#[test]
fn three_digits_after_one_separator_depend_on_the_currency() {
    assert_reads(&[
        ("2,417", "2417"),
        ("$2,417", "2417 $"),
        ("2.417 €", "2417 EUR"),
        ("CLP 2.417", "2417 CLP"),
        ("KWD 2.417", "2.417 KWD"),
        ("$0.417", "0.417 $"),
        ("2417.125", "2417.125"),
    ]);
    for text in ["2.417", "$2.417", "£2.417", "KWD 2,417"] {
        assert!(matches!(read(text), Err(MoneyError::UnclearSeparator { .. })), "{text}");
    }
}

#[test]
fn a_named_separator_settles_it() {
    let amount = |text, separator| {
        read_with_separator(text, separator).map(|money| money.amount.to_string())
    };
    assert_eq!(amount("$2.417", ',').unwrap(), "2417");
    assert_eq!(amount("2,417 €", ',').unwrap(), "2.417");
    assert_eq!(amount("$2.417", '.').unwrap(), "2.417");
    assert_eq!(amount("24.17", ','), Err(MoneyError::Malformed));
    assert_eq!(amount("24", ';'), Err(MoneyError::UnknownSeparator(';')));
}

#[test]
fn a_minus_is_kept_or_refused() {
    assert_reads(&[("-$17.20", "-17.20 $"), ("$-17.20", "-17.20 $"), ("−17,20 €", "-17.20 EUR")]);
    let unclear = [
        "- $17.20",
        "17.20-",
        "($17.20)",
        "$(17.20)",
        "--17",
        "USD - 17.20",
        "refund-$17",
        "minus $17",
    ];
    assert_refuses(&unclear, &MoneyError::UnclearSign);
}

#[test]
fn several_amounts_are_refused() {
    let texts = [
        "$17 $24",
        "17-24 €",
        "$17 to 24",
        "17 to 24 €",
        "17 24",
        "£17 (20.40 with tax)",
        "$17/€17",
        "1e5",
    ];
    assert_refuses(&texts, &MoneyError::SeveralAmounts);
    assert_reads(&[
        ("$17.20 $17.20", "17.20 $"),
        ("6 candles for £17", "17 GBP"),
        ("£17 with 20% tax", "17 GBP"),
    ]);
}

#[test]
fn what_is_no_amount_is_refused() {
    assert_refuses(&["", "N/A", "free", "$"], &MoneyError::NoAmount);
    assert_refuses(&["17%", "17,5 % off"], &MoneyError::Percentage);
    assert_refuses(&["17 kg", "Item 2417", "#2417"], &MoneyError::NotAPrice);
    assert_refuses(&["$17k", "€1.7 million", "Rs 17 lakh", "¥17万"], &MoneyError::Abbreviated);
    assert_refuses(&["1.2.3", "12,34,5", "1,234.567,89", &"9".repeat(40)], &MoneyError::Malformed);
}
