// The form that holds a spec. Its choices and defaults come from the service's OpenAPI schema.

import { byId, element, say } from "./dom.js";

const COLUMN_FIELDS = ["time", "visit", "subject"];
const fields = byId("model").elements;
let schemas;

export async function loadChoices() {
  schemas = (await (await fetch("openapi.json")).json()).components.schemas;
  for (const [name, choice] of [["family", schemaOf("Spec")], ["correlation", schemaOf("ResidualSpec")]]) {
    fields[name].replaceChildren(...choice[name].enum.map((value) => new Option(value.replace("_", " "), value)));
  }
}

const schemaOf = (name) => (schemas[name] ?? schemas[`${name}-Input`]).properties;

export function offerColumns(names) {
  for (const field of COLUMN_FIELDS) {
    const chosen = fields[field].value;
    fields[field].replaceChildren(new Option("not set", ""), ...names.map((name) => new Option(name, name)));
    fields[field].value = names.includes(chosen) ? chosen : "";
  }
  byId("model-fields").disabled = false;
}

/** Put a column's name at the cursor, in backticks if the formula needs them. */
export function insertColumn(name) {
  const { formula } = fields;
  const written = /^[A-Za-z][\w.]*$/.test(name) ? name : `\`${name}\``;
  formula.setRangeText(written, formula.selectionStart, formula.selectionEnd, "end");
  formula.focus();
}

export function readSpec() {
  const spec = { formula: fields.formula.value };
  for (const name of COLUMN_FIELDS) if (fields[name].value) spec[name] = fields[name].value;
  if (fields.family.selectedIndex > 0) spec.family = fields.family.value;
  const { residual, ...further } = furtherFields();
  const structure = { ...(fields.correlation.selectedIndex > 0 && { correlation: fields.correlation.value }), ...residual };
  return { ...spec, ...(Object.keys(structure).length && { residual: structure }), ...further };
}

function furtherFields() {
  try {
    const further = JSON.parse(fields.further.value.trim() || "{}");
    if (Object.getPrototypeOf(further ?? 0) !== Object.prototype) throw new Error("it is not an object");
    return further;
  } catch (error) {
    byId("further").open = true;
    throw new Error(`The further fields must be one JSON object: ${error.message}.`);
  }
}

export function writeSpec({ residual: { correlation, variance }, ...spec }) {
  fields.correlation.value = correlation;
  const further = variance ? { residual: { variance } } : {};
  for (const [name, value] of Object.entries(spec)) {
    if (["formula", "family", ...COLUMN_FIELDS].includes(name)) fields[name].value = value ?? "";
    else if (!isDefault(value, schemaOf("Spec")[name].default)) further[name] = value;
  }
  const isPlain = !Object.keys(further).length;
  fields.further.value = isPlain ? "" : JSON.stringify(further, null, 1);
  byId("further").open = !isPlain;
}

/** The schema leaves out a default that is null, also within an object. */
function isDefault(value, standard) {
  const text = (one) => JSON.stringify(one, (_, part) => part ?? undefined);
  return text(value) === text(standard);
}

/** Show why a fit failed, marking the formula's character if the problem has one. With no error, clear it. */
export function showProblem(error, formula) {
  const isPlaced = Number.isInteger(error?.position);
  fields.formula.ariaInvalid = isPlaced;
  if (!isPlaced) return say(byId("fit-problem"), ...(error ? [error.message] : []));
  // The service counts code points, and a text field counts UTF-16 units.
  const start = [...formula].slice(0, error.position).join("").length;
  const token = formula.slice(start).match(/^(`[^`]*`|[\p{L}\p{N}_.]+|.)/su)?.[0] ?? " ";
  const marked = [formula.slice(0, start), element("mark", {}, token), formula.slice(start + token.length)];
  say(byId("fit-problem"), element("pre", {}, ...marked), error.message);
  fields.formula.focus();
  fields.formula.setSelectionRange(start, start + token.length);
}
