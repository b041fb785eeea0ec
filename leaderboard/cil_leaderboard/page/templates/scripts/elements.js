const board = JSON.parse(document.getElementById("data").textContent);
const MISSING = "–";

// Children that are strings become text nodes, so that users' labels never turn into markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const paragraph = (...children) => element("p", {}, ...children);
const heading = (text) => element("h3", {}, text);

function smallTable(name, headings, rows) {
  const row = (tag) => (cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const parts = [element("thead", {}, row("th")(headings)), element("tbody", {}, rows.map(row("td")))];
  return element("div", { className: "small" }, element("table", { ariaLabel: name }, parts));
}

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const markedTitle = (line) => (line.marks ? `${line.title} ${line.marks}` : line.title);
const lineOf = (row) => board.lines[row.dataset.line];
