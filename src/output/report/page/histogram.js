// A histogram with both axes logarithmic, so that a tail of ten shows beside a peak of a million.
/* global element, percent, showCount, showRound */
/* exported histogram */

// Round values from LOW to HIGH, as many as have room.
function roundValues(low, high) {
  for (const steps of [[1, 1.5, 2, 3, 4, 5, 7], [1, 2, 5], [1]]) {
    const values = [];
    for (let power = 1; power <= high; power *= 10)
      values.push(...steps.map((step) => step * power)
        .filter((value) => value >= low && value <= high && Number.isInteger(value)));
    if (values.length <= 8) return values;
    if (steps.length === 1) return values.filter((_, index) => index % 3 === 0);
  }
}

// BUCKETS are [low, high, count]. Those that reach THRESHOLD, if there is one, stand out.
function histogram(buckets, show, threshold) {
  const low = buckets[0][0] / 1.3;
  const high = (buckets[buckets.length - 1][1] + 1) * 1.6;
  const across = (from, to) =>
    percent(Math.log1p(to) - Math.log1p(from), Math.log1p(high) - Math.log1p(low));
  const tallest = Math.max(...buckets.map(([, , count]) => count));

  const bars = buckets.map(([from, to, count]) =>
    element(threshold && to >= threshold ? "div.bucket.slow" : "div.bucket.usual", {
      title: `${show(from)} to ${show(to)}: ${showCount(count)}`,
      style: `left:${across(low, from)};width:${across(from, to + 1)};` +
        `height:${percent(Math.log1p(count), Math.log1p(tallest))}`,
    }));
  const marks = roundValues(low, high / 1.3).map((value) =>
    element("span", {style: `left:${across(low, value)}`}, showRound(show(value))));
  return element("div.histogram", {
    "role": "img",
    "aria-label": `Histogram from ${show(buckets[0][0])} to ${show(buckets.slice(-1)[0][1])}`,
  }, bars, element("div.axis", {}, marks));
}
