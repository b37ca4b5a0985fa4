// Uploading or choosing a dataset, and showing its columns.

import { requestJson } from "./api.js";
import { button, byId, element, say, turns } from "./dom.js";

const nextTurn = turns();
const count = (number) => number.toLocaleString("en");

/** `onChosen` gets a dataset with the options it was uploaded under, and `onColumn` a clicked column's name. */
export function setUpDatasets({ onChosen, onColumn }) {
  const menu = byId("datasets");
  let file;

  const attempt = (status, task) => async () => {
    const signal = nextTurn();
    say(byId("data-problem"));
    byId("data-status").textContent = status;
    try {
      await task(signal);
    } catch (error) {
      if (signal.aborted) return;
      say(byId("data-problem"), error.message);
    }
    byId("data-status").textContent = "";
  };

  function choose(dataset, upload) {
    byId("columns").querySelector("tbody").replaceChildren(...dataset.columns.map((column) => columnRow(column, onColumn)));
    byId("columns").hidden = byId("stored").hidden = false;
    menu.value = dataset.id;
    onChosen({ ...dataset, upload });
  }

  const upload = attempt("Uploading…", async (signal) => {
    const query = { name: file.name, ...Object.fromEntries(new FormData(byId("read-options"))) };
    const dataset = await requestJson("datasets", { method: "POST", query, body: file, signal });
    menu.add(datasetOption(dataset), 0);
    choose(dataset, query);
  });

  const list = attempt("", async (signal) => {
    const { datasets } = await requestJson("datasets", { signal });
    const chosen = menu.value;
    menu.replaceChildren(element("option", { value: "", hidden: true }, "Choose one"), ...datasets.map(datasetOption));
    menu.value = chosen;
    byId("stored").hidden = !datasets.length;
  });

  byId("file").onchange = ({ target }) => {
    file = target.files[0] ?? file;
    // So that choosing the same file again, perhaps after correcting it, uploads it again.
    target.value = "";
    if (file) upload();
  };
  byId("read-options").onchange = () => file && upload();
  menu.onchange = attempt("", async (signal) => choose(await requestJson(`datasets/${menu.value}`, { signal })));
  byId("key").onchange = list;
  byId("key-form").onsubmit = (event) => event.preventDefault();
  list();
}

const datasetOption = (dataset) => new Option(`${dataset.name} (${count(dataset.n_rows)} rows)`, dataset.id);

function columnRow(column, onColumn) {
  const brief = (value) => (typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value);
  const range = column.min === null ? "" : `${brief(column.min)} to ${brief(column.max)}`;
  const values = column.levels ? `${count(column.n_levels)}: ${column.levels.map(({ level }) => level).join(", ")}` : range;
  const unreadable = `${count(column.n_unreadable)} unreadable, such as “${column.first_unreadable}”`;
  return element(
    "tr",
    {},
    element("td", {}, button(column.name, () => onColumn(column.name), "link"), column.label && element("small", {}, column.label)),
    element("td", {}, column.type),
    element(
      "td",
      { title: values },
      values,
      column.n_censored && element("small", {}, `${count(column.n_censored)} censored`),
      column.n_unreadable && element("small", { className: "fault" }, unreadable),
    ),
    element("td", { className: "number" }, count(column.n_missing)),
  );
}
