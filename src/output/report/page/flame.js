// A flame graph, root at the top, with zoom, search and keys.
/* global element, fill, button, legend, percent, sum, showShare, prose, keys, pressOne */
/* exported FlameGraph */

const FRAME_HEIGHT = 19;
const FRAMES_DRAWN = 4000;
const LAYERS = ["program", "system", "kernel"];

// From the root to NODE.
function lineage(node) {
  return node.parent ? [...lineage(node.parent), node] : [node];
}

class FlameGraph {
  // Each of VIEWS has a title and a `column` of the values; one that `compares` colours by change.
  constructor(root, views, show) {
    // The zoom that was `wanted` outlasts the views and the trees that have no such frame.
    Object.assign(this, {root, views, show, wanted: root, query: ""});
    this.frames = element("div.frames", {});
    this.status = element("p.status", {"aria-live": "polite"});
    this.matched = element("span.note.matched", {"aria-live": "polite"});
    this.legend = element("p.note.legend", {}, legend([
      {kind: "slow", title: "more than in the baseline"},
      {kind: "usual", title: "the same"},
      {kind: "blocked", title: "less"},
    ]), "Widths are those of the slow ones.");
    this.buttons = views.map((view) => button("button", view.title, () => this.choose(view)));
    this.scroller = this.canvas();
    this.element =
      element("div.graph", {}, this.toolbar(), this.legend, this.scroller, this.status);
    this.choose(views[0]);
  }

  toolbar() {
    const search = element("input", {
      "type": "search",
      "placeholder": "Search  ( / )",
      "aria-label": "Search the flame graph; Enter goes to the next match",
      "oninput": () => this.search(search.value),
      "onkeydown": keys({Enter: () => this.nextMatch()}),
    });
    return element("div.toolbar", {}, this.views.length > 1 && this.buttons, search, this.matched,
      button("button.reset", "Reset zoom", () => this.zoom(this.root)));
  }

  canvas() {
    const atFrame = (action) => (event) => event.target.node && action(event.target.node);
    const widest = (nodes) => nodes.reduce((a, b) => this.width(b) > this.width(a) ? b : a, null);
    const beside = (step) => {
      const row = this.current.parent ? this.visible(this.current.parent) : [];
      return row[row.indexOf(this.current) + step];
    };
    return element("div.flame", {
      "tabindex": 0,
      "role": "application",
      "aria-label": "Flame graph: arrow keys move, Enter zooms, Escape resets",
      "onclick": atFrame((node) => this.zoom(node)),
      "onmouseover": atFrame((node) => this.describe(node)),
      "onmouseleave": () => this.describe(this.current),
      "onkeydown": keys({
        ArrowUp: () => this.move(this.current.parent),
        ArrowDown: () => this.move(widest(this.visible(this.current))),
        ArrowLeft: () => this.move(beside(-1)),
        ArrowRight: () => this.move(beside(1)),
        Enter: () => this.zoom(this.current),
        Escape: () => this.zoom(this.root),
      }),
    }, this.frames);
  }

  width(node) {
    return node ? node.values[this.view.column] : 0;
  }

  visible(node) {
    return [...node.children.values()].filter((child) => this.width(child) > 0)
      .sort((a, b) => this.width(b) - this.width(a));
  }

  choose(view) {
    this.view = view;
    this.legend.hidden = !view.compares;
    pressOne(this.buttons, this.buttons[this.views.indexOf(view)], "aria-pressed");
    this.zoom(this.wanted);
  }

  replaceTree(root) {
    this.root = root;
    this.zoom(this.wanted);
  }

  // Goes as far towards NODE, which may be of an earlier tree, as this view has frames.
  zoom(node) {
    this.wanted = node;
    this.zoomed = this.root;
    for (const step of lineage(node).slice(1)) {
      const row = this.visible(this.zoomed);
      const next = row.includes(step) ? step
        : row.find(({name, kind}) => name === step.name && kind === step.kind);
      if (!next) break;
      this.zoomed = next;
    }
    this.current = this.zoomed;
    this.draw();
    this.scroller.scrollTop = (lineage(this.zoomed).length - 4) * FRAME_HEIGHT;
  }

  move(node) {
    if (!node) return;
    this.current = node;
    this.draw();
    // What is too narrow to be drawn, or lies beside the zoom, is brought into view.
    if (!this.frames.querySelector(".current")) this.zoom(node);
    this.frames.querySelector(".current").scrollIntoView({block: "nearest"});
  }

  search(query) {
    this.query = query.trim().toLowerCase();
    this.draw();
  }

  matches({name, leftOut}) {
    return this.query !== "" &&
      [name, ...leftOut].some((each) => each.toLowerCase().includes(this.query));
  }

  // The outermost, so that no time is in two of them.
  matchesFrom(node) {
    if (this.matches(node)) return [node];
    return this.visible(node).flatMap((child) => this.matchesFrom(child));
  }

  nextMatch() {
    const all = this.matchesFrom(this.root).sort((a, b) => this.width(b) - this.width(a));
    this.move(all[(all.indexOf(this.current) + 1) % all.length]);
  }

  showMatched() {
    const width = sum(this.matchesFrom(this.root), (node) => this.width(node));
    const share = showShare(width, this.width(this.root));
    return this.root.isTrimmed ? `${share} match, or more in frames too narrow for the page`
      : `${share} match`;
  }

  describe(node) {
    const [slow, usual] = node.values;
    const share = showShare(this.width(node), this.width(this.root));
    fill(this.status, this.view.compares
      ? `${node.name}: ${this.show(slow)} against ${this.show(usual)} in the baseline`
      : `${node.name}: ${this.show(this.width(node))}, ${share}`,
    node.remedy && [". ", prose(node.remedy)]);
  }

  frame(node, row, left, width) {
    const [slow, usual] = node.values;
    const whole = this.width(this.zoomed);
    const made = element(`div.frame.${node.kind}.${LAYERS[node.layer]}`, {
      style: `top:${row * FRAME_HEIGHT}px;left:${percent(left, whole)};` +
        `width:${whole ? percent(width, whole) : "100%"};` +
        `--change:${percent(Math.abs(slow - usual), Math.max(slow, usual))}`,
    }, width > whole / 60 || !whole ? node.name : "");
    if (this.view.compares) made.classList.add(slow >= usual ? "more" : "less");
    made.classList.toggle("holder", Boolean(node.isHolder));
    made.classList.toggle("match", this.matches(node));
    made.classList.toggle("current", node === this.current);
    made.node = node;
    return made;
  }

  // The frames below the zoom, as [node, row, left], that are at least LEAST wide.
  place(node, row, left, least, placed) {
    placed.push([node, row, left]);
    for (const child of this.visible(node)) {
      if (this.width(child) >= least) this.place(child, row + 1, left, least, placed);
      left += this.width(child);
    }
    return placed;
  }

  draw() {
    const whole = this.width(this.zoomed);
    const above = lineage(this.zoomed).slice(0, -1);

    let placed;
    for (let least = whole / 800; !placed || placed.length > FRAMES_DRAWN; least *= 2)
      placed = this.place(this.zoomed, above.length, 0, least, []);

    const callers = above.map((node, row) => this.frame(node, row, 0, whole));
    callers.forEach((frame) => frame.classList.add("above"));
    this.frames.replaceChildren(...callers,
      ...placed.map(([node, row, left]) => this.frame(node, row, left, this.width(node))));
    const rows = 1 + Math.max(...placed.map(([, row]) => row));
    this.frames.style.height = `${rows * FRAME_HEIGHT}px`;
    this.matched.textContent = this.query && this.showMatched();
    this.describe(this.current);
  }
}
