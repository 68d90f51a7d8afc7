"use strict";

// The address holds the whole state, so a view can be reloaded, bookmarked and gone back to.
const form = document.getElementById("controls");
const results = document.getElementById("results");
const card = document.getElementById("card");
const fault = document.getElementById("fault");
const address = new URLSearchParams(location.search);
let picked = null;
let loading = false;

function showControls() {
  for (const group of form.querySelectorAll("[data-rankings]")) {
    group.hidden = !group.dataset.rankings.split(" ").includes(form.elements.rank_by.value);
  }
  for (const slider of form.querySelectorAll(".slider")) {
    slider.querySelector("output").value = +Number(slider.querySelector("input").value).toFixed(2);
  }
}

// Only groups that the user has touched go into the address; the rest stay as in the run.
function onInput({ target }) {
  if (target.dataset.step) {
    const step = Number(target.dataset.step);
    target.value = (Math.round(target.value / step) * step).toFixed(2);
  }
  for (const control of target.closest("fieldset").querySelectorAll("[name]")) {
    if (control.value === "" && !control.name.startsWith("tail.")) address.delete(control.name);
    else address.set(control.name, control.value);
  }
  address.delete("page");
  showControls();
  refresh();
}

async function fetchText(path, query) {
  const response = await fetch(`${document.body.dataset.base}${path}?${query}`).catch(() => null);
  const text = response ? await response.text() : "The server has stopped. Run rxlens serve again.";
  fault.hidden = Boolean(response?.ok);
  fault.textContent = response?.ok ? "" : text;
  return response?.ok ? text : null;
}

// One request at a time: a dragged slider asks only for where it is when the last answer arrives.
async function refresh() {
  if (loading) return;
  loading = true;
  results.setAttribute("aria-busy", "true");
  let shown;
  while (shown !== String(address)) {
    shown = String(address);
    const html = await fetchText("/leads", shown);
    if (html === null) continue;
    history.replaceState(null, "", `?${shown}`);
    for (const link of document.querySelectorAll("nav a.own")) link.search = shown;
    for (const plot of results.querySelectorAll(".plot")) Plotly.purge(plot);
    results.innerHTML = html;
    linkPlots(await drawFigures(results));
    if (picked !== null) await pick(picked);
  }
  results.removeAttribute("aria-busy");
  loading = false;
}

function linkPlots(plots) {
  for (const plot of plots) {
    plot.on("plotly_click", ({ points }) => {
      if (points[0].customdata !== undefined) pick(points[0].customdata);
    });
  }
}

async function pick(key) {
  picked = key;
  const html = key === null ? "" : await fetchText(`/prescribers/${key}/card`, address);
  if (html === null || picked !== key) return;
  card.innerHTML = html;
  card.hidden = key === null;
  for (const row of results.querySelectorAll("tr[data-key]")) {
    row.classList.toggle("picked", Number(row.dataset.key) === key);
  }
  const measures = JSON.parse(card.querySelector("[data-measures]")?.dataset.measures ?? "{}");
  for (const plot of results.querySelectorAll(".plot")) {
    const [x, y] = plot.layout.meta.measures.map((name) => measures[name] ?? null);
    const ring = {
      type: "circle",
      xsizemode: "pixel", xanchor: x, x0: -9, x1: 9,
      ysizemode: "pixel", yanchor: y, y0: -9, y1: 9,
      line: { color: "#1f6f9f", width: 3 },
    };
    Plotly.relayout(plot, { shapes: x === null || y === null ? [] : [ring] });
  }
}

form.addEventListener("input", onInput);
form.addEventListener("submit", (event) => event.preventDefault());
card.addEventListener("click", ({ target }) => "close" in target.dataset && pick(null));
results.addEventListener("click", ({ target }) => {
  const row = target.closest("tr[data-key]");
  if (target.dataset.page) {
    address.set("page", target.dataset.page);
    refresh();
  } else if (row && !target.closest("a")) {
    pick(Number(row.dataset.key));
  }
});
showControls();
figuresDrawn.then(linkPlots);
