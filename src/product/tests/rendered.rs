use super::product;

#[test]
fn computed_styles_overrule_class_names() {
    for content in [
        "<p data-cf-hidden>$9.00</p><p class=hidden>$24.00</p>",
        "<p data-cf-struck>$30.00</p><p class=old-price>$24.00</p>",
    ] {
        product(content).rendered().costs("24.00 USD");
    }
}

#[test]
fn larger_type_does_not_explain_another_amount() {
    let sized = |small: u8| {
        product(&format!(
            "<p data-cf-box=0,90,60,20,{small}>$3.00</p><p data-cf-box=0,120,90,40,32>$24.00</p>"
        ))
        .rendered()
    };
    sized(12).conflicts();
    sized(12).marked_up("3.00 USD").conflicts();
}
