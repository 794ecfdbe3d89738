// Compares names as a person would.
/* exported matchNames, matchName */

/** @param {string} text */
function fold(text) {
  return text.normalize('NFKC').toLowerCase().replace(/\p{Cf}/gu, '').replace(/[‘’]/g, "'")
    .replaceAll('ß', 'ss').replaceAll('i\u0307', 'i').replace(/\s+/g, ' ').trim();
}

/** The words of a text, with single spaces between them. @param {string} text */
function wordsOf(text) {
  return fold(text).replace(/[^\p{L}\p{M}\p{N}]+/gu, ' ').trim();
}

/**
 * @param {string[]} names
 * @returns {(seen: string) => boolean | null} true for an exact match, false for one of whole
 *   words, and null for none
 */
function matchName(names) {
  const exact = new Set(names.map(fold));
  const phrases = names.map(wordsOf).filter(Boolean);
  return (seen) => {
    if (names.length === 0 || exact.has(fold(seen))) return true;
    const words = ` ${wordsOf(seen)} `;
    return phrases.some((phrase) => words.includes(` ${phrase} `)) ? false : null;
  };
}

/** @param {string[]} names @param {(string | null)[]} seen */
function matchNames(names, seen) {
  const match = matchName(names);
  return seen.map((name) => match(name ?? ''));
}
