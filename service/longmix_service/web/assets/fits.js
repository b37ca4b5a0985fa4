// Queueing a fit and following it to its end.

import { Problem, request, requestJson } from "./api.js";
import { byId } from "./dom.js";

const UNFINISHED = ["queued", "running"];

/** Resolves to the model, or to null if the fit was cancelled. */
export async function runFit(order, signal) {
  const asked = () => ({ headers: { Prefer: "wait=1" }, signal });
  show({ status: "queued" });
  let fit;
  try {
    fit = await requestJson("fits", { method: "POST", json: order, ...asked() });
    while (UNFINISHED.includes(fit.status)) {
      show(fit);
      fit = await requestJson(`fits/${fit.id}`, asked());
    }
  } finally {
    if (!signal.aborted) show(UNFINISHED.includes(fit?.status) ? undefined : fit);
  }
  if (fit.error && fit.status === "failed") throw new Problem(fit.error);
  return fit.model;
}

/** With no fit, clear the display. */
function show(fit) {
  const isBusy = UNFINISHED.includes(fit?.status);
  const words = { queued: "Waiting…", running: `Fitting… ${Math.round(100 * fit?.progress)}%`, cancelled: "Cancelled." };
  byId("fit-status").textContent = words[fit?.status] ?? "";
  byId("fit").disabled = isBusy;
  byId("progress").hidden = !isBusy;
  if (fit?.progress) byId("progress").value = fit.progress;
  else byId("progress").removeAttribute("value");
  byId("cancel").hidden = !(isBusy && fit.id);
  byId("cancel").onclick = () => request(`fits/${fit.id}/cancel`, { method: "POST" });
}
