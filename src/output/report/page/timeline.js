// One window's path, and below it its threads, a lane each, with states, wake-ups and records.
/* global data, STATES, element, fill, legend, percent, sum, showCount, showDuration, prose,
   stackLine, keys, timeAxis */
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
  // The lanes of the threads in CHAIN get the numbers of its steps.
  constructor(kept, noun, chain) {
    Object.assign(this, {threads: kept.timeline, path: kept.path, noun});
    // A margin on the right, so that the last wake-up is not on the edge.
    this.length = kept.duration_ns * 1.01;
    this.status = element("div.status", {"aria-live": "polite"});
    this.lanes = [kept.path.map((span) => this.span(span)), ...this.threads.map((thread) => [
      ...thread.segments.map((segment) => this.segment(segment)),
      ...thread.records.map((record) => this.record(record)),
    ].sort((a, b) => a.item.at_ns - b.item.at_ns))];
    this.lanes.forEach((shapes, lane) => shapes.forEach((shape) => shape.lane = lane));

    const names = element("div.names", {}, element("div.own", {}, `the ${noun}`),
      this.threads.map((thread) => this.name(thread, kept, chain)));
    this.element = element("div", {}, element("div.timeline", {}, names, this.canvas()),
      this.legend(), this.status);
    const length = (shape) => shape ? shape.item.duration_ns || 0 : -1;
    const own = this.lanes[1] && this.lanes[1].length ? this.lanes[1] : this.lanes[0];
    this.move(own.reduce((a, b) => length(b) > length(a) ? b : a, null));
  }

  name({comm, pid, tid}, kept, chain) {
    return element(tid === kept.tid ? "div.own" : "div", {title: `${comm}: pid ${pid}, tid ${tid}`},
      chain.map((step, index) => step.tid === tid && element("span.badge", {}, String(index + 1))),
      comm, element("span.note", {}, pid === kept.pid ? ` ${tid}` : ` pid ${pid}`));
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
    }, timeAxis(this.length, innerWidth < 700 ? 4 : 10), element("div.path", {}, this.lanes[0]),
    this.threads.map((thread, index) =>
      element("div.lane", {}, this.lanes[index + 1], this.stretchesOfPath(thread))),
    this.wakeups());
  }

  legend() {
    const hidden = sum(this.threads, (each) => each.record_count - each.records.length);
    return element("p.note", {},
      legend([...STATES, {kind: "on-path", title: `the ${this.noun} is on this thread`}]),
      "\u2191\u00a0wake-up \u2003 \u25c6\u00a0record",
      hidden && ` (${showCount(hidden)} more are not shown)`,
      " \u2003 Gaps were not recorded.");
  }

  place(at, duration) {
    return {style: `left:${percent(at, this.length)};width:${percent(duration, this.length)}`};
  }

  shape(kind, item, title) {
    return Object.assign(element(`div.frame.${kind}`, this.place(item.at_ns, item.duration_ns),
      item.duration_ns > this.length / 40 && title), {item});
  }

  span(span) {
    const title = `${span.queued ? "queued: " : ""}${span.mechanism} ${span.function || ""}`;
    return this.shape(span.queued ? "queued" : span.kind, {...span, duration_ns: span.time_ns},
      title);
  }

  segment(item) {
    return this.shape(item.kind, item, siteOf(item.stack));
  }

  record(item) {
    const made = element("div.record", {style: `left:${percent(item.at_ns, this.length)}`});
    return Object.assign(made, {item});
  }

  stretchesOfPath({tid}) {
    return this.path.filter((span) => span.tid === tid)
      .map((span) => element("div.stretch", this.place(span.at_ns, span.time_ns)));
  }

  wakeups() {
    return this.threads.map((thread, index) => thread.segments.map((segment) => {
      const waker = segment.kind === "blocked" && segment.cause &&
        this.threads.findIndex((other) => other.tid === segment.cause.tid);
      const end = segment.at_ns + segment.duration_ns;
      if (!Number.isInteger(waker) || waker < 0 || segment.cut) return null;
      return element(waker > index ? "div.wakeup.up" : "div.wakeup.down", {
        style: `left:${percent(end, this.length)};` +
          `top:${AXIS_HEIGHT + (Math.min(index, waker) + 1.6) * LANE_HEIGHT}px;` +
          `height:${Math.abs(index - waker) * LANE_HEIGHT}px`,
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
    const when = `${(lane ? this.threads[lane - 1] : item).comm} at ${showDuration(item.at_ns)}: `;
    if (item.event) {
      const fields = Object.entries(item.fields).map(([name, value]) =>
        `${name}=${JSON.stringify(value)}`);
      fill(this.status, `${when}${item.event} ${fields.join(" ")}`);
      return;
    }
    const what = lane
      ? [item.mixed && "short steps, the longest ",
        STATES.find(({kind}) => kind === item.kind).title, waitedFor(item)]
      : [item.queued && "queued while it was ", prose(item.summary)];
    fill(this.status, when, what, `, ${showDuration(item.duration_ns)}`, stackLine(item.stack));
  }
}
