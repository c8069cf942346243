// Lays the report out: findings first, then each kind of window, then each event.
/* global data, STATES, element, percent, showCount, showDuration, showShare, prose, stackLine,
   table, keys, pressOne, flameTree, FlameGraph, histogram, Timeline */

function heading(tag, title, remark) {
  return element(tag, {}, title, remark && element("small", {}, ` \u2002${remark}`));
}

function suspectCard(suspect, sign, remark) {
  const cause = suspect.cause;
  return element(`div.suspect.${suspect.kind}`, {},
    element("p", {}, element("b", {}, `${sign}${showDuration(suspect.excess_ns)} `),
      prose(suspect.summary), remark && element("span.note", {}, ` \u2002${remark}`)),
    stackLine(suspect.stack),
    cause && stackLine(cause.stack, `${cause.comm} (tid ${cause.tid}): `));
}

function suspects(study) {
  const remark = ({windows, p_value: p}) =>
    `in ${showCount(windows)} of ${showCount(study.slow.count)} windows, ` +
    (p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);
  return [
    study.suspects.length > 0 && heading("h3", "Suspects", "by the time that each adds"),
    study.suspects.map((suspect) => suspectCard(suspect, "+", remark(suspect))),
    study.leads.length > 0 && heading("h3", "Where the time went"),
    study.leads.map((lead) => suspectCard(lead, study.baseline.count ? "+" : "")),
  ];
}

function budgetBar(budget, whole) {
  return element("div.bar", {}, STATES.map((state) =>
    element(`span.${state.kind}`, {style: `width:${percent(budget[state.key], whole)}`})));
}

function budgetCells(budget, count) {
  return ["total_ns", ...STATES.map((state) => state.key)].map((key) =>
    budget[key] === null ? "?" : showDuration(budget[key] / count));
}

function budgets(study) {
  const sets = [["slow", study.slow], ["baseline", study.baseline]].filter(([, set]) => set.count);
  const longest = Math.max(...sets.map(([, set]) => set.budget.total_ns / set.count));
  const shared = study.slow.budget.shared_ns;
  return element("div", {}, heading("h3", "Time in a window", "on average"),
    table("table.budget", ["<", "total", ...STATES.map((state) => state.title), ""],
      sets.map(([title, set]) => [title, ...budgetCells(set.budget, set.count),
        budgetBar(set.budget, longest * set.count)])),
    element("p.note", {}, STATES.map((state) => element(`span.key.${state.kind}`, {}, state.title)),
      shared > 0 && `${showDuration(shared / study.slow.count)} was shared with other windows.`));
}

function durations(study) {
  const figures = ["p50", "p99", "max"].map((name) =>
    `${name} ${showDuration(study[`${name}_ns`])}`);
  const buckets = study.histogram.map((bucket) => [bucket.low_ns, bucket.high_ns, bucket.count]);
  return element("div", {}, heading("h3", "Durations", `${figures.join(", ")}; log scales`),
    histogram(buckets, showDuration, study.threshold_ns));
}

function studyFlame(study, trees) {
  const children = trees.map((tree, index) => flameTree(STATES[index].title, tree));
  const values = [0, 1].map((column) => trees.reduce((sum, tree) => sum + tree.values[column], 0));
  const root = {name: "one window", kind: "all", layer: 0, values, children};
  children.forEach((child) => child.parent = root);
  const views = [
    {title: "Slow", column: 0},
    {title: "Baseline", column: 1},
    {title: "Difference", column: 0, compares: true},
  ];
  return values[0] > 0 && [
    heading("h3", "Flame graph", "time in an average window; click to zoom"),
    new FlameGraph(root, study.baseline.count ? views : views.slice(0, 1), showDuration).element,
  ];
}

function windowDetail(kept) {
  if (!kept.timeline) {
    return [element("p.note", {}, "The page had no room for this one. See ",
      element("code", {}, `weir report --window-id ${kept.id}`))];
  }
  return [element("p.finding", {}, prose(kept.finding)), new Timeline(kept).element];
}

function slowest(study) {
  const asked = data.window && data.window.name === study.name ? [data.window] : [];
  const windows = [...asked, ...study.slowest.filter(({id}) => !asked.some((it) => it.id === id))];
  const longest = Math.max(...windows.map((kept) => kept.duration_ns));
  const list = table("table.windows",
    ["id", "duration", ...STATES.map((state) => state.title), "<thread", "<label", ""],
    windows.map((kept) => [String(kept.id), ...budgetCells(kept.budget, 1), kept.comm,
      `${kept.complete ? "" : "(incomplete) "}${kept.label}`, budgetBar(kept.budget, longest)]));
  const rows = [...list.tBodies[0].rows];
  const detail = element("div.detail", {});

  const choose = (index) => {
    pressOne(rows, rows[index], "aria-selected");
    rows.forEach((row, other) => row.tabIndex = other === index ? 0 : -1);
    detail.replaceChildren(...windowDetail(windows[index]));
  };
  rows.forEach((row, index) => {
    const go = (to) => rows[to] && rows[to].focus();
    row.addEventListener("focus", () => choose(index));
    row.addEventListener("keydown",
      keys({ArrowUp: () => go(index - 1), ArrowDown: () => go(index + 1)}));
  });
  choose(0);
  return [heading("h3", "The slowest", "choose one to see its threads"),
    element("div.scroller", {tabindex: -1}, list), detail];
}

function labels(study) {
  return [heading("h3", "By label"),
    table("table.labels", ["kept", "total", "mean", "max", "baseline", "<label"],
      study.labels.map((group) => [showCount(group.kept), showDuration(group.total_ns),
        showDuration(group.total_ns / group.kept), showDuration(group.max_ns),
        showCount(group.baseline), group.label]))];
}

function threads(study) {
  return [heading("h3", "Thread by thread", "in an average window"),
    table("table", [...STATES.map((state) => state.title), "tid", "<thread", "<mostly in"],
      study.threads.map((thread) => [...budgetCells(thread, study.slow.count).slice(1),
        String(thread.tid), thread.comm, thread.function]))];
}

function studySection(study, index) {
  const counts = [`${showCount(study.count)} windows`, `${showCount(study.kept)} kept` +
    (study.threshold_ns ? ` from ${showDuration(study.threshold_ns)} up` : ""),
  study.baseline.count && `${showCount(study.baseline.count)} as the baseline`,
  study.incomplete && `${showCount(study.incomplete)} incomplete`];
  return element("section.study", {},
    index > 0 && heading("h2", study.name),
    element("p.finding", {}, prose(study.finding)),
    element("p.note", {}, `${study.name}: ${counts.filter(Boolean).join(", ")}`),
    suspects(study),
    element("div.columns", {}, study.histogram.length > 0 && durations(study),
      study.kept > 0 && budgets(study)),
    studyFlame(study, data.window_flames[index]),
    study.threads.length > 0 && threads(study),
    study.kept > 0 && slowest(study),
    study.labels.length > 0 && labels(study));
}

function eventSection(event, index) {
  const tree = data.event_flames[index];
  const show = tree && tree.kind === "time" ? showDuration : showCount;
  const columns = ["min", "p50", "p90", "p99", "max", "mean"];
  const running = event.functions.filter((use) => use.self > 0);
  const parts = () => [
    event.fields.length > 0 && table("table.fields", ["<field", ...columns],
      event.fields.map((field) => [field.name, ...columns.map((key) => showCount(field[key]))])),
    tree && new FlameGraph(flameTree("all", tree), [{title: "", column: 0}], show).element,
    running.length > 0 && table("table.functions",
      ["self", "total", "samples", "<function", "<file"],
      running.map((use) => [showShare(use.self_weight, event.weight),
        showShare(use.total_weight, event.weight), showCount(use.self),
        element("code", {}, use.name), use.object.split("/").pop()])),
  ].filter(Boolean);
  const section = element("section.event", {},
    heading("h2", event.name, `${showCount(event.samples)} recorded`));

  // Beside a finding, a profile is only background.
  if (data.windows.length && !event.fields.length) {
    const button = element("button", {type: "button"}, "Show its profile");
    button.addEventListener("click", () => button.replaceWith(...parts()));
    section.append(button);
  } else {
    section.append(...parts());
  }
  return section;
}

function histogramSection(summed) {
  const buckets = summed.histogram.map((bucket) => [bucket.low, bucket.high, bucket.count]);
  const figures = ["count", "p50", "p99", "max"].map((key) => `${key} ${showCount(summed[key])}`);
  return element("section", {}, heading("h2", summed.name, figures.join(", ")),
    buckets.length > 0 && histogram(buckets, showCount));
}

function recordingSection() {
  return element("section.recording", {},
    heading("h2", "The recording", `over ${showDuration(data.duration_ns)}`),
    element("p", {}, element("code", {}, data.command.join(" "))),
    table("table", ["recorded", "lost", "<event"],
      data.events.map((event) => [showCount(event.samples), showCount(event.lost), event.name])));
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const settings = document.documentElement.dataset;
  const use = (isDark) => settings.theme = isDark ? "dark" : "light";
  use(system.matches);
  system.addEventListener("change", () => use(system.matches));
  document.getElementById("theme").addEventListener("click", () => use(settings.theme !== "dark"));
}

// "/" goes to the search of the graph that has the focus, or else of the first.
function searchOnSlash(event) {
  const graph = event.target.closest(".graph") || document.querySelector(".graph");
  if (event.key !== "/" || event.target.matches("input") || !graph) return;
  event.preventDefault();
  graph.querySelector("input").focus();
}

setUpTheme();
document.addEventListener("keydown", searchOnSlash);
document.title = `weir report: ${data.file}`;
document.getElementById("origin").textContent =
  [document.title, data.host, data.kernel].filter(Boolean).join(" \u00b7 ");
document.querySelector("main").append(element("div", {},
  data.caveats.map((caveat) => element("p.caveat", {}, caveat)),
  !data.windows.length && element("p.finding", {}, prose(data.finding)),
  data.windows.map(studySection),
  data.events.map((event, index) =>
    event.samples > 0 && event.functions && eventSection(event, index)),
  data.histograms.map(histogramSection),
  recordingSection()));
