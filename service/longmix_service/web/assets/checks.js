// A model's warnings and checks, with a button for each suggested spec.

import { button, element } from "./dom.js";

const VERDICTS = { concern: "Concern", ok: "No concern", not_applicable: "Not checked" };
const SUBJECTS_LINKED = 8;

export function checkEntries(model, checks, actions) {
  const order = Object.keys(VERDICTS);
  const warnings = model.warnings.map(({ code, message }) => entry(code, "concern", "Warning", message));
  const entries = checks
    .toSorted((one, other) => order.indexOf(one.status) - order.indexOf(other.status))
    .map((check) => entry(check.name, check.status, VERDICTS[check.status], check.message, ...offers(check, actions)));
  const caveat = "“No concern” means that no departure worth acting on was seen, not that the assumption is true.";
  return [...warnings, ...entries, element("p", { className: "quiet" }, caveat)];
}

function entry(code, status, verdict, message, ...rest) {
  const name = code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");
  const heading = element("h3", {}, name, element("span", { className: `status ${status}` }, verdict));
  return element("div", { className: "entry" }, heading, element("p", {}, message), ...rest);
}

function offers(check, { onSpec, onSubject }) {
  const links = check.subjects.slice(0, SUBJECTS_LINKED).map((name) => button(name, () => onSubject(name), "link"));
  const suggestions = check.suggestions.map(({ description, spec }) =>
    element("p", { className: "suggestion" }, description, button("Apply and fit", () => onSpec(spec))),
  );
  return [links.length && element("p", { className: "quiet" }, "See subject", ...links), ...suggestions];
}
