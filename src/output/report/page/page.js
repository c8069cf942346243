// Lays the report out: findings first, then each kind of window, then each event.
/* global data, element, heading, showCount, showDuration, prose, table, histogram, readChoice,
   writeChoice, Study, eventSection */

// As a shell reads it.
function commandLine(words) {
  return element("code.command", {}, words.map((word) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`).join(" "));
}

function narrowedNotice() {
  const {label, slower_than_ns: least} = data.asked;
  const options = [label !== null && ["--label", label],
    least && ["--slower-than", `${least / 1e6}ms`],
    data.window && ["--window-id", String(data.window.id)]].filter(Boolean).flat();
  return options.length > 0 && element("div.notice", {}, "Made with ", commandLine(options), ". ",
    (label !== null || least > 0) && "The recording may have more than this page tells. ",
    data.window && [prose(data.window.finding), " ",
      element("a", {href: `#window=${data.window.id}`}, "See its timeline.")]);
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
    element("p", {}, commandLine(data.command)),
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

// The choice is of one kind of window at a time.
function showChoice(studies) {
  const choice = readChoice();
  const chosen = studies.find(({study}) => study.name === choice.kind) ||
    studies.find((each) => each.has(choice)) || studies[0];
  for (const each of studies) each.show(each === chosen ? choice : {});
  return choice.window !== undefined && chosen;
}

function setUpStudies() {
  const studies = data.windows.map((study, index) =>
    new Study(study, data.explored[index], (choice, isStep) => {
      writeChoice({...choice, kind: data.windows.length > 1 ? study.name : undefined}, isStep);
      showChoice(studies);
    }));
  const arrive = () => {
    const withWindow = showChoice(studies);
    if (withWindow) withWindow.list.element.scrollIntoView();
  };
  addEventListener("DOMContentLoaded", arrive);
  addEventListener("hashchange", arrive);
  return studies.map((study) => study.element);
}

setUpTheme();
document.addEventListener("keydown", searchOnSlash);
document.title = `weir report: ${data.file}`;
document.getElementById("origin").textContent =
  [document.title, data.host, data.kernel].filter(Boolean).join(" \u00b7 ");
document.querySelector("main").append(element("div", {},
  narrowedNotice(),
  data.caveats.map((caveat) => element("p.caveat", {}, caveat)),
  !data.windows.length && element("p.finding", {}, prose(data.finding)),
  setUpStudies(),
  data.events.map((event, index) =>
    event.samples > 0 && event.functions && eventSection(event, data.profiles[index])),
  data.histograms.map(histogramSection),
  recordingSection()));
