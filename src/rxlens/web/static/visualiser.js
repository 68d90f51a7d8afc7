"use strict";

const [controls, view, fault, note, numbers] = ["controls", "view", "fault", "note", "export"].map((id) =>
  document.getElementById(id),
);
let latest = 0;

function showControls() {
  const { kind } = controls.outcome.selectedOptions[0].dataset;
  for (const part of controls.querySelectorAll("fieldset[data-kind]")) part.hidden = part.dataset.kind !== kind;
  controls.percentile.hidden = controls.statistic.value !== "percentile";
}

async function redraw() {
  showControls();
  const query = new URLSearchParams([...new FormData(controls)].filter(([, value]) => value));
  const asked = ++latest;
  view.ariaBusy = "true";
  history.replaceState(null, "", `?${query}`);
  numbers.search = query;
  try {
    const response = await fetch(`${document.body.dataset.base}/figure?${query}`);
    const answer = await response.text();
    if (asked !== latest) return; // A later view is on its way.
    if (!response.ok) throw new Error(answer);
    const figure = JSON.parse(answer);
    fault.hidden = true;
    view.hidden = false;
    note.textContent = figure.note;
    await Plotly.react(view, figure.data, figure.layout, PLOT_CONFIG);
  } catch (error) {
    fault.textContent = error instanceof TypeError ? "The server does not answer." : error.message;
    fault.hidden = false;
    view.hidden = true; // Or the last figure would pass for this view.
  }
  if (asked === latest) view.ariaBusy = null;
}

controls.addEventListener("input", redraw);
controls.addEventListener("submit", (event) => event.preventDefault());
for (const button of document.querySelectorAll("[data-format]")) {
  const { format } = button.dataset;
  button.addEventListener("click", () =>
    Plotly.downloadImage(view, { format, filename: "figure", scale: format === "png" ? 3 : 1, width: null, height: null }),
  );
}
redraw();
