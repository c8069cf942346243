// One window's threads, a lane each, with their states, wake-ups and records.
/* global data, STATES, element, percent, showCount, showDuration, showRound, stackLine, keys */
/* exported Timeline */

const LANE_HEIGHT = 34;
const AXIS_HEIGHT = 20;

// The innermost of the program's own functions.
function siteOf(stack) {
  const frames = data.stacks[stack].map((index) => data.functions[index]);
  return (frames.find(([, layer]) => layer === 0) || frames[0] || [""])[0];
}

function waitedFor(segment) {
  const who = {
    task: segment.cause && `${segment.cause.comm} (tid ${segment.cause.tid})`,
    interrupt: `an interrupt (${segment.interrupt})`,
    outside: "a task outside the recording",
    idle: "an idle CPU",
  }[segment.waited_for];
  return who ? `, ${segment.kind === "blocked" ? "woken by" : "behind"} ${who}` : "";
}

class Timeline {
  constructor(kept) {
    this.threads = kept.timeline;
    // A margin on the right, so that the last wake-up is not on the edge.
    this.length = kept.duration_ns * 1.01;
    this.status = element("div.status", {"aria-live": "polite"});
    this.lanes = this.threads.map((thread, lane) => [
      ...thread.segments.map((segment) => this.segment(segment, lane)),
      ...thread.records.map((record) => this.record(record, lane)),
    ].sort((a, b) => a.item.at_ns - b.item.at_ns));

    const names = this.threads.map((thread) =>
      element("div", {}, thread.comm, element("span.note", {}, ` ${thread.tid}`)));
    this.element = element("div", {},
      element("div.timeline", {}, element("div.names", {}, names), this.canvas()),
      this.legend(), this.status);
    const length = (shape) => shape ? shape.item.duration_ns || 0 : -1;
    this.move(this.lanes[0].reduce((a, b) => length(b) > length(a) ? b : a, null));
  }

  canvas() {
    const atShape = (action) => (event) => event.target.item && action(event.target);
    const along = (step) => {
      const lane = this.lanes[this.current.lane];
      return lane[lane.indexOf(this.current) + step];
    };
    const across = (step) => {
      let lane = this.current.lane + step;
      while (this.lanes[lane] && !this.lanes[lane].length) lane += step;
      const middle = this.current.item.at_ns + (this.current.item.duration_ns || 0) / 2;
      const shapes = this.lanes[lane] || [];
      return shapes.filter((shape) => shape.item.at_ns <= middle).pop() || shapes[0];
    };
    return element("div.lanes", {
      "tabindex": 0,
      "role": "application",
      "aria-label": "Timeline: arrow keys move",
      "onclick": atShape((shape) => this.move(shape)),
      "onmouseover": atShape((shape) => this.describe(shape)),
      "onmouseleave": () => this.current && this.describe(this.current),
      "onkeydown": keys({
        ArrowLeft: () => this.move(this.current && along(-1)),
        ArrowRight: () => this.move(this.current && along(1)),
        ArrowUp: () => this.move(this.current && across(-1)),
        ArrowDown: () => this.move(this.current && across(1)),
      }),
    }, this.axis(), this.lanes.map((shapes) => element("div.lane", {}, shapes)), this.wakeups());
  }

  axis() {
    const power = 10 ** Math.floor(Math.log10(Math.max(this.length, 10) / 10));
    const step = [1, 2, 5, 10].map((n) => n * power).find((n) => this.length / n <= 10);
    const marks = [];
    for (let at = 0; at < this.length * 0.95; at += step)
      marks.push(element("span", {style: `left:${percent(at, this.length)}`},
        at ? showRound(showDuration(at)) : "0"));
    return element("div.axis", {}, marks);
  }

  legend() {
    const hidden = this.threads.reduce((n, each) => n + each.record_count - each.records.length, 0);
    return element("p.note", {}, STATES.map((state) =>
      element(`span.key.${state.kind}`, {}, state.title)),
    "\u2191 wake-up \u2003 \u25c6 record", hidden && ` (${showCount(hidden)} more are not shown)`,
    " \u2003 Gaps were not recorded.");
  }

  segment(item, lane) {
    const made = element(`div.frame.${item.kind}`, {
      style: `left:${percent(item.at_ns, this.length)};` +
        `width:${percent(item.duration_ns, this.length)}`,
    }, item.duration_ns > this.length / 40 && siteOf(item.stack));
    return Object.assign(made, {item, lane});
  }

  record(item, lane) {
    const made = element("div.record", {style: `left:${percent(item.at_ns, this.length)}`});
    return Object.assign(made, {item, lane});
  }

  wakeups() {
    return this.threads.map((thread, lane) => thread.segments.map((segment) => {
      const waker = segment.kind === "blocked" && segment.cause &&
        this.threads.findIndex((other) => other.tid === segment.cause.tid);
      const end = segment.at_ns + segment.duration_ns;
      if (!Number.isInteger(waker) || waker < 0 || segment.cut) return null;
      return element(waker > lane ? "div.wakeup.up" : "div.wakeup.down", {
        style: `left:${percent(end, this.length)};` +
          `top:${AXIS_HEIGHT + (Math.min(lane, waker) + 0.6) * LANE_HEIGHT}px;` +
          `height:${Math.abs(lane - waker) * LANE_HEIGHT}px`,
      });
    }));
  }

  move(shape) {
    if (!shape) return;
    if (this.current) this.current.classList.remove("current");
    this.current = shape;
    shape.classList.add("current");
    this.describe(shape);
  }

  describe({item, lane}) {
    const when = `${this.threads[lane].comm} at ${showDuration(item.at_ns)}: `;
    if (item.event) {
      const fields = Object.entries(item.fields).map(([name, value]) =>
        `${name}=${JSON.stringify(value)}`);
      this.status.textContent = `${when}${item.event} ${fields.join(" ")}`;
      return;
    }
    const state = STATES.find(({kind}) => kind === item.kind).title;
    this.status.replaceChildren(element("div", {}, when,
      item.mixed && "short steps, the longest ", state, waitedFor(item),
      `, ${showDuration(item.duration_ns)}`, stackLine(item.stack)));
  }
}
