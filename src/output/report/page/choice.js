// What the reader has chosen, which the address holds so that it can be reloaded and sent on.
/* exported readChoice, writeChoice */

// A choice has any of: the `kind` of window, by name; a `label`; a `suspect`, from 1; a range of
// `duration` and one of `time`, in nanoseconds; and one `window`, by id.
function readChoice() {
  const range = (text) => /^\d+-\d+$/.test(text) ? text.split("-").map(Number) : undefined;
  const number = (text) => /^\d+$/.test(text) ? Number(text) : undefined;
  const readers =
    {kind: String, label: String, suspect: number, duration: range, time: range, window: number};
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(readers).filter(([key]) => given.has(key))
    .map(([key, read]) => [key, read(given.get(key))]));
}

// Only a STEP is one that the browser's Back undoes.
function writeChoice(choice, isStep) {
  const parts = Object.entries(choice).filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${encodeURIComponent([value].flat().join("-"))}`);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${parts.join("&")}`);
}
