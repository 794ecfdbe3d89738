use crate::product::Identity;

/// Each product is written as "name|SKU|GTIN".
fn same(one: &str, other: &str) -> bool {
    let parse = |text: &str| {
        let mut parts = text.split('|').map(str::to_owned);
        Identity { name: parts.next(), sku: parts.next(), gtin: parts.next() }
    };
    let answer = parse(one).matches(&parse(other));
    assert_eq!(answer, parse(other).matches(&parse(one)));
    answer
}

#[test]
fn a_reworded_title_is_no_change() {
    for (one, other) in [
        ("Tern Lantern", "NEW: tern lantern, brass"),
        ("Tern Lamp Oil 500ml", "Lamp oils, 500 ml - Tern"),
        ("Tern Shaver", "Tern Shaver for Men"),
        ("Tern K200 Kettle", "Tern Cordless Jug K200"),
        ("Tern Lantern|TL-1", "Storm light by Tern|tl1"),
        ("Tern Lantern|A|036000291452", "Sturmlaterne|B|0036000291452"),
        ("Tern Lantern|TL-1", "Tern Lantern||2000000000015"),
        ("||2000000000015", "||2000000000022; 2000000000015"),
        ("Tern Cup + Saucer, Set of Two", "Tern cup and saucer, set of 2"),
        ("Tern S9+ phone|T9", "Tern S9 Plus|T9"),
        ("Tern Beans 1kg|X1", "Tern Beans 1000 g|X1"),
        ("Tern Lamp Oil 0,5 l", "Tern Lamp Oil 500ml plus free delivery"),
        ("Tern Lantern for sale, £20", "Tern Lantern for sale, £18"),
        ("New Tern Lantern", "Black Friday deal: Tern Lantern"),
        ("Tern Buds, 2nd Generation", "Tern Buds (Gen 2)"),
        ("Tern Rucksack||2000000000015", "Tern Backpack||2000000000015"),
        ("Tern Cola 6 pack|X1", "Tern Cola 6 pk|X1"),
        ("Tern Beans 1.000 g|X1", "Tern Beans 1 kg|X1"),
        ("Tern Lantern, 10% off, only 3 left|X1", "Tern Lantern, 20% off, only 2 left|X1"),
        ("Tern Lantern|X1", "Tern Lantern - large selection at Harbour|X1"),
        ("Tern Flask|X1", "Tern Flask, Double Wall|X1"),
        ("Tern Lantern", "Tern Lantern - large selection at Harbour"),
        ("Tern Lotion 400ml", "Tern Body Lotion 400ml"),
        ("Tern Gold Coin 1.000 oz", "Tern Gold Coin 1 oz"),
        ("For Tern 9 cover for men|X1", "For Tern 9 cover for men|X1"),
        ("||n/a", "||2000000000015"),
    ] {
        assert!(same(one, other), "{one} and {other}");
    }
}

#[test]
fn another_product_is_a_change() {
    for (one, other) in [
        ("Tern Shaver", "Tern Fan"),
        ("Tern 9 phone", "Tern 9 Plus phone"),
        ("Tern shampoo", "Tern shampoo 3 pack"),
        ("Tern kettle", "Filter for Tern kettle"),
        ("Tern Steel Shaver", "Tern Steel Fan"),
        ("Tern Cordless Steel Travel Kettle K200", "Tern Cordless Steel Travel Kettle K300"),
        ("Tern Pure Clear Lamp Oil 500 ml", "Tern Pure Clear Lamp Oil 750 ml"),
        ("Tern Lantern|TL-S", "Tern Lantern|TL-L"),
        ("Tern Coffee Beans 1kg|X1", "Tern Coffee Beans 500g|X1"),
        ("Tern Phone 9|X1", "Case for Tern Phone 9|X1"),
        ("Tern Phone 9", "Tern Phone 9 Case"),
        ("Tern Cola 6 x 330ml", "Tern Cola 330ml"),
        ("Tern Cola 6×330ml", "Tern Cola 330ml"),
        ("Tern Oak Chair, Set of Four", "Tern Oak Chair, Set of Two"),
        ("Tern S9+", "Tern S9"),
        ("Tern Dream Lengths Repair Shampoo 400ml", "Tern Dream Lengths Repair Conditioner 400ml"),
        ("Tern Chair, Set of Two", "Tern Chair"),
        ("Tern Beans 1kg|X1", "Tern Beans 1 lb|X1"),
        ("Tern Mattress King|X1", "Tern Mattress Single|X1"),
        ("Tern Dog Bed", "Tern Dog Bed, Small"),
        ("Tern Seife", "Tern Seife Doppelpack"),
        ("Tern Soap||2000000000015", "Tern Soap (2 Pack)||2000000000015"),
        ("Tern Vitamin A Tablets", "Tern Vitamin D Tablets"),
        ("Tern Hot Salsa", "Tern Mild Salsa"),
        ("Tern D48 Drill with Battery", "Tern D48 Drill, Body Only"),
        ("Tern Cola 6 Pack||2000000000015", "Tern Cola 24 Pack||2000000000015"),
        ("Tern Dark Chocolate -70%", "Tern Dark Chocolate -85%"),
        ("Tern Cola", "Tern Cola Sixpack"),
        ("Shaver|V20", "Desk Fan|V20"),
        ("Tern Shaver S2|V20", "Tern Desk Fan F9|V20"),
        ("Tern Lantern|TL|2000000000015", "Tern Lantern|TL|2000000000022"),
        ("陶瓷电水壶", "不锈钢台灯"),
    ] {
        assert!(!same(one, other), "{one} and {other}");
    }
}
