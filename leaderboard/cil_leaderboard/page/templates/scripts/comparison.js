// What differs between two rows, and their paired test.
const signed = (value) => (value < 0 ? "−" : "+") + amount(Math.abs(value));
const pValue = (p) => (p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);

// Writes an amount of the ranking's metric, in the units that the table has.
function amount(value) {
  if (!board.units) return value.toFixed(3);
  const [size, name] = board.units.find(([size]) => value >= size) ?? board.units.at(-1);
  return `${Number((value / size).toPrecision(3))} ${name}`.trim();
}

function comparisonOf(first, second) {
  const [a, b] = [first, second].map((place) => board.lines[place]);
  const names = [a, b].map((line) => markedTitle(line) + (a.contest === b.contest ? "" : ` in ${board.contests[line.contest]}`));
  return [
    heading(`${names[0]} against ${names[1]}`),
    element("p", { className: "verdict" }, pairedTest(a, b, board.pairs[`${first} ${second}`])),
    caveatsOfPair(a, b, names),
    element("div", { className: "sides" }, scoresBySeed(a, b, names), differentSettings(a, b, names)),
  ];
}

function caveatsOfPair(a, b, names) {
  const items = [...new Set([...a.caveats, ...b.caveats])].map((caveat) => {
    const holders = names.filter((_, side) => [a, b][side].caveats.includes(caveat));
    return element("li", {}, `${holders.length === 2 ? "Both" : holders[0]}: ${caveat}`);
  });
  return element("ul", { className: "caveats", hidden: !items.length }, items);
}

function pairedTest(a, b, pair) {
  if (a.contest !== b.contest) return "No paired test: the rows are of different settings or backbones.";
  if (a.track !== b.track) return "No paired test: tracks are not tested against each other.";
  if (a.memory !== b.memory) return `No paired test: their budgets differ, ${a.memory} against ${b.memory}.`;
  if (!a.rank || !b.rank) return `No paired test: ${(a.rank ? b : a).title} has no rank.`;
  if (!pair) return "No paired test: the track has too many methods.";
  const [seeds, difference, interval, p, corrected, isTested] = pair;
  if (!seeds) return "No paired test: they share no seed.";
  const found = `${a.title} minus ${b.title} in ${board.metric}: ${signed(difference)}`;
  const on = `on ${counted(seeds, "shared seed")}`;
  if (!isTested) return `${found} ${on}. No paired test: that needs two shared seeds whose differences vary.`;
  const outcome = corrected < 0.05 ? "The seeds separate them." : "After that correction, these seeds cannot separate them.";
  const test = `Paired t-test, two-sided: ${pValue(p)}, and ${pValue(corrected)} after Holm's correction for all pairs of the track.`;
  return `${found} ± ${amount(interval)} (95% interval) ${on}. ${test} ${outcome}`;
}

function scoresBySeed(a, b, names) {
  const textOf = (run) => run.texts[board.metric] + (board.metric === "iou" ? ` (chance ${run.texts.iou_chance})` : "");
  const rows = [...new Set([...a.seeds, ...b.seeds].map(({ seed }) => seed))].map((seed) => {
    const runs = [a, b].map((line) => line.seeds.find((run) => run.seed === seed));
    const difference = runs.every((run) => run && run.score !== null) ? signed(runs[0].score - runs[1].score) : MISSING;
    return [String(seed), ...runs.map((run) => (!run ? MISSING : run.status === "finished" ? textOf(run) : run.status)), difference];
  });
  return element("div", {}, paragraph(`${board.metric} by seed`), smallTable("Scores by seed", ["Seed", ...names, "Difference"], rows));
}

function differentSettings(a, b, names) {
  if (![a, b].every((line) => Object.keys(line.settings).length)) return paragraph("The settings of a row are known once it has started.");
  const [first, second] = [a, b].map((line) => ({ ...line.settings, tuning: line.tuning }));
  const isShared = (key) => key in first && key in second;
  const rows = Object.keys({ ...first, ...second })
    .filter((key) => first[key] !== second[key])
    .sort((key, other) => isShared(other) - isShared(key))
    .map((key) => [key, first[key] ?? MISSING, second[key] ?? MISSING]);
  if (!rows.length) return paragraph("Their settings are the same.");
  return element("div", {}, paragraph("Settings that differ"), smallTable("Settings that differ", ["Setting", ...names], rows));
}
