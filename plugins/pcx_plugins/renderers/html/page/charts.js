// Charts, drawn by Plotly, which is unpacked only when the first comes into view.

let plotly;
const loadPlotly = () =>
  (plotly ??= unpack("plotly")
    .then((content) => content.text())
    .then((text) => {
      document.head.append(element("script", { text }));
    }));

const namesOf = (chart) => [
  ...new Set(
    chart.series.flatMap((series) =>
      chart.kind === "box" ? [series.name] : (series.x?.filter((x) => typeof x === "string") ?? []),
    ),
  ),
];

const LETTER = 7;
/** The pixels along the axis for each name, and the letters of the longest. */
const roomForNames = (names, width) => [
  (width - 60) / names.length,
  extent(names.map((name) => name.length))[1],
];

/** Bars lie on their side where there is no room for their names beneath them. */
function isSideways(chart, width) {
  const names = namesOf(chart);
  const [room, longest] = roomForNames(names, width);
  return (
    chart.kind === "bar" &&
    names.length > 0 &&
    names.length <= 60 &&
    (room < Math.max(15, 6 * chart.series.length) || (longest > 14 && room < LETTER * longest))
  );
}

function heightOf(chart, width) {
  if (isSideways(chart, width))
    return 70 + namesOf(chart).length * Math.max(18, 6 + 8 * chart.series.length);
  return chart.kind === "scatter" ? clamp(0.8 * width, 320, 480) : 320;
}

function layoutOf(chart, width) {
  const sideways = isSideways(chart, width);
  const axis = (label) => ({
    title: { text: inert(label), standoff: 8 },
    automargin: true,
    gridcolor: "#eceff3",
    zerolinecolor: "#c6ccd6",
    tickformat: "~g",
    ticklabelstandoff: 3,
  });
  const [along, up] = [axis(chart.xLabel), axis(chart.yLabel)];
  const names = namesOf(chart);
  if (names.length) {
    const [room, longest] = roomForNames(names, width);
    const tickangle = sideways || room > LETTER * longest ? 0 : room > 20 ? -45 : -90;
    Object.assign(along, { type: "category", showgrid: false, tickangle });
    if (names.length <= 60) along.dtick = 1;
  }
  if (chart.yLimits)
    Object.assign(up, {
      autorangeoptions: { clipmin: chart.yLimits[0], clipmax: chart.yLimits[1] },
    });
  if (sideways) along.autorange = "reversed";
  const levelsAlongX = sideways || chart.kind === "histogram";
  return {
    height: heightOf(chart, width),
    xaxis: sideways ? up : along,
    yaxis: sideways ? along : up,
    margin: { t: 8, r: 8, b: 30, l: 40 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
    barmode: chart.kind === "histogram" ? "overlay" : "group",
    hovermode: "closest",
    // While this stays the same, a redrawn chart keeps the reader's zoom and tool.
    uirevision: `${sideways}`,
    hoverlabel: { namelength: -1 },
    showlegend: false,
    // On a touch screen a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    shapes: chart.levels.map(([, value], index) => ({
      type: "line",
      line: { color: INK, width: 1.2, dash: DASHES[index % DASHES.length][0] },
      ...(levelsAlongX
        ? { x0: value, x1: value, yref: "paper", y0: 0, y1: 1 }
        : { y0: value, y1: value, xref: "paper", x0: 0, x1: 1 }),
    })),
  };
}

/** Plotly's own legend would take the chart's room on a phone. A click hides or shows a series. */
function legendOf(chart, toggle) {
  const line = (colour, dashes) =>
    element("i", {
      className: "stroke",
      style: `background: repeating-linear-gradient(to right, ${dashStops(colour, dashes)})`,
    });
  const several = chart.series.length > 1 && chart.kind !== "box";
  const keys = (several ? chart.series : []).map((series) => {
    const glyph = element(
      "span",
      { style: `color: ${series.colour}` },
      `${symbolOf(chart, series)[1]} `,
    );
    const key = element(
      "button",
      { ariaPressed: "true", title: "Hide or show" },
      { line: line(series.colour, dashOf(chart, series)[1]), scatter: glyph }[chart.kind] ??
        swatch(series.colour),
      series.name,
    );
    key.onclick = () =>
      toggle(series, (key.ariaPressed = `${key.ariaPressed !== "true"}`) === "true");
    return key;
  });
  const levels = chart.levels.map(([name, value], index) =>
    element(
      "span",
      {},
      line(INK, DASHES[index % DASHES.length][1]),
      `${name}: ${format(value, 3)}`,
    ),
  );
  return element("div", { className: "keys" }, ...keys, ...levels);
}

function dashStops(colour, dashes) {
  let end = 0;
  return dashes
    .split(" ")
    .map(
      (length, index) =>
        `${index % 2 ? "transparent" : colour} ${end}px ${(end += Number(length))}px`,
    );
}

function addChart(host, chart, explorer) {
  const plot = element("div", { className: "plot" });
  let traces = [];
  const hidden = new Set();
  const draw = () => {
    traces = tracesOf(chart, isSideways(chart, plot.clientWidth));
    const shown = traces.map(({ series, opens, objects: _, ...trace }) => ({
      ...trace,
      visible: !hidden.has(series),
    }));
    return Plotly.react(
      plot,
      shown,
      { ...layoutOf(chart, plot.clientWidth), width: plot.clientWidth },
      {
        displaylogo: false,
        modeBarButtons: [
          ["toImage", "zoom2d", ...(chart.kind === "scatter" ? ["lasso2d"] : []), "resetScale2d"],
        ],
        toImageButtonOptions: { format: "svg", filename: chart.title },
      },
    );
  };
  const toggle = (series, visible) => {
    hidden[visible ? "delete" : "add"](series);
    loadPlotly().then(draw);
  };
  const open = ({ object, ...narrowing } = {}) => {
    if (!("label" in narrowing || narrowing.group?.objects.length)) return;
    // A tap ends with a click, which must not land on the explorer.
    setTimeout(() => explorer?.showObjects(chart.owner, narrowing, object), 100);
  };
  host.append(legendOf(chart, toggle), plot);
  host.classList.toggle(
    "wide",
    chart.kind !== "scatter" &&
      namesOf(chart).length * (chart.kind === "bar" ? chart.series.length : 1) > 24,
  );
  const opensObjects =
    chart.series.some((series) => series.objects) ||
    (chart.kind === "bar" && namesOf(chart).some((name) => named(chart.owner, name)));
  const notes = [
    explorer &&
      opensObjects &&
      `Click a ${{ scatter: "point", line: "point", box: "box" }[chart.kind] ?? "bar"} to see its objects.`,
    chart.stride > 1 && `One value in ${chart.stride} is drawn; the csv renderer writes all.`,
  ];
  host.append(element("p", { className: "quiet" }, notes.filter(Boolean).join(" ")));
  // Its room is kept for it, so that the page does not move under the reader.
  const reserve = () => (plot.style.height = `${heightOf(chart, plot.clientWidth)}px`);
  requestAnimationFrame(reserve);
  addEventListener("resize", reserve);

  whenNear(host, async () => {
    await loadPlotly();
    await draw();
    plot.on("plotly_click", ({ points: [mark] }) =>
      open(traces[mark.curveNumber].opens(mark.pointNumber) ?? undefined),
    );
    plot.on("plotly_selected", (selection) =>
      open(
        groupOf(
          "Selected on the chart",
          selection?.points.flatMap(
            (mark) => traces[mark.curveNumber].objects?.[mark.pointNumber] ?? [],
          ) ?? [],
        ),
      ),
    );
    new ResizeObserver(() => plot.clientWidth !== plot.layout.width && draw()).observe(plot);
    host.dataset.drawn = "";
  });
}
