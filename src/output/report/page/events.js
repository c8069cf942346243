// One event: its fields, some of its records, its flame graph and its functions.
/* global data, element, fill, button, heading, showCount, showDuration, showShare, table,
   profileTree, callerTree, FlameGraph */
/* exported eventSection */

// A button that shows and hides what MAKE returns, in PLACE.
function disclosure(tag, [closed, open], place, make) {
  const made = button(tag, closed, () => {
    place.hidden = !place.hidden;
    made.setAttribute("aria-expanded", !place.hidden);
    fill(made, place.hidden ? closed : open);
    make(!place.hidden);
  });
  place.hidden = true;
  made.setAttribute("aria-expanded", false);
  return made;
}

function profileGraph(root) {
  const show = root.kind === "time" ? showDuration : showCount;
  return new FlameGraph(root, [{title: "", column: 0}], show).element;
}

function functionTable(event, tree) {
  const running = event.functions.filter((use) => use.self > 0);
  const callers = running.map(() => element("tr.callers", {}));
  const name = (use, row) => {
    const title = element("code", {}, use.name);
    return !tree ? title : disclosure("button.link", [title, title], row, (isOpen) =>
      fill(row, isOpen && element("td.text", {colspan: 5},
        element("p.note", {}, "Below each function are those that called it."),
        profileGraph(callerTree(tree, use.number)))));
  };
  const made = table("table.functions", ["self", "total", "samples", "<function", "<file"],
    running.map((use, index) => [showShare(use.self_weight, event.weight),
      showShare(use.total_weight, event.weight), showCount(use.self), name(use, callers[index]),
      use.object.split("/").pop()]));
  made.querySelectorAll("tbody tr").forEach((row, index) => {
    if (!tree) return;
    row.after(callers[index]);
    row.onclick = ({target}) => target.closest("button") || row.querySelector("button").click();
  });
  return running.length > 0 && made;
}

function fieldTable({fields}) {
  const columns = ["min", "p50", "p90", "p99", "max", "mean"];
  return fields.length > 0 && table("table.fields", ["<field", ...columns],
    fields.map((field) => [field.name, ...columns.map((key) => showCount(field[key]))]));
}

function recordTable(records) {
  const names = [...new Set(records.flatMap(({fields}) => Object.keys(fields)))];
  const show = (value) => typeof value === "string" ? value : JSON.stringify(value);
  return names.length > 0 && [heading("h3", "Some records", "evenly spread over the run"),
    table("table.records", ["<thread", ...names.map((name) => `<${name}`)],
      records.map(({comm, fields}) => [comm, ...names.map((name) => show(fields[name]))]))];
}

function eventSection(event, {tree, records}) {
  const body = element("div", {});
  const parts = () => [fieldTable(event), recordTable(records),
    tree && profileGraph(profileTree(tree)), functionTable(event, tree)];

  // Beside a finding, a profile is only background.
  const isFolded = data.windows.length > 0 && !event.fields.length && !recordTable(records);
  return element("section.event", {},
    heading("h2", event.name, `${showCount(event.samples)} recorded`),
    isFolded && disclosure("button", ["Show its profile", "Hide its profile"], body,
      (isOpen) => fill(body, isOpen && parts())),
    fill(body, !isFolded && parts()));
}
