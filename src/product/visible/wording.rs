//! The words that may stand beside a price, and those that make it something else.

use crate::product::phrases::Phrases;

/// Words that change nothing about who pays a price, or for what. `0` stands for any number.
pub static HARMLESS: Phrases = Phrases::anywhere(
    "price|prices|our|your|now|only|just|today|sale|on sale|special|offer|deal|new|current|is|are|\
    total|cost|costs|pay|buy|for|yours|or|and|all|the|at|regular|normal|standard|online|cash|retail|\
    one time|one off|purchase|non member*|everyone else|each|ea|per item|/ each|/ ea|/ item|/ pc|\
    / pcs|/ piece|/ pair|/ set|/ pack|/ 0 pack|0 pack|pack of 0|unit price / per|save|you save|off|\
    discount|reduced|clearance|vat|tax|taxes|gst|included|includes|including|inclusive|incl|inc|of|\
    where applicable|plus|+|free|shipping|delivery|postage|calculated at checkout|returns|details|\
    in stock|out of stock|sold out|available|loading|add to cart|add to basket|add to bag|\
    0 reviews|0 review|0 ratings|0 sold|0 left|0 in stock|0 days|0 0 days|0 working days|\
    was 0 0|rrp 0 0|statt 0 0|uvp 0 0|see|view|in|within|two|days|běžná|regularna|habituel|habitual|0 business days|\
    0 x|0 payments|0 interest free payments|0 instal*|with 0 percent savings|\
    preis|preise|unser|ihr|jetzt|nur|noch|für|alle|aktueller|ist|angebot*|sonderpreis|verkaufspreis|\
    normaler|regulärer|stück|/ stück|/ stk|/ st|pro stück|inkl|inklusive|gesetzl*|gesetzlicher|mwst|\
    ust|zzgl|versand*|kostenlos*|gratis|lieferung|sie sparen|gespart|auf lager|0 tage|0 0 tage|\
    0 0 werktage|prix|notre|seulement|maintenant|ttc|tva|taxe*|incluse*|de|du|à|partir|la|le|\
    livraison|gratuite|offerte|en stock|/ pièce|/ unité|promo*|économisez|precio|ahora|solo|iva|\
    incluido*|impuestos|envío|oferta|/ ud|/ unidad|prezzo|ora|inclusa|tasse|spedizione|/ pz|preço|\
    por|apenas|incluído|frete|grátis|/ un|prijs|nu|voor|btw|verzending|/ stuk|per stuk|pris|moms|\
    mva|/ styck|hinta|sis|alv|/ kpl|cena|brutto|z vat|dph|s dph|vč|včetně|/ szt|/ ks|ár|áfa|bruttó|\
    / db|preț|pret|cu tva|inclus|/ buc|cijena|pdv|fiyat*|kdv|dahil|τιμή|φπα|цена|ціна|ндс|/ шт|\
    *售价*|*价格*|*现价*|*售價*|*価格*|*販売*|*税込*|*판매가*|*가격*|السعر",
);

/// In a price's own phrase, each of these means that not everybody pays it, or not only it.
pub static CONDITIONS: Phrases = Phrases::anywhere(
    "members|member|membership|club*|loyalty|vip|with prime|prime price|cashback|cash back|rebate|\
    coupon|voucher|code|trade in|contract|subscri*|autoship|auto replenish|student*|first order|new customer*|\
    neukunde*|nouveaux clients|in app|in the app|in der app|app only|app exclusive|app price|when you|if you|reserve*|sold for|last sold|on approval|with card|store card|deposit|down payment|upfront|mitglied*|kundenkarte|gutschein*|\
    *vertrag|anzahlung|abo|vorkasse|adhérent*|fidélité|abonn*|acompte|après remboursement|odr|\
    avec forfait|reprise|socio*|cupón|contrato|suscripción|permuta|acconto|abbonament*|pix|boleto|\
    cupom|assinatura|inruil|aylık|per day|*쿠폰*|*회원*|aanbetaling|leden*|medlem*|jäsen*|z kodem|kartou|s kódem|картой|по карте|\
    *会員*|*会员*|*券后*|*定金*",
);

/// On a line next to a price, these say that the price has a condition.
pub static CONDITION_NOTICES: Phrases = Phrases::anywhere(
    "member price|members price|members only|only for members|club price|clubcard price|\
    loyalty price|vip price|prime price|trade price|student price|app price|subscription price|\
    subscribe save|after cashback|after cash back|after rebate|after mail in|after coupon|\
    after trade in|with trade in|price with|price after|0 month plan|0 month term|0 month commitment|contract|deposit|down payment|balance due|\
    balance payable|mitgliederpreis|clubpreis|nach cashback|mit vertrag|anzahlung|prix adhérent*|\
    prix membre*|après remboursement|acompte|precio socio*|acconto|aanbetaling|ledenprijs|\
    medlemspris|klubová cena|cena s kartou|*会員価格*|*会员价*|*券后*|*定金*",
);

/// A line next to a price with one of these is about something else, and is not its label.
pub static OTHER_TOPICS: Phrases = Phrases::anywhere(
    "by|stock|available|availability|sold|left|shipping|ships|delivery|dispatch*|returns|warranty|\
    review*|rating*|rated|stars|sku|item|model|mpn|ean|upc|isbn|ref|brand|qty|quantity|size|color|\
    colour|description|share|wishlist|wish list|compare|points|lager*|liefer*|versand*|verfügbar*|\
    bewertung*|artikel*|art nr|menge|anzahl|stückzahl|farbe|größe|garantie|livraison|avis|réf*|\
    quantité|disponib*|envío|entrega|opinion*|opini*|cantidad|spedizione|recension*|quantità|\
    voorraad|levertijd|besteld|aantal|dostaw*|skladem|skladom|наличии|доставка|артикул|*有货*|*运费*|*在庫*",
);

/// Words that join a label to its amount.
pub static CONNECTORS: Phrases = Phrases::anywhere(
    "from|about|with|to|a|ab|von|dès|desde|da|di|vanaf|od|från|över|fra|over|yli|alkaen|díj|от",
);

/// With its amount taken out, a line such as "after €10 cashback" has one of these.
pub static REDUCTIONS: Phrases = Phrases::anywhere(
    "after cashback|after cash back|after rebate|after mail in|after coupon|after voucher|\
    after trade in|with trade in|with coupon|with voucher|includes trade in|including trade in|\
    includes cashback|including cashback|incl cashback|includes rebate|nach cashback|nach abzug|\
    inkl cashback|après remboursement|après odr|odr déduite|na inruil|tras reembolso|dopo cashback|na cashback",
);

/// Anywhere near a price, these say that it is not all that a buyer pays, or not for every buyer.
pub static PARTIAL_PRICE: Phrases = Phrases::anywhere(
    "pay deposit|pay a deposit|pay the deposit|place deposit|deposit only|is a deposit|\
    reserve with deposit|balance due|balance payable|balance of is due|balance is due|\
    0 month contract|minimum term|trade account holders only|trade customers only|daily rate|\
    anzahlung leisten|jetzt anzahlen|mindestlaufzeit|vertragslaufzeit|verser un acompte|\
    engagement 0 mois",
);
