"use strict";
// With a viewBox, the style sheet can scale a chart to the paper. Plotly hears of printing too late.
function makeScalable(chart) {
  for (const svg of chart.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    chart.style.setProperty("--shape", svg.getAttribute("width") / svg.getAttribute("height"));
  }
}

for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(chart.textContent);
  chart.replaceChildren();
  Plotly.newPlot(chart, data, layout, PLOTLY_CONFIG).then(() => {
    makeScalable(chart);
    chart.on("plotly_afterplot", () => makeScalable(chart));
  });
}
