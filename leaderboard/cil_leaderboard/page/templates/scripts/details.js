// The dialog that says how one row was made.
const dialog = document.querySelector("dialog");

function openDetails(line) {
  const close = element("button", { className: "action", onclick: () => dialog.close() }, "Close");
  const rank = line.rank ? `rank ${line.rank} by ${board.metric}` : "no rank";
  const parts = [
    element("header", {}, element("h2", { id: "opened" }, markedTitle(line)), close),
    paragraph(`${board.contests[line.contest]}; ${line.trackTitle.toLowerCase()}; ${rank}.`),
    line.caveats.map((caveat) => element("div", { className: "warning" }, caveat)),
    ...[aboutRecipes, aboutEachSeed, aboutSearch, aboutReruns, aboutSettings, aboutConfusion].map((about) => about(line)),
  ];
  replacePlots(dialog, [element("div", {}, parts)]);
  dialog.showModal();
  dialog.scrollTop = 0;
}

function aboutRecipes({ recipes, recipe_settings: asRecipe, settings }) {
  const described = recipes.map(({ name, summary, citation, stores }) =>
    paragraph(element("strong", {}, name), `: ${summary}`, stores && ` It stores: ${stores}`, citation && element("cite", {}, citation)),
  );
  if (!asRecipe) return described;
  const rows = Object.entries(asRecipe).map(([key, value]) => [key, value || MISSING, settings[key] ?? MISSING]);
  const table = smallTable("Differences from the recipe", ["Setting", "Recipe or default", "This row"], rows);
  return [described, heading("How it differs from the recipe"), rows.length ? table : paragraph("In nothing.")];
}

function aboutEachSeed({ seeds }) {
  const columns = board.bySeed.filter((column) => seeds.some(({ texts }) => texts[column] !== MISSING));
  const rows = seeds.map(({ seed, status, texts, key }) => [
    String(seed),
    status,
    ...columns.map((column) => texts[column]),
    key ? element("code", {}, key) : MISSING,
  ]);
  const headings = ["Seed", "Status", ...columns.map((column) => board.metrics[column]), "Trial key"];
  const errors = seeds.filter(({ error }) => error).map(({ seed, error }) => paragraph(`Seed ${seed} failed: ${error}`));
  return [heading("Each seed"), smallTable("Seeds", headings, rows), errors];
}

function aboutSearch({ search, tuning }) {
  if (!search.length) return [heading("Search"), paragraph(tuning === "not tuned" ? "It was not tuned." : `Tuned elsewhere: ${tuning}.`)];
  const keys = [...new Set(search.flatMap((trial) => Object.keys(trial.values)))];
  const outcome = ({ is_chosen, status, tasks }) =>
    is_chosen ? "chosen" : status === "stopped" ? `stopped after ${counted(tasks, "task")}` : status;
  const rows = search.map((trial) =>
    [String(trial.number), ...keys.map((key) => trial.values[key] ?? MISSING), trial.score?.toFixed(3) ?? MISSING, outcome(trial)].map(
      (text) => (trial.is_chosen ? element("strong", {}, text) : text),
    ),
  );
  return [heading("Search"), paragraph(`${tuning}.`), smallTable("Search", ["Trial", ...keys, "Validation score", "Outcome"], rows)];
}

function aboutReruns({ reruns }) {
  const parts = reruns.map(({ seeds, file, spec, command, caution }) => {
    const warning = caution && element("div", { className: "warning" }, caution);
    if (!spec) return warning;
    const download = element("a", { href: `data:text/yaml;charset=utf-8,${encodeURIComponent(spec)}`, download: file }, file);
    const keys = `seed${seeds.length > 1 ? "s" : ""} ${seeds.join(", ")}`;
    return [
      warning,
      paragraph("Save this spec as ", download, `, and run the command. On the same data, its results.csv has the trial keys above for ${keys}.`),
      element("pre", { className: "command" }, command),
      element("pre", { className: "spec" }, spec),
    ];
  });
  return reruns.length ? [heading("Run it again"), parts] : [];
}

function aboutSettings({ settings }) {
  const rows = Object.entries(settings);
  return rows.length ? [heading("All resolved settings"), smallTable("Settings", ["Setting", "Value"], rows)] : [];
}

const aboutConfusion = (line) => (line.confusion ? [heading("Confusion"), figureOf(confusionChart(line))] : []);

// A click on the backdrop reaches the dialog itself, and no other click does.
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
