// What a user types to pick names.

/**
 * A part of a name or, with `*` or `?`, a glob for all of it. Case and the spaces around it do not count.
 * @param {string} typed
 * @returns {(name: string) => boolean}
 */
export function nameMatcher(typed) {
  const pattern = typed.trim().toLowerCase();
  if (!/[*?]/.test(pattern)) return (name) => name.toLowerCase().includes(pattern);
  const letters = [...pattern];
  return (name) => matchesGlob(letters, [...name.toLowerCase()]);
}

/**
 * A regular expression could take very long on several stars.
 * @param {string[]} pattern
 * @param {string[]} text
 */
function matchesGlob(pattern, text) {
  let [inPattern, inText, afterStar, starEnd] = [0, 0, -1, 0];
  while (inText < text.length) {
    if (pattern[inPattern] === '*') [afterStar, starEnd] = [++inPattern, inText];
    else if (pattern[inPattern] === '?' || pattern[inPattern] === text[inText])
      [inPattern, inText] = [inPattern + 1, inText + 1];
    else if (afterStar >= 0) [inPattern, inText] = [afterStar, ++starEnd];
    else return false;
  }
  return pattern.slice(inPattern).every((letter) => letter === '*');
}
