// The views of a fitted model. Each asks the API for what it shows when it is opened.

import { request, requestJson } from "./api.js";
import { draw } from "./charts.js";
import { checkEntries } from "./checks.js";
import { curlEntries } from "./curl.js";
import { byId, save, say, turns } from "./dom.js";

// The picker suggests the subjects of this many rows. Any other id can be typed.
const ROWS_FOR_SUBJECTS = 10_000;
const tabs = [...document.querySelectorAll("[data-view]")];
const nextTurn = turns();
let current;

const path = (question) => `models/${current.model.id}/${question}`;
const subjectQuery = () => ({ subject: byId("subject").value, until: byId("until").value, scale: byId("scale").value });

/** An answer about the current model, which is asked for once unless it fails. */
async function answer(question, { signal, query, as = "json" } = {}) {
  const { answers } = current;
  answers[question] ??= request(path(question), { query }).then((response) => response[as]());
  const found = await answers[question].catch((error) => {
    delete answers[question];
    throw error;
  });
  signal?.throwIfAborted();
  return found;
}

const VIEWS = {
  async report(signal) {
    const html = await answer("report", { signal, as: "text" });
    if (byId("report").srcdoc !== html) byId("report").srcdoc = html;
  },
  async checks(signal) {
    const { checks } = await answer("diagnostics", { signal });
    byId("checks-view").replaceChildren(...checkEntries(current.model, checks, { onSpec: current.onSpec, onSubject }));
  },
  async subject(signal) {
    const { rows } = await answer("residuals", { signal, query: { limit: ROWS_FOR_SUBJECTS } });
    const names = [...new Set(rows.map((row) => row.subject ?? ""))];
    byId("subjects").replaceChildren(...names.map((name) => new Option("", name)));
    byId("subject").value ||= names[0];
    await showChart(byId("trajectory"), "subject", subjectQuery(), signal);
  },
  async charts(signal) {
    const plots = (await answer("plots", { signal })).plots.filter(({ name }) => name !== "subject");
    const menu = byId("chart-name");
    const chosen = menu.value;
    menu.replaceChildren(...plots.map(({ name, title }) => new Option(title, name, false, name === chosen)));
    await showChart(byId("chart"), menu.value, {}, signal);
  },
  curl() {
    byId("curl-view").replaceChildren(...curlEntries(current, subjectQuery()));
  },
};

async function showChart(box, name, query, signal) {
  try {
    await draw(box, await requestJson(path(`plots/${name}`), { query, signal }), signal);
  } catch (error) {
    // The last chart must not pass for this one.
    if (!signal.aborted) box.replaceChildren();
    throw error;
  }
}

async function open(view) {
  const signal = nextTurn();
  for (const tab of tabs) {
    tab.ariaCurrent = tab.dataset.view === view;
    byId(`${tab.dataset.view}-view`).hidden = tab.dataset.view !== view;
  }
  say(byId("view-problem"));
  byId("view-status").textContent = "Loading…";
  await reporting(() => VIEWS[view](signal), signal);
  if (!signal.aborted) byId("view-status").textContent = "";
}

async function reporting(task, signal) {
  try {
    await task();
  } catch (error) {
    if (!signal?.aborted) say(byId("view-problem"), error.message);
  }
}

function onSubject(name) {
  byId("subject").value = name;
  open("subject");
}

function step(by) {
  const names = [...byId("subjects").options].map((option) => option.value);
  if (names.length) onSubject(names.at((names.indexOf(byId("subject").value) + by) % names.length));
}

/** `fitted` holds the dataset, the order, the model, and `onSpec`, which fits a suggested spec. */
export function showResults(fitted, view = "report") {
  if (fitted.dataset.id !== current?.dataset.id) byId("subject-form").reset();
  const shown = (current = { ...fitted, answers: {} });
  for (const id of ["checks-view", "trajectory", "chart"]) byId(id).replaceChildren();
  byId("report").srcdoc = "";
  byId("fitted-formula").textContent = shown.model.spec.formula;
  byId("empty").hidden = true;
  byId("results").hidden = false;
  tabs[0].scrollIntoView({ block: "nearest" });
  say(byId("concerns"));
  open(view);
  reporting(async () => {
    const { checks } = await answer("diagnostics");
    const count = shown.model.warnings.length + checks.filter(({ status }) => status === "concern").length;
    if (count && current === shown) say(byId("concerns"), String(count));
  });
}

export function setUpResults() {
  const download = (question, query, name) =>
    reporting(async () => save(await (await request(path(question), { query })).blob(), name));
  for (const tab of tabs) tab.onclick = () => open(tab.dataset.view);
  for (const button of document.querySelectorAll("[data-format]")) {
    const { format } = button.dataset;
    button.onclick = () => download(`plots/${byId("chart-name").value}`, { format }, `${byId("chart-name").value}.${format}`);
  }
  byId("save-report").onclick = () => download("report", {}, "report.html");
  byId("print-report").onclick = () => byId("report").contentWindow.print();
  byId("chart-name").onchange = () => open("charts");
  byId("subject").onchange = byId("scale").onchange = () => open("subject");
  byId("subject-form").onsubmit = (event) => {
    event.preventDefault();
    open("subject");
  };
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
}
