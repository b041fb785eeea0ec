// Sorts within each track, so that methods with stored images never mix with the others.
function sortBy(header) {
  const table = header.closest("table");
  const current = header.getAttribute("aria-sort");
  const ascending = current ? current === "descending" : "lowerFirst" in header.dataset;
  for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const isNumber = header.classList.contains("number");
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    const sign = ascending ? 1 : -1;
    if (!isNumber) return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    const [lacksA, lacksB] = [a, b].map((cell) => !("value" in cell.dataset));
    return lacksA || lacksB ? lacksA - lacksB : sign * (a.dataset.value - b.dataset.value);
  };
  for (const track of table.tBodies) track.append(...[...track.querySelectorAll("tr.line")].sort(compare));
}

// A row stays if its setting, track and texts hold every word of one of the comma-separated terms.
function filterBy(query) {
  const terms = query.toLowerCase().split(",").map((term) => term.match(/\S+/g)).filter(Boolean);
  const sections = [...document.querySelectorAll("section")];
  for (const section of sections) {
    for (const track of section.querySelectorAll("tbody")) {
      for (const row of track.querySelectorAll("tr.line")) {
        const parts = [section.querySelector("h2"), ...track.querySelectorAll("th"), ...row.querySelectorAll("td:not(.number)")];
        const text = parts.map((part) => part.textContent).join(" ").toLowerCase();
        row.hidden = terms.length > 0 && !terms.some((words) => words.every((word) => text.includes(word)));
      }
      track.hidden = !track.querySelector("tr.line:not([hidden])");
    }
    section.hidden = !section.querySelector("tbody:not([hidden])");
  }
  document.getElementById("nothing").hidden = sections.some((section) => !section.hidden);
}

for (const button of document.querySelectorAll(".sort")) button.onclick = () => sortBy(button.closest("th"));
document.getElementById("filter").oninput = (event) => filterBy(event.target.value);
