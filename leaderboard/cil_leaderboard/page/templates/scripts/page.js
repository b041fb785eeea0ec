const filter = document.getElementById("filter");
const comparison = document.getElementById("comparison");
const chosenBar = document.getElementById("chosen");
const tickedRows = () => [...document.querySelectorAll("tr[data-line]:not([hidden]) input:checked")].map((box) => box.closest("tr"));

// All that the page shows follows from its controls, whose values the browser restores after Back.
function update() {
  filterBy(filter.value);
  const ticked = tickedRows();
  const isPair = ticked.length === 2;
  chosenBar.hidden = !ticked.length;
  chosenBar.querySelector("span").textContent = `${counted(ticked.length, "row")} chosen`;
  document.getElementById("show").textContent = isPair ? "Compare" : "Plots";
  document.getElementById("show").hidden = !isPair && !hasPlots;
  comparison.hidden = !isPair;
  if (isPair) {
    comparison.replaceChildren(...comparisonOf(...ticked.map((row) => row.dataset.line).sort((a, b) => a - b)));
    ticked.at(-1).closest(".scroll").after(comparison);
  }
  if (hasPlots) for (const section of document.querySelectorAll("section:not([hidden])")) updatePlots(section);
}

for (const frame of document.querySelectorAll(".scroll")) keepHeadingsInView(frame);
for (const button of document.querySelectorAll(".sort")) button.onclick = () => sortBy(button.closest("th"));
restoreSorting();
for (const row of document.querySelectorAll("tr[data-line]")) {
  const line = lineOf(row);
  // Black would vanish on a dark page.
  row.style.setProperty("--method", line.colour === "#000000" ? "var(--ink)" : line.colour);
  row.querySelector(".open").onclick = () => openDetails(line);
  row.querySelector(".marks")?.setAttribute("title", line.caveats.join("\n"));
  if (row.querySelector(".swept")) row.querySelector(".method").dataset.setting = board.labels[line.contest];
}
document.getElementById("show").onclick = () => {
  const plots = tickedRows()[0].closest("section").querySelector(".plots:not(:empty)");
  (comparison.hidden ? plots : comparison).scrollIntoView();
};
document.getElementById("clear").onclick = () => {
  for (const box of document.querySelectorAll("tr[data-line] input")) box.checked = false;
  update();
};
addEventListener("input", update);
addEventListener("pageshow", update);
