// Drawing a Vega-Lite chart. Vega is loaded with the first one.

// `ast` interprets Vega's expressions, and the styles are in page.css: the page's policy allows no eval and no inline style.
const OPTIONS = { ast: true, renderer: "svg", actions: false, defaultStyle: false, tooltip: { disableDefaultStyle: true } };
const LARGER = { width: 760, height: 460 };
const drawn = new Map();

export async function draw(box, chart, signal) {
  await import("../vega.js");
  signal.throwIfAborted();
  drawn.get(box)?.finalize();
  drawn.set(box, await window.vegaEmbed(box, chart.concat ? chart : { ...chart, ...LARGER }, OPTIONS));
}
