//! What shops write on buttons, headings and stock notices, in the languages that the reader knows.

use super::phrases::Phrases;

pub static BUY: Phrases = Phrases::anywhere(
    "add to cart|add to basket|add to bag|add to trolley|add to shopping|add to order|buy|\
    order now|pre order|preorder|in den warenkorb|in den einkaufswagen|kaufen|ajouter au panier|\
    acheter|al carrito|al carro|a la cesta|comprar|al carrello|acquista*|ao carrinho|ao cesto|\
    in winkelwagen|in winkelmand*|bestellen|do koszyka|kup teraz|do košíku|do košíka|koupit|\
    kúpiť|kosárba|in cos|în coș|sepete ekle|i varukorg*|i kundvagn*|köp|i kurv*|i handlekurv*|\
    kjøp|ostoskoriin|в корзину|купить|купити|купи|στο καλάθι|*カートに*|*购物车*|*購物車*|*장바구니*|\
    beli|mua ngay|أضف إلى",
);

pub static SOLD_OUT: Phrases = Phrases::anywhere(
    "out of stock|sold out|not in stock|currently unavailable|temporarily unavailable|\
    no longer available|currently not available|item is unavailable|discontinued|ausverkauft|\
    nicht verfügbar|nicht lieferbar|nicht auf lager|nicht vorrätig|nicht mehr verfügbar|\
    rupture de stock|épuisé*|indisponible|agotado|sin stock|no disponible|esaurito|\
    non disponibile|esgotado|indisponível|uitverkocht|niet op voorraad|niet leverbaar|\
    niedostępny|brak w magazynie|vyprodáno|není skladem|vypredané|elfogyott|stoc epuizat|\
    indisponibil|tükendi|stokta yok|slutsåld|slut i lager|udsolgt|utsolgt|нет в наличии|\
    no longer in stock|not currently in stock|nicht mehr auf lager|nicht mehr vorrätig|\
    pas en stock|est plus en stock|niet meer op voorraad|ikke på lager|inte i lager|ej i lager|\
    ei varastossa|nincs raktáron|nie je skladom|nu este în stoc|nu este in stoc|\
    немає в наявності|*在庫切れ*|*売り切れ*|*缺货*|*售罄*|*품절*",
);

/// Too common to count unless they are the whole notice.
pub static BARE_SOLD_OUT: Phrases = Phrases::starting("unavailable|not available|sold");

pub static IN_STOCK: Phrases = Phrases::anywhere(
    "in stock|only 0 left|auf lager|sofort lieferbar|vorrätig|en stock|disponibilità immediata|\
    em estoque|em stock|op voorraad|w magazynie|skladem|skladom|raktáron|în stoc|in stoc|stokta|\
    i lager|på lager|varastossa|в наличии|в наявності|*在庫あり*|*有货*",
);

pub static BARE_IN_STOCK: Phrases =
    Phrases::starting("available|disponible|disponibile|disponível|verfügbar|lieferbar|dostępny");

pub static PRE_ORDER: Phrases = Phrases::anywhere(
    "pre order*|preorder*|vorbestell*|précommande*|preventa|preordin*|przedsprzedaż|предзаказ",
);

pub static BACK_ORDER: Phrases = Phrases::anywhere("back order*|backorder*|nachbestell*");

/// Words that make a stock phrase speak of another time, place or variant.
pub static NOT_A_STOCK_NOTICE: Phrases = Phrases::anywhere(
    "when|if|once|before|back in|notify|alert|almost|nearly|some|other|store|stores|pickup|\
    collection|delivery|variant|size|sizes|colour|color|by|wenn|sobald|filiale|markt|magasin|\
    tienda",
);

pub static OTHER_PRODUCTS_HEADING: Phrases = Phrases::anywhere(
    "also like|also bought|also viewed|also need|also love|might like|may like|related|similar|\
    recommended|recommendations|recently viewed|bought together|goes well|pairs well|\
    complete the|more from|more like|other products|other sellers|accessories|best sellers|\
    bestsellers|popular|trending|customers also|ähnliche*|kauften auch|zubehör|auch gefallen|\
    passt dazu|similaires|aimerez|associés|relacionados|similares|también|correlati|simili|\
    semelhantes|gerelateerde|vergelijkbare|podobne|polecane|související|similare|похожие|\
    рекомендуем|*おすすめ*|*関連商品*",
);

pub static UNCHOSEN: Phrases = Phrases::anywhere(
    "choose|select|please|pick|wählen|auswählen|bitte|choisir|choisissez|sélectionne*|elige|\
    elegir|seleccion*|scegli|seleziona|escolha|selecione|kies|wybierz|vyberte|välj|vælg|выберите",
);

pub static PRICE_WITHHELD: Phrases = Phrases::anywhere(
    "call for price|call for pricing|price on request|price on application|price upon request|\
    to see price*|to see the price|to view price*|see price in|contact us for pric*|\
    preis auf anfrage|prix sur demande|precio a consultar|prezzo su richiesta|sob consulta|\
    prijs op aanvraag|цена по запросу",
);

pub static BUY_BOX_HEADING: Phrases = Phrases::anywhere(
    "price|pricing|buy|order|purchase|offer|sale|preis|kaufen|prix|precio|prezzo|preço|prijs|\
    cena|цена",
);
