// Letters and digits are words apart, so that "cifar" finds both cifar-20 and cifar100.
const wordsOf = (text) => text.toLowerCase().match(/\p{L}+|\p{N}+|[^\p{ASCII}\p{Z}]/gu) ?? [];
const asPhrase = (words) => ` ${words.join(" ")} `;

// What a row is found by: its section, its track and its texts. No phrase reaches from one into the next.
function searchText(row) {
  const headings = row.closest("table").tHead.rows[0].cells;
  const cells = [...row.querySelectorAll("td:not(.number), td.swept")].map((cell) =>
    cell.matches(".swept") ? `${headings[cell.cellIndex].textContent} ${cell.textContent}` : cell.textContent,
  );
  const above = [row.closest("section").querySelector("h2"), ...row.parentElement.querySelectorAll("th")];
  return [...above.map((part) => part.textContent), ...cells].map((text) => asPhrase(wordsOf(text))).join("|");
}

const searchTexts = new Map([...document.querySelectorAll("tr.line")].map((row) => [row, searchText(row)]));
const allText = [...new Set(searchTexts.values())].join("|");
const methodTexts = new Map([...searchTexts.keys()].map((row) => [row, asPhrase(wordsOf(row.querySelector(".method")?.textContent ?? ""))]));
const allMethods = [...new Set(methodTexts.values())].join("|");

// A phrase that names a method finds that method, and not the other rows of a study that is named after it.
const hasPhrase = (row, phrase) => (allMethods.includes(phrase) ? methodTexts : searchTexts).get(row).includes(phrase);

// Splits a term into the longest phrases that the page has, which must match whole: "no" is not the start of "not".
// Only a last word that is nowhere on the page counts as still being typed, and matches part of a word.
function phrasesOf(words) {
  if (!words.length) return [];
  for (let length = words.length; length > 0; length--) {
    const phrase = asPhrase(words.slice(0, length));
    if (allText.includes(phrase)) return [phrase, ...phrasesOf(words.slice(length))];
    if (length === words.length && allText.includes(phrase.trim())) return [phrase.trim()];
  }
  return [asPhrase(words)];
}

// A row stays if it has every phrase of one of the comma-separated terms.
function filterBy(query) {
  const terms = query.split(",").map(wordsOf).filter((words) => words.length).map(phrasesOf);
  for (const row of searchTexts.keys()) {
    row.hidden = terms.length > 0 && !terms.some((phrases) => phrases.every((phrase) => hasPhrase(row, phrase)));
  }
  for (const group of document.querySelectorAll("section, .published, .scroll tbody")) {
    group.hidden = !group.querySelector("tr.line:not([hidden])");
  }
  document.getElementById("nothing").hidden = Boolean(document.querySelector("section:not([hidden])"));
}
