// A suspect as a card, with its chain: the steps from the window to the root of its delay.
/* global element, showDuration, prose, stackLine */
/* exported suspectCard */

function chainStep(step, index) {
  const ids = step.tid === step.pid ? `pid ${step.pid}` : `pid ${step.pid}, tid ${step.tid}`;
  return element("li", {},
    element("span.badge", {}, String(index + 1)),
    element("div", {},
      element("span.mechanism", {}, step.mechanism), " ",
      element("b", {}, step.comm), element("span.note", {}, ` ${ids} \u2002`),
      `${showDuration(step.time_ns)} `, prose(step.summary), stackLine(step.stack)));
}

function suspectCard(suspect, sign, ...remarks) {
  return element(`div.suspect.${suspect.kind}`, {},
    element("p", {}, element("b", {}, `${sign}${showDuration(suspect.excess_ns)} `),
      prose(suspect.summary), " \u2002", remarks),
    element("ol.chain", {}, suspect.chain.map(chainStep)),
    element("p.advice", {}, element("b", {}, "Next: "), prose(suspect.advice)));
}
