"use strict";

const PLOT_CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d", "zoomIn2d", "zoomOut2d"],
};

// Draws each figure under `root` from the specification beside it. A closed chapter's wait until it opens.
function drawFigures(root) {
  return Promise.all(
    [...root.querySelectorAll("figure:not(details:not([open]) *)")].map((figure) => {
      const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
      return Plotly.newPlot(figure.querySelector(".plot"), data, layout, PLOT_CONFIG);
    }),
  );
}

for (const chapter of document.querySelectorAll(".chapter")) {
  chapter.addEventListener("toggle", () => drawFigures(chapter), { once: true });
}
const figuresDrawn = drawFigures(document);
