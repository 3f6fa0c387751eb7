"use strict";
for (const chart of document.querySelectorAll(".chart")) {
  const figure = JSON.parse(chart.textContent);
  chart.replaceChildren();
  // The buttons are listed, so that none that uploads a chart can appear.
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["resetScale2d", "toImage"]],
  };
  Plotly.newPlot(chart, figure.data, figure.layout, config);
}
