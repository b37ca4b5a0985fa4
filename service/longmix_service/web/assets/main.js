// The page's flow: a dataset, then a spec, then a fit, then its results.

import { setUpDatasets } from "./datasets.js";
import { byId, turns } from "./dom.js";
import { runFit } from "./fits.js";
import { setUpResults, showResults } from "./results.js";
import { insertColumn, loadChoices, offerColumns, readSpec, showProblem, writeSpec } from "./spec.js";

const nextTurn = turns();
let chosen;

async function fit(dataset, view) {
  const signal = nextTurn();
  let order;
  showProblem();
  try {
    order = { dataset_id: dataset.id, spec: readSpec() };
    const model = await runFit(order, signal);
    if (model) showResults({ dataset, order, model, onSpec: (spec) => applySuggestion(dataset, spec) }, view);
  } catch (error) {
    if (!signal.aborted) showProblem(error, order?.spec.formula);
  }
}

/** A suggestion is about the model's own dataset, which may no longer be the chosen one. */
function applySuggestion(dataset, spec) {
  if (dataset.id !== chosen.id) return showProblem(new Error(`This suggestion is for ${dataset.name}. Choose that dataset.`));
  writeSpec(spec);
  fit(dataset, "checks");
}

function onChosen(dataset) {
  chosen = dataset;
  offerColumns(dataset.columns.map(({ name }) => name));
  showProblem();
}

byId("model").onsubmit = (event) => {
  event.preventDefault();
  fit(chosen);
};
byId("formula").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("fit").click();
};
setUpDatasets({ onChosen, onColumn: insertColumn });
setUpResults();
loadChoices().catch(showProblem);
