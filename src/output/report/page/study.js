// All about one kind of window. A choice narrows its budget, flame graph, list and timeline.
/* global data, STATES, element, fill, button, heading, legend, sum, showCount, showMany,
   showDuration, prose, table, pressOne, histogram, overTime, suspectCard, WindowTrees, FlameGraph,
   budgetCells, budgetBar, WindowList */
/* exported Study */

const FLAME_VIEWS = [
  {title: "Slow", column: 0},
  {title: "Baseline", column: 1},
  {title: "Difference", column: 0, compares: true},
];

// A window may have begun before the first sample.
const RUN_START = data.explored.flatMap(({kept}) => kept)
  .reduce((start, it) => Math.min(start, it.window.start_ns), data.start_ns);

function isWithin(value, range) {
  return !range || value >= range[0] && value <= range[1];
}

function meanBudget(windows) {
  const count = sum(windows, ({weight}) => weight);
  return Object.fromEntries(Object.entries(windows[0].budget).map(([key, first]) =>
    [key, first === null ? null : sum(windows, (it) => it.budget[key] * it.weight) / count]));
}

class Study {
  // CHOOSE is given the whole of a new choice, and whether that is a step in the history.
  constructor(study, explored, choose) {
    const detailed = new Map([...explored.detailed, data.window || {}].map((it) => [it.id, it]));
    const unpack = (it) => ({...it, ...it.window, ...detailed.get(it.window.id),
      at_ns: it.window.start_ns - RUN_START});
    Object.assign(this, {study, choose, choice: {}});
    this.noun = study.requests ? "request" : "window";
    this.states = STATES.filter(({kind}) => kind !== "queued" || study.requests);
    this.suspects = [...study.suspects, ...study.leads];
    this.windows = explored.kept.map(unpack);
    this.baseline = explored.baseline.map(unpack);
    // A usual window is listed only if it was asked for.
    this.windows.push(...this.baseline.filter((usual) => usual.timeline)
      .map((usual) => ({...usual, weight: 0, compared: false})));
    this.trees = new WindowTrees(explored, this.noun);
    this.element = element("section.study", {}, this.overview(), this.explorer());
  }

  narrow(change) {
    this.choose({...this.choice, ...change, window: undefined}, true);
  }

  // A button that chooses VALUE for KEY, or gives it up again.
  toggle(tag, title, key, value) {
    const made = button(tag, title,
      () => this.narrow({[key]: this.choice[key] === value ? undefined : value}));
    return Object.assign(made, {value: String(value), name: key});
  }

  overview() {
    const {study} = this;
    const counts = [showMany(study.count, this.noun), `${showCount(study.kept)} kept` +
      (study.threshold_ns ? ` from ${showDuration(study.threshold_ns)} up` : ""),
    study.baseline.count && `${showCount(study.baseline.count)} usual ones as the baseline`,
    study.incomplete && `${showCount(study.incomplete)} incomplete`];
    return [
      data.windows[0] !== study && heading("h2", study.name),
      element("p.finding", {}, prose(study.finding)),
      element("p.note", {}, `${study.name}: ${counts.filter(Boolean).join(", ")}`),
      study.suspects.length > 0 && heading("h3", "Suspects", "by the time that each adds"),
      study.suspects.map((suspect) => this.card(suspect)),
      study.leads.length > 0 && heading("h3", "Where the time went"),
      study.leads.map((lead) => this.card(lead)),
    ];
  }

  card(suspect) {
    const {slow, baseline} = this.study;
    const p = suspect.p_value;
    const remark = `in ${showCount(suspect.windows)} of ${showMany(slow.count, this.noun)}` +
      (!this.study.suspects.includes(suspect) ? "" : p < 0.001 ? ", p < 0.001"
        : `, p = ${p.toFixed(3)}`);
    return suspectCard(suspect, slow.count && baseline.count ? "+" : "", slow.count > 0 && [
      element("span.note", {}, `${remark} `),
      this.toggle("button.small", "Only these", "suspect", this.suspects.indexOf(suspect) + 1)]);
  }

  explorer() {
    const {study} = this;
    const views = FLAME_VIEWS.filter(({column, compares}) =>
      (column || study.slow.count) && (!column && !compares || study.baseline.count));
    this.chosen = element("div.chosen", {"aria-live": "polite"});
    this.budget = element("div", {});
    this.flame =
      views.length > 0 && new FlameGraph(this.trees.tree([]), views, showDuration);
    this.list = new WindowList(this.noun, this.states,
      (kept) => this.choose({...this.choice, window: kept.id}, false));
    return element("div", {}, this.chosen,
      element("div.columns", {}, study.histogram.length > 0 && this.durations(),
        this.windows.length > 0 && this.overTime(), this.budget,
        study.labels.length > 0 && this.labels()),
      this.flame && [heading("h3", "Flame graph", `time in an average ${this.noun}; after ` +
        "\u21b3, what the thread that it waited for was doing"), this.flame.element],
      study.threads.length > 0 && this.threads(), this.list.element);
  }

  durations() {
    const {study} = this;
    const buckets = study.histogram.map((bucket) => [bucket.low_ns, bucket.high_ns, bucket.count]);
    const choose = this.windows.length > 0 && ((duration) => this.narrow({duration}));
    this.histogram = histogram(buckets, showDuration, study.threshold_ns, choose);
    return element("div", {}, heading("h3", "Durations",
      `p99 ${showDuration(study.p99_ns)}, max ${showDuration(study.max_ns)}; log scales` +
      (choose ? "; drag to choose" : "")), this.histogram);
  }

  overTime() {
    const length = Math.max(data.start_ns + data.duration_ns - RUN_START, 1);
    this.dots = overTime(this.windows, length, (time) => this.narrow({time}), (kept) => {
      this.choose({...this.fits(kept) && this.choice, window: kept.id}, true);
      this.list.element.scrollIntoView();
    });
    return element("div", {},
      heading("h3", "When they began", "the higher, the slower; drag to choose"), this.dots);
  }

  labels() {
    return element("div", {}, heading("h3", "By label"),
      table("table.labels", ["<label", "kept", "mean", "max", "baseline"],
        this.study.labels.map((group) => [
          this.toggle("button.link", group.label || "(none)", "label", group.label),
          showCount(group.kept), showDuration(group.total_ns / group.kept),
          showDuration(group.max_ns), showCount(group.baseline)])));
  }

  threads() {
    const states = STATES.filter(({kind}) => kind !== "queued");
    return [heading("h3", "Thread by thread", `in an average ${this.noun}`),
      table("table", [...states.map((state) => state.title), "tid", "<thread", "<mostly in"],
        this.study.threads.map((thread) => [
          ...budgetCells(thread, states, 1 / this.study.slow.count).slice(1),
          String(thread.tid), thread.comm, thread.function]))];
  }

  // The usual row is the finding's typical duration, divided as the baseline's time is.
  showBudget(windows) {
    if (!windows.length) return fill(this.budget);
    const {baseline, typical_ns: typical} = this.study;
    const mean = meanBudget(windows);
    const rows = [[this.study.threshold_ns ? "slow" : "average", mean, 1]];
    if (baseline.count) rows.push(["typical", baseline.budget, typical / baseline.budget.total_ns]);
    const longest = Math.max(...rows.map(([, budget, scale]) => budget.total_ns * scale));
    return fill(this.budget, heading("h3", `Time in a ${this.noun}`),
      table("table.budget", ["<", "total", ...this.states.map((state) => state.title), ""],
        rows.map(([title, budget, scale]) => [title, ...budgetCells(budget, this.states, scale),
          budgetBar(budget, longest / scale)])),
      element("p.note", {}, legend(this.states), mean.shared_ns > 0 &&
        `${showDuration(mean.shared_ns)} was shared with other ${this.noun}s.`));
  }

  fits(kept) {
    const {label, suspect, duration, time} = this.choice;
    return (label === undefined || kept.label === label) &&
      isWithin(kept.duration_ns, duration) && isWithin(kept.at_ns, time) &&
      (suspect === undefined || this.trees.spent(kept, suspect).length > 0);
  }

  showChosen(windows, isMissing) {
    const range = ([from, to]) => `${showDuration(from)} to ${showDuration(to)}`;
    const titles = {
      label: (label) => label || "no label",
      suspect: (number) => `suspect ${number}`,
      duration: (ends) => `lasting ${range(ends)}`,
      time: (ends) => `begun at ${range(ends)}`,
    };
    const chips = Object.keys(titles).filter((key) => this.choice[key] !== undefined).map((key) =>
      button("button.small", `${titles[key](this.choice[key])} \u00d7`,
        () => this.narrow({[key]: undefined})));
    const count = sum(windows, ({weight}) => weight);
    const isSample = this.windows.length < this.study.kept;
    fill(this.chosen, chips.length > 0 && [element("b", {}, `${isSample ? "About " : ""}` +
      `${showCount(count)} of ${showMany(this.study.kept, `kept ${this.noun}`)}`), chips],
    isSample && element("span", {}, `The page has ${showCount(this.windows.length)} of the kept ` +
      "ones: the slowest, and an even sample of the others."),
    isMissing && element("span", {}, `No ${this.noun} here has the id ${this.choice.window}; see `,
      element("code", {}, `weir report --window-id ${this.choice.window}`)));
  }

  showFlame(compared) {
    const {label, suspect} = this.choice;
    const alike = this.baseline.filter((usual) => usual.label === label);
    const sets = [compared, alike.length ? alike : this.baseline];
    this.flame.replaceTree(this.trees.tree(sets, suspect));
  }

  has({window: id, label}) {
    return this.windows.some((kept) => id === undefined ? kept.label === label : kept.id === id);
  }

  show(choice) {
    const narrowing = JSON.stringify([choice.label, choice.suspect, choice.duration, choice.time]);
    this.choice = choice;
    const windows = this.windows.filter((kept) => this.fits(kept));
    const find = (id) => windows.find((kept) => kept.id === id);
    const chosen = find(choice.window) || data.window && find(data.window.id) ||
      windows.find((kept) => kept.timeline) || windows[0];

    if (narrowing !== this.narrowing) {
      const compared = windows.filter((kept) => kept.compared);
      this.narrowing = narrowing;
      this.showBudget(compared);
      if (this.flame) this.showFlame(compared);
      for (const kept of this.windows) kept.dot.classList.toggle("out", !this.fits(kept));
      for (const toggle of this.element.querySelectorAll("button[name]"))
        toggle.setAttribute("aria-pressed", String(choice[toggle.name]) === toggle.value);
    }
    if (this.dots) this.dots.mark(choice.time);
    if (this.dots && this.histogram) this.histogram.mark(choice.duration);
    pressOne(this.windows.map((kept) => kept.dot), chosen && chosen.dot, "aria-current");
    this.showChosen(windows, choice.window !== undefined && !find(choice.window));
    this.list.show(windows, chosen, this.suspects[choice.suspect - 1]);
  }
}
