// The histogram, and the windows over the run's time. In either, a range can be chosen.
/* global element, percent, showCount, showDuration, showRound, keys */
/* exported histogram, overTime, timeAxis */

// A scale turns a value into its `share` of the width, and back.
function linearScale(length) {
  return {share: (value) => value / length, value: (share) => share * length};
}

function logScale(low, high) {
  const width = Math.log1p(high) - Math.log1p(low);
  return {
    share: (value) => (Math.log1p(value) - Math.log1p(low)) / width,
    value: (share) => Math.expm1(Math.log1p(low) + share * width),
  };
}

function spanning(scale, from, to) {
  return `left:${percent(scale.share(from), 1)};` +
    `width:${percent(scale.share(to) - scale.share(from), 1)};`;
}

function axis(scale, values, show) {
  return element("div.axis", {}, values.map((value) => element("span",
    {style: `left:${percent(scale.share(value), 1)}`}, value ? showRound(show(value)) : "0")));
}

function timeAxis(length, most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(length, most) / most));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => length / n <= most);
  const values = [];
  for (let at = 0; at < length * 0.92; at += step) values.push(at);
  return axis(linearScale(length), values, showDuration);
}

// Round values from LOW to HIGH, as many as have room.
function roundValues(low, high) {
  for (const steps of [[1, 1.5, 2, 3, 4, 5, 7], [1, 2, 5], [1]]) {
    const values = [];
    for (let power = 1; power <= high; power *= 10)
      values.push(...steps.map((step) => step * power)
        .filter((value) => value >= low && value <= high && Number.isInteger(value)));
    if (values.length <= 6) return values;
    if (steps.length === 1) return values.filter((_, index) => index % 3 === 0);
  }
}

// Calls CHOOSE with the range that is dragged over, or is reached with the keys, or with that of a
// bucket that is clicked. The chart gains `mark`, which shows the range in force.
function allowRanges(chart, scale, choose) {
  const shade = element("div.range", {hidden: ""});
  const shareAt = ({clientX}) => {
    const {left, width} = chart.getBoundingClientRect();
    return Math.min(Math.max((clientX - left) / width, 0), 1);
  };
  const between = (a, b) =>
    [Math.floor(scale.value(Math.min(a, b))), Math.ceil(scale.value(Math.max(a, b)))];
  let press, tenth = -1;
  const step = (by) => {
    tenth = Math.min(Math.max(tenth + by, 0), 9);
    choose(between(tenth / 10, (tenth + 1) / 10));
  };

  chart.mark = (range) => {
    shade.hidden = !range;
    if (range) shade.style.cssText = spanning(scale, ...range);
  };
  chart.onpointerdown = (event) => {
    press = event.button || event.target.matches(".dot") ? null : event;
    if (press) chart.setPointerCapture(event.pointerId);
  };
  chart.onpointermove = (event) => press && chart.mark(between(shareAt(press), shareAt(event)));
  chart.onpointercancel = () => press = null;
  chart.onpointerup = (event) => {
    const from = press;
    press = null;
    if (!from) return;
    if (Math.abs(event.clientX - from.clientX) < 4) choose(from.target.range);
    else choose(between(shareAt(from), shareAt(event)));
  };
  chart.onkeydown =
    keys({ArrowLeft: () => step(-1), ArrowRight: () => step(1), Escape: () => choose()});
  chart.tabIndex = 0;
  chart.setAttribute("role", "application");
  chart.append(shade);
  return chart;
}

// Both axes are logarithmic, so that a tail of ten shows beside a peak of a million.
// BUCKETS are [low, high, count]. Those that reach THRESHOLD, if there is one, stand out.
function histogram(buckets, show, threshold, choose) {
  const low = buckets[0][0] / 1.3;
  const high = (buckets[buckets.length - 1][1] + 1) * 1.6;
  const scale = logScale(low, high);
  const tallest = Math.max(...buckets.map(([, , count]) => count));

  const bars = buckets.map(([from, to, count]) => Object.assign(
    element(threshold && to >= threshold ? "div.bucket.slow" : "div.bucket.usual", {
      title: `${show(from)} to ${show(to)}: ${showCount(count)}`,
      style: `${spanning(scale, from, to + 1)}` +
        `height:${percent(Math.log1p(count), Math.log1p(tallest))}`,
    }), {range: [from, to]}));
  const chart = element("div.chart.histogram", {
    "role": "img",
    "aria-label": `Histogram from ${show(buckets[0][0])} to ${show(buckets.slice(-1)[0][1])}`,
  }, bars, axis(scale, roundValues(low, scale.value(0.9)), show));
  return choose ? allowRanges(chart, scale, choose) : chart;
}

// A dot for each of WINDOWS, the higher the slower. Each gains its `dot`.
function overTime(windows, length, chooseRange, chooseWindow) {
  const durations = windows.map((kept) => kept.duration_ns);
  const heights = logScale(Math.min(...durations) / 1.5, Math.max(...durations) * 1.2 + 1);
  const dots = windows.map((kept) => kept.dot = element("div.dot", {
    title: `${kept.id}: ${showDuration(kept.duration_ns)} at ${showDuration(kept.at_ns)} ` +
      kept.label,
    style: `left:${percent(kept.at_ns, length)};` +
      `bottom:${percent(heights.share(kept.duration_ns), 1)}`,
    onclick: () => chooseWindow(kept),
  }));
  const chart = element("div.chart.over-time", {"aria-label": "Durations over the run's time"},
    dots, timeAxis(length, 6));
  return allowRanges(chart, linearScale(length), chooseRange);
}
