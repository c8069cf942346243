// The list of windows, and the one of them that is chosen, in detail.
/* global data, STATES, element, fill, heading, percent, showCount, showDuration, prose, table,
   keys, pressOne, suspectCard, Timeline */
/* exported budgetCells, budgetBar, WindowList */

const ROWS_LISTED = data.top || 200;
const PARTS_SHOWN = 3;

function budgetCells(budget, states, scale = 1) {
  return ["total_ns", ...states.map((state) => state.key)].map((key) =>
    budget[key] === null ? "?" : showDuration(budget[key] * scale));
}

function budgetBar(budget, whole) {
  return element("div.bar", {}, STATES.map((state) =>
    element(`span.${state.kind}`, {style: `width:${percent(budget[state.key], whole)}`})));
}

class WindowList {
  constructor(noun, states, choose) {
    Object.assign(this, {noun, states, choose, windows: [], rows: []});
    this.scroller = element("div.scroller", {tabindex: -1});
    this.note = element("p.note", {});
    this.detail = element("div.detail", {});
    this.element = element("div.list", {},
      heading("h3", "The slowest", "choose one to see its path and its threads"),
      this.scroller, this.note, this.detail);
  }

  // The rows are made anew only if they differ, so that the focus and the scrolling stay.
  show(windows, chosen, suspect) {
    const listed = windows.filter((kept, index) => index < ROWS_LISTED || kept === chosen);
    const unlisted = windows.length - listed.length;
    if (listed.length !== this.windows.length || listed.some((it, at) => it !== this.windows[at]))
      this.list(listed);
    fill(this.note, unlisted && `${showCount(unlisted)} more: narrow the choice to list them.`);

    const row = this.rows[listed.indexOf(chosen)];
    pressOne(this.rows, row, "aria-selected");
    this.rows.forEach((other) => other.tabIndex = other === row ? 0 : -1);
    this.element.hidden = !chosen;
    if (!chosen) return;
    fill(this.detail, this.describe(chosen, suspect));
    this.reveal(row);
  }

  list(windows) {
    const longest = Math.max(...windows.map((kept) => kept.duration_ns));
    const titles = ["id", "duration", ...this.states.map((state) => state.title)];
    fill(this.scroller, table("table.windows", [...titles, "<thread", "<label", ""],
      windows.map((kept) => [String(kept.id), ...budgetCells(kept.budget, this.states), kept.comm,
        `${kept.complete ? "" : "(incomplete) "}${kept.label}`,
        budgetBar(kept.budget, longest)])).firstChild);
    this.windows = windows;
    this.rows = [...this.scroller.querySelectorAll("tbody tr")];
    this.rows.forEach((row, index) => {
      const go = (to) => this.rows[to] && this.rows[to].focus();
      row.onfocus = () => this.choose(windows[index]);
      row.onkeydown = keys({
        ArrowUp: () => go(index - 1),
        ArrowDown: () => go(index + 1),
        Home: () => go(0),
        End: () => go(this.rows.length - 1),
      });
    });
  }

  // Scrolls the list and not the page. The header is a row high, and covers what is under it.
  reveal(row) {
    const {scroller} = this;
    const header = scroller.querySelector("thead").offsetHeight;
    const lowest = row.offsetTop + row.offsetHeight - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), row.offsetTop - header);
  }

  describe(kept, suspect) {
    if (!kept.timeline) {
      return element("p.note", {}, `The page had no room for this ${this.noun}'s timeline. `,
        element("code", {}, `weir report --window-id ${kept.id} --html FILE`), " has it.");
    }
    const isSuspect = (part) => suspect && part.function === suspect.function &&
      part.chain[0].mechanism === suspect.chain[0].mechanism;
    const parts = [...kept.parts].sort((a, b) => isSuspect(b) - isSuspect(a) || 0)
      .filter((part, index) => !index || part.excess_ns > kept.duration_ns / 10);
    return [element("p.finding", {}, prose(kept.finding)),
      new Timeline(kept, this.noun, parts.length ? parts[0].chain : []).element,
      parts.slice(0, PARTS_SHOWN).map((part) => suspectCard(part, ""))];
  }
}
