const sortableHeaders = [...document.querySelectorAll(".scroll thead th")];

function sortBy(header) {
  const current = header.getAttribute("aria-sort");
  sortRows(header, current ? current === "descending" : "lowerFirst" in header.dataset);
  // The browser keeps this with the page's entry in its history, so that Back finds the same order.
  history.replaceState({ sorted: sortableHeaders.map((each) => each.getAttribute("aria-sort")) }, "");
}

function restoreSorting() {
  history.state?.sorted?.forEach((order, index) => order && sortableHeaders[index] && sortRows(sortableHeaders[index], order === "ascending"));
}

// Sorts within each track, so that methods with different budgets of stored images never mix.
// A sweep's settings stay apart too, unless the column is the method's or one of the settings' own.
function sortRows(header, ascending) {
  const table = header.closest("table");
  for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const isNumber = header.classList.contains("number");
  const byColumn = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    const sign = ascending ? 1 : -1;
    if (!isNumber) return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    const [lacksA, lacksB] = [a, b].map((cell) => !("value" in cell.dataset));
    return lacksA || lacksB ? lacksA - lacksB : sign * (a.dataset.value - b.dataset.value);
  };
  const settingOf = (row) => (header.matches(".swept, .method") ? 0 : (lineOf(row)?.contest ?? 0));
  const compare = (first, second) => settingOf(first) - settingOf(second) || byColumn(first, second);
  for (const track of table.tBodies) track.append(...[...track.querySelectorAll("tr.line")].sort(compare));
}

// Headings stick to whatever scrolls. A table that is wider than the page must therefore scroll both ways by itself.
function keepHeadingsInView(frame) {
  const table = frame.querySelector("table");
  // The page may scroll too, and take the frame's top out of sight.
  const lowerHeadings = () => {
    table.tHead.style.top = `${frame.matches(".wide") ? Math.max(0, -frame.getBoundingClientRect().top) : 0}px`;
  };
  addEventListener("scroll", lowerHeadings, { passive: true });
  const observer = new ResizeObserver(() => {
    frame.classList.toggle("wide", table.offsetWidth > frame.offsetWidth);
    lowerHeadings();
    frame.style.setProperty("--pinned-left", `${table.querySelector("th.method").offsetWidth + 4}px`);
  });
  observer.observe(frame);
  observer.observe(table);
  // A browser takes a control under the pinned row or column for visible, and does not scroll to it.
  frame.addEventListener("focusin", ({ target }) => {
    if (target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
    lowerHeadings();
  });
}
