// Finds the choice on a cookie banner that allows only what is necessary. A banner that offers
// no such choice is left alone.
/* global ancestry, isForbidden, isShown, queryDeep, rootsIn */
/* exported findRefusal, refuseCookies */

const PLATFORM_REFUSALS = [
  '#onetrust-reject-all-handler', '.ot-pc-refuse-all-handler',
  '#CybotCookiebotDialogBodyButtonDecline', '#didomi-notice-disagree-button',
  '.didomi-continue-without-agreeing', '[data-testid=uc-deny-all-button]', '.uc-deny-button',
  '#truste-consent-required', '.cky-btn-reject', '.cmplz-deny', '.iubenda-cs-reject-btn',
  '.osano-cm-denyAll', '#shopify-pc__banner__btn-decline', '#axeptio_btn_dismiss',
  '#tarteaucitronAllDenied2', '.cmpboxbtnno', '#cookiescript_reject', '.cc-deny', '.cn-decline',
  '#sp-cc-rejectall-link', '[data-cookie-refuse]', '.fc-cta-do-not-consent',
].join(', ');

// Each is the whole of a label, less the word for cookies, so "Reject and subscribe" is not one.
const REFUSAL = new RegExp(`^(?:${[
  '(reject|decline|deny|refuse)( all)?( (optional|non essential|unnecessary|additional))?',
  '((accept|allow|use) )?(only )?(strictly )?(necessary|essential|required)( only)?',
  'continue without (accepting|agreeing)',
  '(alle |alles |optionale )?ablehnen',
  'nur (technisch )?(notwendige|erforderliche|essenzielle|essentielle)( (akzeptieren|zulassen|erlauben))?',
  '(tout |je )?refuser?( tout| tous les| les)?', 'continuer sans accepter',
  '(uniquement|seulement) (les )?(nécessaires|essentiels)', '(nécessaires|essentiels) uniquement',
  'rechazar( todo| todas( las)?)?', '(aceptar )?s[oó]lo (las )?(necesarias|esenciales)',
  'rifiuta( tutto| tutti( i)?)?', '(accetta )?solo (i )?(necessari|essenziali)', 'continua senza accettare',
  '(rejeitar|recusar)( tudo| todos( os)?)?', '(aceitar )?apenas (os )?(necessários|essenciais)',
  '(alles |alle )?(weigeren|afwijzen)', 'alleen (noodzakelijke?|functionele?)( accepteren)?',
  'odrzuć( wszystkie| wszystko)?', 'tylko (niezbędne|wymagane)',
  '(avvisa|neka)( alla)?', '(endast|bara) nödvändiga',
  '(afvis|avvis|avslå)( alle)?', '(kun|bare) nødvendige',
  'hylkää( kaikki)?', 'vain välttämättömät',
  'odm[ií]e?tn(out|uť)( vše| všetko)?', '(pouze|jen) nezbytné',
  '(összes )?elutasítása?', 'csak a szükségesek?',
  '(respinge|refuză)( tot| toate)?', 'απόρριψη( όλων)?',
].join('|')})$`);

const SPACE_OR_SIGN = /[\s!-/:-@«»×\u2000-\u2bff]+/g;
const COOKIE_WORD = /(^| )(cookies?|kakor|evästeet)(?= |$)/g;
const ABOUT_COOKIES = /cookie|\bkakor|eväste|süti|ciastecz|informasjonskaps|traceurs/i;
const BANNER_MARK = /cookie|consent|gdpr|\bcmp/i;
const MAX_LABEL_CHARS = 120;

/** A banner that stays after its answer is not answered again. @type {WeakSet<Element>} */
const answered = new WeakSet();

/** @param {Element} element */
function isBanner(element) {
  if (element === document.body || element === document.documentElement) return false;
  const marks = ['id', 'class', 'aria-label'].map((name) => element.getAttribute(name)).join(' ');
  if (BANNER_MARK.test(marks)) return true;
  const floats = element.matches('dialog, [role$=dialog]')
    || ['fixed', 'sticky'].includes(getComputedStyle(element).position);
  return floats && ABOUT_COOKIES.test(element.textContent ?? '');
}

/** @param {Element} element */
function isRefusal(element) {
  const label = element instanceof HTMLInputElement ? element.value : element.textContent?.trim();
  if (!label || label.length > MAX_LABEL_CHARS) return false;
  const words = label.normalize().toLowerCase().replace(SPACE_OR_SIGN, ' ').replace(COOKIE_WORD, '');
  return REFUSAL.test(words.trim()) && ancestry(element).some(isBanner);
}

function findRefusal() {
  const usable = (/** @type {Element} */ element) => !answered.has(element) && isShown(element);
  const controls = 'button, a, [role=button], input[type=button], input[type=submit]';
  const roots = rootsIn(document);
  return queryDeep(PLATFORM_REFUSALS, roots).find(usable)
    ?? queryDeep(controls, roots).filter(isRefusal).find(usable) ?? null;
}

/** @param {Element} button @returns {boolean} whether it was clicked */
function refuseCookies(button) {
  answered.add(button);
  if (!(button instanceof HTMLElement) || isForbidden(button)) return false;
  button.click();
  return true;
}
