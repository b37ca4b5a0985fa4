// What the page did, as commands for a POSIX shell. The key is named, never shown.

import { address, key } from "./api.js";
import { button, element } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl(url, ...options) {
  const authorization = key() ? ['-H "Authorization: Bearer $LONGMIX_KEY"'] : [];
  return [`curl ${quoted(url)}`, ...authorization, ...options].join(" \\\n  ");
}

export function curlEntries({ dataset, order, model }, subjectQuery) {
  const { upload } = dataset;
  const binary = "-H 'Content-Type: application/octet-stream'";
  const json = "-H 'Content-Type: application/json' -H 'Prefer: wait=60'";
  const chart = address(`models/${model.id}/plots/subject`, { ...subjectQuery, format: "png" });
  const commands = {
    "Upload the file": upload && curl(address("datasets", upload), binary, `--data-binary ${quoted(`@./${upload.name}`)}`),
    "Fit the model": curl(address("fits"), json, `--data-raw ${quoted(JSON.stringify(order))}`),
    "Save the report": curl(address(`models/${model.id}/report`), "-o report.html"),
    "Draw the subject’s trajectory": model.spec.subject && curl(chart, "-o subject.png"),
  };
  return Object.entries(commands).filter(([, command]) => command).map(([title, command]) => entry(title, command));
}

function entry(title, command) {
  const text = element("pre", {}, command);
  const copy = button("Copy", async () => {
    // Browsers offer no clipboard to a page on plain HTTP from another machine. There the user copies the selection.
    getSelection().selectAllChildren(text);
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  });
  return element("div", { className: "entry" }, element("h3", {}, title, copy), text);
}
