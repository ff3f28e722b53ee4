// The buttons are listed so that a newer plotly.js cannot add one that uploads a plot.
const config = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};

// A plot is drawn when it is first shown, so that a fleet's page opens as fast as one flight's.
function show(log) {
  for (const part of document.querySelectorAll("[data-log]")) part.hidden = part.dataset.log !== log;
  for (const source of document.querySelectorAll(".plot > script")) {
    const plot = source.parentElement;
    if (plot.closest("[hidden]")) continue;
    const { data, layout } = JSON.parse(source.textContent);
    source.remove();
    Plotly.newPlot(plot, data, layout, config);
  }
}

const chooser = document.getElementById("log");
chooser?.addEventListener("change", () => show(chooser.value));
show(chooser?.value ?? "0");
