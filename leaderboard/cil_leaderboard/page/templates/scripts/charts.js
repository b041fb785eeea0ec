// Turns lines into Plotly's traces and layouts. A chart is {name, caption, traces, layout}, or null if it would be empty.
const GREY = "#c9ced4";
const DASHES = { exemplars: "dash", bound: "dot" };
const MOST_COLOURED = 12;
const POINTS_ALONG_A_LINE = 100;

// Plotly reads a few HTML tags in its texts.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (text) => plain(text.length > 40 ? `${text.slice(0, 20)}…${text.slice(-19)}` : text);
const shown = (mean, interval) => mean.toFixed(3) + (interval === null ? "" : ` ± ${interval.toFixed(3)}`);
const markerOf = (line, isHollow) => ({
  color: line.colour,
  symbol: line.symbol + (isHollow ? "-open" : ""),
  size: 9,
  line: { width: isHollow ? 1.6 : 0 },
});
const errorBars = (intervals, colour) => ({ array: intervals, color: colour, thickness: 1, width: 0 });

function aboutSeeds(lines, marks) {
  const seeds = lines.map((line) => line.finished);
  if (Math.max(...seeds) < 2) return "One seed, so there are no intervals.";
  return `Means over seeds. ${marks} are 95% intervals${seeds.includes(1) ? "; one seed has none" : ""}.`;
}

function aboutDashes(lines) {
  const has = (track) => lines.some((line) => line.track === track);
  const budgets = [...new Set(lines.map((line) => line.memory).filter(Boolean))];
  const stated = budgets.length ? ` (${budgets.join("; ")})` : "";
  return (has("exemplars") ? ` Dashed: with stored images${stated}.` : "") + (has("bound") ? " Dotted: all images kept." : "");
}

// Each curve has a `label`, a `line` for its look, and `points` with x, y, interval, `where` and `text`.
// Of too many, those with the best ranks keep their colours, unless the reader has picked them.
function curveTraces(curves, isPicked) {
  const byRank = curves.toSorted((a, b) => (a.line.rank ?? 1) - (b.line.rank ?? 1));
  const coloured = new Set(isPicked ? curves : byRank.slice(0, MOST_COLOURED));
  const ordered = curves.toSorted((a, b) => coloured.has(a) - coloured.has(b));
  const heights = curves.flatMap((curve) => curve.points.map((point) => point.y));
  const near = 0.012 * (Math.max(...heights) - Math.min(...heights)) + 1e-9;
  const traces = ordered.flatMap((curve, number) => {
    const { line, points } = curve;
    const path = { mode: "lines", legendgroup: curve.label, showlegend: false, hoverinfo: "text", ...along(curve, curves, near) };
    if (!coloured.has(curve)) return { ...path, line: { color: GREY, width: 1, dash: DASHES[line.track] } };
    const covering = ordered.slice(number + 1).filter((later) => coincide(curve, later, near)).length;
    const pen = { color: line.colour, width: 1.6 + 2 * Math.min(covering, 3), dash: DASHES[line.track] };
    const marks = {
      x: points.map((point) => point.x),
      y: points.map((point) => point.y),
      name: short(curve.label),
      mode: "lines+markers",
      line: pen,
      marker: { ...markerOf(line, true), maxdisplayed: 21 },
      error_y: errorBars(points.map((point) => point.interval), `${line.colour}55`),
      legendgroup: curve.label,
      legendrank: -points.at(-1).y,
      hoverinfo: "skip",
    };
    return [{ ...path, line: { color: line.colour, width: 0 } }, marks];
  });
  const greys = curves.length - coloured.size;
  const note = greys ? ` The ${greys} with the worst ranks are grey: point at one, or tick its row.` : "";
  return { traces, note };
}

const liesAt = (curve, { x, y }, near) => curve.points.some((point) => point.x === x && Math.abs(point.y - y) < near);
const coincide = (first, second, near) => 2 * first.points.filter((point) => liesAt(second, point, near)).length > first.points.length;

// Plotly answers the pointer only at a line's vertices, so the line gets many. Each tells of the nearest true point,
// and of the curves that run there too.
function along(curve, curves, near) {
  const { points } = curve;
  const steps = Math.ceil(POINTS_ALONG_A_LINE / points.length);
  const texts = points.map((point) => {
    const others = curves.filter((other) => other !== curve && liesAt(other, point, near));
    const told = [curve, ...others.slice(0, 5)].map(({ label, points: own }) => {
      return `${plain(label)}: ${own.find(({ x }) => x === point.x).text}`;
    });
    return [`<b>${told[0]}</b>`, ...told.slice(1), plain(point.where)].join("<br>");
  });
  const places = Array.from({ length: steps * (points.length - 1) + 1 }, (_, index) => index / steps);
  const between = (axis) => (at) => points[Math.floor(at)][axis] * (1 - (at % 1)) + points[Math.ceil(at)][axis] * (at % 1);
  return { x: places.map(between("x")), y: places.map(between("y")), text: places.map((at) => texts[Math.round(at)]) };
}

function accuracyChart(lines, isPicked) {
  const curves = lines.map((line) => ({
    line,
    label: line.title,
    points: line.curve.map(([x, y, interval]) => ({ x, y, interval, where: `on ${x} classes`, text: shown(y, interval) })),
  }));
  const { traces, note } = curveTraces(curves, isPicked);
  const seen = curves[0].points.map(({ x }) => x);
  const xaxis = { title: { text: "classes seen" }, tickvals: seen.length <= 12 ? seen : undefined, showgrid: false };
  return {
    name: "accuracy",
    caption: `Accuracy on all classes seen so far. ${aboutSeeds(lines, "Bars")}${aboutDashes(lines)}${note}`,
    traces,
    layout: { height: 520, xaxis, yaxis: { title: { text: "accuracy" } }, showlegend: true },
  };
}

function sweepChart(sweep, lines, isPicked) {
  const { metric } = board;
  const pointsOf = (series, column) =>
    series.lines.flatMap((place, index) => {
      const line = board.lines[place];
      if (!lines.includes(line) || !line.scores[column]) return [];
      const { mean, interval, text } = line.scores[column];
      const x = series.positions[index];
      return { x, y: mean, interval, text, where: `${sweep.axis}=${sweep.values[sweep.positions.indexOf(x)]}` };
    });
  const curvesOf = (column) =>
    sweep.series
      .map((series) => ({ label: series.label, line: board.lines[series.lines[0]], points: pointsOf(series, column) }))
      .filter((curve) => curve.points.length);
  const curves = curvesOf(metric);
  if (!curves.length) return null;
  const { traces, note } = curveTraces(curves, isPicked);
  const chances = (metric === "iou" ? curvesOf("iou_chance") : []).map(({ label, line, points }) => ({
    x: points.map(({ x }) => x),
    y: points.map(({ y }) => y),
    text: points.map(({ text }) => `${plain(label)}: chance ${text}`),
    mode: "markers",
    marker: { symbol: "x-thin-open", color: line.colour, size: 8 },
    hoverinfo: "text",
    showlegend: false,
  }));
  const xaxis = { title: { text: plain(sweep.axis) }, tickvals: sweep.positions, ticktext: sweep.values.map(short), zeroline: false };
  const about = `${aboutSeeds(lines, "Bars")}${aboutDashes(lines)}${chances.length ? " Crosses: chance." : ""}`;
  return {
    name: "sweep",
    caption: `${metric} against ${sweep.axis}. ${about}${note}`,
    traces: [...traces, ...chances],
    layout: { height: 460, xaxis, yaxis: { title: { text: metric } }, showlegend: true },
  };
}

// For charts with a row for each method.
const rowsLayout = (lines, xaxis) => ({
  height: Math.max(170, 70 + 20 * lines.length),
  xaxis,
  yaxis: {
    tickvals: lines.map((_, row) => row),
    ticktext: lines.map((line) => short(line.title)),
    range: [lines.length - 0.5, -0.5],
    zeroline: false,
  },
});

const scoreTrace = (column, more = () => "") => (line, row) => ({
  x: [line.scores[column].mean],
  y: [row],
  mode: "markers",
  marker: markerOf(line),
  error_x: errorBars([line.scores[column].interval], line.colour),
  text: `<b>${plain(line.title)}: ${line.scores[column].text}</b>${more(line)}`,
  hoverinfo: "text",
});

function forgettingChart(all) {
  const lines = all.filter((line) => line.scores.forgetting);
  if (!lines.length) return null;
  return {
    name: "forgetting",
    caption: `Forgetting. Less is better. ${aboutSeeds(lines, "Bars")}`,
    traces: lines.map(scoreTrace("forgetting")),
    layout: rowsLayout(lines, { title: { text: "forgetting" }, rangemode: "tozero" }),
  };
}

function addedMetricCharts(all) {
  return board.added.map((column) => {
    const lines = all.filter((line) => line.scores[column]);
    if (!lines.length) return null;
    return {
      name: "metric",
      caption: `${board.metrics[column]}, after the last task. ${aboutSeeds(lines, "Bars")}`,
      traces: lines.map(scoreTrace(column)),
      layout: rowsLayout(lines, { title: { text: plain(board.metrics[column]) } }),
    };
  });
}

function iouChart(all) {
  const lines = all.filter((line) => line.scores.iou);
  if (!lines.length) return null;
  const chanceOf = (line) => line.scores.iou_chance?.text ?? "unknown";
  const chances = {
    x: lines.map((line) => line.scores.iou_chance?.mean),
    y: lines.map((_, row) => row),
    text: lines.map((line) => `${plain(line.title)}: chance ${chanceOf(line)}`),
    mode: "markers",
    marker: { symbol: "x-thin-open", color: "#59616c", size: 8 },
    hoverinfo: "text",
  };
  const more = (line) => `<br>chance ${chanceOf(line)}<br>final accuracy ${line.scores.final_acc.text}`;
  return {
    name: "iou",
    caption: `How far explanations stay in place. A cross is the method's chance level. ${aboutSeeds(lines, "Bars")}`,
    traces: [...lines.map(scoreTrace("iou", more)), chances],
    layout: rowsLayout(lines, { title: { text: "IoU" }, range: [0, 1.04] }),
  };
}

function searchChart(all) {
  // A trial that was stopped early was scored on fewer classes.
  const scored = (line) => line.search.filter((trial) => trial.status === "finished" && trial.score !== null);
  const lines = all.filter((line) => scored(line).length);
  if (!lines.length) return null;
  const valuesOf = (trial) => Object.entries(trial.values).map(([key, value]) => `<br>${plain(key)}: ${plain(value)}`);
  const traces = lines.map((line, row) => ({
    x: scored(line).map((trial) => trial.score),
    y: scored(line).map(() => row),
    text: scored(line).map((trial) => `<b>${plain(line.title)}: ${trial.score.toFixed(3)}</b>${valuesOf(trial).join("")}`),
    mode: "markers",
    marker: { ...markerOf(line, true), symbol: scored(line).map((trial) => markerOf(line, !trial.is_chosen).symbol) },
    hoverinfo: "text",
  }));
  traces.forEach((trace) => (trace.marker.line.color = trace.marker.color));
  const caption = "Each search trial's validation score. The chosen one is filled.";
  return { name: "search", caption, traces, layout: rowsLayout(lines, { title: { text: "validation score" } }) };
}

const COST_AXES = {
  stored_bytes: { title: { text: "carried between tasks" }, exponentformat: "SI", ticksuffix: "B" },
  flops: { title: { text: "FLOPs to predict an image" }, exponentformat: "SI" },
  train_seconds: { title: { text: "training time in seconds" } },
};

function costCharts(all) {
  return Object.entries(COST_AXES).map(([cost, axis]) => {
    const lines = all.filter((line) => line.scores[cost] && (cost !== "stored_bytes" || line.track !== "bound"));
    const mixesDevices = cost === "train_seconds" && new Set(lines.map((line) => line.device)).size > 1;
    if (!lines.length || mixesDevices) return null;
    const traces = lines.map((line) => ({
      x: [line.scores[cost].mean],
      y: [line.scores.final_acc.mean],
      name: short(line.title),
      text: `<b>${plain(line.title)}: ${line.scores.final_acc.text}</b><br>${line.scores[cost].text}`,
      mode: "markers",
      marker: markerOf(line, true),
      hoverinfo: "text",
      cliponaxis: false,
      legendrank: -line.scores.final_acc.mean,
    }));
    const hasLegend = lines.length <= MOST_COLOURED;
    return {
      name: cost,
      caption: `Final accuracy against its cost.${hasLegend ? "" : " Point at a marker for its method."}`,
      traces,
      layout: { xaxis: { ...axis, rangemode: "tozero" }, yaxis: { title: { text: "final accuracy" } }, showlegend: hasLegend },
    };
  });
}

const heatmap = (z, more) => ({ type: "heatmap", z, zmin: 0, zmax: 1, hoverongaps: false, hoverinfo: "text", ...more });
const fixedAxis = (more) => ({ showgrid: false, zeroline: false, fixedrange: true, ...more });

function matrixChart(line) {
  const z = line.matrix.map((row) => line.matrix.map((_, task) => row[task] ?? null));
  const text = z.map((row, step) => row.map((acc, task) => `task ${task + 1} after step ${step + 1}: ${acc?.toFixed(3)}`));
  const numbers = z.length <= 5 ? { texttemplate: "%{z:.2f}", textfont: { size: 10 } } : {};
  const hidden = fixedAxis({ visible: false });
  return {
    name: "matrix",
    caption: line.title,
    traces: [heatmap(z, { text, colorscale: "Cividis", showscale: false, ...numbers })],
    layout: { height: 140, margin: { l: 4, r: 4, t: 4, b: 4 }, xaxis: hidden, yaxis: { ...hidden, autorange: "reversed" } },
  };
}

function confusionChart({ confusion: { classes, counts, seeds } }) {
  const totals = classes.map(() => 0);
  for (const [truth, , count] of counts) totals[truth] += count;
  const [z, text] = [0, 1].map(() => classes.map(() => classes.map(() => null)));
  for (const [truth, predicted, count] of counts) {
    z[truth][predicted] = count / totals[truth];
    text[truth][predicted] = `${plain(classes[truth])} taken for ${plain(classes[predicted])}<br>${count} of ${totals[truth]}`;
  }
  // The names and the colour bar leave a phone's matrix about a third of its screen, and a name needs 12 pixels.
  const mostNames = Math.min(50, Math.max(5, Math.floor((innerWidth - 270) / 12)));
  const named = classes.map((_, place) => place).filter((place) => place % Math.ceil(classes.length / mostNames) === 0);
  const axis = (title) => fixedAxis({ title: { text: title }, tickvals: named, ticktext: named.map((n) => short(classes[n])), tickfont: { size: 9 } });
  const colorscale = [[0, "#eef4fb"], [0.3, "#6baed6"], [1, "#08306b"]];
  return {
    name: "confusion",
    caption: `The share of each class's test images after the last task, over ${counted(seeds, "seed")}.`,
    traces: [heatmap(z, { text, colorscale, colorbar: { thickness: 10 } })],
    layout: {
      height: Math.max(420, 200 + 12 * named.length),
      xaxis: { ...axis("predicted class"), tickangle: 90 },
      yaxis: { ...axis("true class"), autorange: "reversed" },
    },
  };
}
