// Puts charts on the page. Each is drawn when it comes near the screen, so that a page of many tables stays quick.
const hasPlots = "Plotly" in window;
const PLOT_OPTIONS = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
  toImageButtonOptions: { format: "svg" },
};
const undrawn = new WeakMap();

const whenNear = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting && entry.target.isConnected)) {
      whenNear.unobserve(target);
      draw(target, undrawn.get(target));
    }
  },
  { rootMargin: "200px" },
);

function draw(canvas, { name, traces, layout }) {
  const isNarrow = canvas.clientWidth < 480;
  const axis = (own) => ({ automargin: true, gridcolor: "#eceef1", zerolinecolor: "#9aa1aa", ...own });
  const common = {
    font: { family: "system-ui, sans-serif", size: isNarrow ? 10 : 12, color: "#1b1f24" },
    margin: { l: 10, r: 14, t: 22, b: 10 },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", align: "left", font: { color: "#1b1f24" } },
    // On a touch screen, dragging must scroll the page.
    dragmode: matchMedia("(hover: none)").matches ? false : "zoom",
    showlegend: false,
    legend: { tracegroupgap: 0, ...(isNarrow && { orientation: "h", yref: "container", y: 0, yanchor: "bottom" }) },
  };
  const options = { ...PLOT_OPTIONS, ...(name === "matrix" && { displayModeBar: false }) };
  Plotly.newPlot(canvas, traces, { ...common, ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis) }, options);
}

function figureOf(chart) {
  const canvas = element("div", { className: "canvas", style: `height: ${chart.layout.height ?? 400}px` });
  undrawn.set(canvas, chart);
  whenNear.observe(canvas);
  return element("figure", { className: `chart-${chart.name}` }, element("figcaption", {}, chart.caption), canvas);
}

function replacePlots(holder, children) {
  for (const canvas of holder.querySelectorAll(".canvas")) {
    whenNear.unobserve(canvas);
    Plotly.purge(canvas);
  }
  holder.replaceChildren(...children.filter(Boolean));
}

function contestFigures(lines, isPicked) {
  if (!lines.length) return [paragraph("None of these rows has a finished seed in this setting.")];
  const charts = [accuracyChart(lines, isPicked), forgettingChart(lines), iouChart(lines), ...addedMetricCharts(lines)];
  charts.push(...costCharts(lines), searchChart(lines));
  const caption = element("figcaption", {}, "Accuracy on each task (across) after each step (down), from 0 in blue to 1 in yellow.");
  const tiles = element("div", {}, lines.map(matrixChart).map(figureOf));
  return [...charts.filter(Boolean).map(figureOf), element("figure", { className: "matrices" }, caption, tiles)];
}

// Plots the rows that the filter leaves, or those of them that are ticked.
function updatePlots(section) {
  const rows = [...section.querySelectorAll("tr[data-line]:not([hidden])")].sort((a, b) => a.dataset.line - b.dataset.line);
  const ticked = rows.filter((row) => row.querySelector("input").checked);
  const plotted = ticked.length ? ticked : rows;
  const lines = plotted.map(lineOf).filter((line) => line.curve);
  const choice = section.querySelector("select");
  if (lines.length && !lines.some((line) => line.contest === Number(choice.value))) choice.value = lines[0].contest;

  // The filter may have left only rows of published figures.
  for (const part of section.querySelectorAll(".plots, .contest")) part.classList.toggle("unused", !rows.length);

  const state = [ticked.length, choice.value, plotted.map((row) => row.dataset.line)].join();
  if (section.dataset.plotted === state) return;
  section.dataset.plotted = state;
  const isPicked = ticked.length > 0;
  const sweeps = board.sweeps[section.dataset.number].map((sweep) => sweepChart(sweep, lines, isPicked));
  replacePlots(section.querySelector(".sweeps"), sweeps.filter(Boolean).map(figureOf));
  const ofContest = lines.filter((line) => line.contest === Number(choice.value));
  replacePlots(section.querySelector(".of-contest"), contestFigures(ofContest, isPicked));
}
