//! What shops write on buttons, headings and stock notices, in the languages that the reader knows.

use super::phrases::Phrases;

pub static ADD_TO_CART: Phrases = Phrases::anywhere(
    "add to cart|add to basket|add to bag|add to trolley|add to shopping|add to order|add to my cart|\
    add to my bag|add to my basket|warenkorb hinzufügen|in den warenkorb|in den einkaufswagen|\
    ajouter au panier|al carrito|al carro|a la cesta|al carrello|ao carrinho|ao cesto|à sacola|\
    in winkelwagen|aan winkelwagen|in winkelmand*|do koszyka|do košíku|do košíka|kosárba|in cos|\
    în coș|u košaricu|v košarico|u korpu|sepete ekle|i varukorg*|i kundvagn*|i kurv*|til kurv*|\
    i handlekurv*|ostoskoriin|в корзину|в кошик|до кошика|в количката|στο καλάθι|*カートに*|*购物车*|\
    *購物車*|*장바구니*|ke keranjang|vào giỏ|أضف إلى",
);

/// Articles have these too, on links to shops.
pub static BUY: Phrases = Phrases::anywhere(
    "buy|order now|pre order|preorder|kaufen|acheter|j achète|comprar|acquista*|bestellen|kup teraz|\
    koupit|kúpiť|köp|kjøp|køb|купить|купити|купи|beli|mua ngay|*購買*|*购买*",
);

/// The names and addresses by which shop software knows its buy button, in any language.
pub static CART_NAMES: Phrases = Phrases::anywhere(
    "add to cart|addtocart*|add cart|addcart|cart add|cart / add|add to basket|addtobasket*|basket add|\
    add to bag|addtobag*|tocart|buy button|btn buy|buy btn|button cart|buybox button",
);

pub static NOTIFY_ME: Phrases = Phrases::anywhere(
    "notify me|email me when|e mail me when|alert me when|tell me when|let me know when|\
    join the waitlist|join waitlist|benachrichtigen|benachrichtige*|prévenez moi|me prévenir|\
    m avertir|m alerter|avísame|avisadme|avvisami|avise me|houd mij op de hoogte|powiadom*|\
    hlídat dostupnost|meddela mig|сообщить о поступлении|*入荷*",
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
    prijs op aanvraag|цена по запросу|to see our|to see your price*|to view your price*|price in cart|price in the cart|price in your cart|\
    price in basket|price in the basket|price in bag|price at checkout|price shown in cart|\
    price shown at checkout|too low to show|too low to advertise|too low to display|\
    for lower price|for a lower price|for best price|for our best price|minimum advertised|\
    preis im warenkorb|prix dans le panier|precio en el carrito|prezzo nel carrello|\
    prijs in winkelwagen|cena w koszyku|cena v košíku|цена в корзине",
);

pub static BUY_BOX_HEADING: Phrases = Phrases::anywhere(
    "price|pricing|buy|order|purchase|offer|sale|preis|kaufen|prix|precio|prezzo|preço|prijs|\
    cena|цена",
);

pub static OFFER_ENDED: Phrases = Phrases::anywhere(
    "offer expired|offer has expired|offer has ended|offer ended|deal expired|deal has expired|\
    deal has ended|deal ended|ad has expired|listing has expired|angebot abgelaufen|\
    angebot ist abgelaufen|offre expirée|offre terminée|oferta expirada|oferta caducada|\
    offerta scaduta|aanbieding verlopen",
);

pub static REPLACED: Phrases = Phrases::anywhere(
    "successor|replaced by|superseded by|nachfolge*|remplacé par|sustituido por|sostituito da|\
    opvolger|następca",
);
