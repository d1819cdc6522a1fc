// What Plotly is to draw for each kind of chart. A trace's `opens` gives the objects behind a mark.

// Plotly reads a little HTML in its labels, and templates in its hover texts.
const inert = (value) =>
  typeof value === "string"
    ? value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%{", "%&#123;")
    : value;
const SYMBOLS = Object.entries({
  circle: "●",
  square: "■",
  diamond: "◆",
  "triangle-up": "▲",
  cross: "✚",
  x: "✕",
});
const placeOf = (chart, series) =>
  chart.series.filter((one) => one.muted === series.muted).indexOf(series);
const symbolOf = (chart, series) => SYMBOLS[placeOf(chart, series) % SYMBOLS.length];
const DASHES = [
  ["dash", "6 4"],
  ["dot", "2 3"],
  ["dashdot", "6 3 2 3"],
];
const dashOf = (chart, series) =>
  series.muted ? DASHES[placeOf(chart, series) % DASHES.length] : ["solid", "1 0"];
const MOST_SVG_MARKS = 5000;
const LOWEST_BAR = 0.03;

const errorBars = (series) =>
  series.error && {
    type: "data",
    array: series.error,
    thickness: 1.2,
    width: 3,
    color: `${INK}a0`,
  };
const groupOf = (name, positions) => ({ group: { name, objects: [...new Set(positions)] } });

/** A class, or else a series with objects among the same interpreter's figures, by its name. */
function named(owner, name) {
  const label = objects.classNames.indexOf(name);
  if (classes?.includes(label)) return { label };
  const series = figures
    .filter((figure) => figure.owner === owner)
    .flatMap((figure) => figure.series ?? [])
    .find((one) => one.name === name && one.objects?.length);
  return series && groupOf(name, series.objects);
}

/** The object at a mark, then its neighbours on the chart, with the nearest few that are drawn. */
function neighbourhood(chart, series, index) {
  const marks = chart.series
    .filter((one) => one.objects)
    .flatMap((one) => one.objects.map((object, at) => ({ object, x: one.x[at], y: one.y[at] })));
  const [width, height] = ["x", "y"]
    .map((axis) => extent(marks.map((mark) => mark[axis])))
    .map(([low, high]) => high - low || 1);
  for (const mark of marks) {
    const across =
      typeof mark.x === "number"
        ? (mark.x - series.x[index]) / width
        : Number(mark.x !== series.x[index]);
    mark.distance = Math.hypot(across, (mark.y - series.y[index]) / height);
  }
  const nearest = marks.sort((a, b) => a.distance - b.distance).map((mark) => mark.object);
  const drawn = nearest.filter((object) => cloudFigures.some((figure) => holds(figure, object)));
  const object = series.objects[index];
  const { group } =
    sketchOf(object) || !drawn.length
      ? groupOf(`Nearest to ${objects.ids[object]}`, [
          object,
          ...nearest.slice(0, 8),
          ...drawn.slice(0, 4),
        ])
      : groupOf(`The drawn objects nearest to ${objects.ids[object]}`, drawn.slice(0, 8));
  return { group: { ...group, ordered: true }, object: group.objects[0] };
}

function bars(chart, series, sideways) {
  const [along, up] = sideways ? "yx" : "xy";
  return {
    type: "bar",
    orientation: sideways ? "h" : "v",
    [along]: series.x.map(inert),
    [up]: series.y,
    [`error_${up}`]: errorBars(series),
    marker: { color: chart.barColours ?? series.colour },
    hovertemplate: `%{${along}}: %{${up}:.4~g}<extra>${chart.series.length > 1 ? inert(series.name) : ""}</extra>`,
    opens: (index) =>
      series.objects
        ? { ...groupOf(chart.title, series.objects), object: series.objects[index] }
        : named(chart.owner, series.x[index]),
  };
}

function dots(chart, series) {
  const marks = chart.series.reduce((sum, one) => sum + one.y.length, 0);
  const isLine = chart.kind === "line";
  return {
    type: marks > MOST_SVG_MARKS && !isLine ? "scattergl" : "scatter",
    mode: isLine ? (series.y.length > 12 ? "lines" : "lines+markers") : "markers",
    x: series.x.map(inert),
    y: series.y,
    error_y: errorBars(series) && { ...errorBars(series), color: series.colour },
    text: series.objects?.map((object) => inert(objects.ids[object])),
    line: { color: series.colour, width: 2, dash: dashOf(chart, series)[0] },
    marker: {
      color: series.colour,
      size: isLine ? 6 : clamp(40 / marks ** 0.25, 3, 10),
      opacity: isLine ? 1 : 0.8,
      symbol: symbolOf(chart, series)[0],
    },
    hovertemplate: `${series.objects ? "%{text}<br>" : ""}%{x}, %{y:.4~g}<extra>${inert(series.name)}</extra>`,
    objects: series.objects,
    opens: (index) => series.objects && neighbourhood(chart, series, index),
  };
}

function bins(chart, series) {
  const { edges } = chart;
  const span = (bin) => `${format(edges[bin], 3)} to ${format(edges[bin + 1], 3)}`;
  const inside = (value, bin) =>
    value !== null &&
    (bin === 0 || value >= edges[bin]) &&
    (value < edges[bin + 1] || bin === edges.length - 2);
  const middle = (bin) => (edges[bin] + edges[bin + 1]) / 2;
  const hovertemplate = `%{customdata}: %{y}<extra>${chart.series.length > 1 ? inert(series.name) : ""}</extra>`;
  const opens = (bin) =>
    series.objects &&
    groupOf(
      `${chart.xLabel || series.name} ${span(bin)}`,
      series.objects.filter((_, at) => inside(series.y[at], bin)),
    );
  const highest = extent(chart.series.flatMap((one) => one.counts))[1];
  const low = range(series.counts.length).filter(
    (bin) => series.counts[bin] && series.counts[bin] < LOWEST_BAR * highest,
  );
  // A bar that is too low to be seen or hit gets a dot.
  const lowMarks = {
    type: "scatter",
    mode: "markers",
    x: low.map(middle),
    y: low.map((bin) => series.counts[bin]),
    customdata: low.map(span),
    marker: { color: series.colour, size: 9 },
    cliponaxis: false,
    hovertemplate,
    opens: (index) => opens(low[index]),
  };
  const columns = {
    type: "bar",
    x: range(series.counts.length).map(middle),
    y: series.counts,
    width: edges[1] - edges[0],
    customdata: series.counts.map((_, bin) => span(bin)),
    marker: {
      color: series.colour,
      opacity: chart.series.length > 1 ? 0.6 : 1,
      line: { color: "#fff", width: 1 },
    },
    hovertemplate,
    opens,
  };
  return low.length ? [columns, lowMarks] : columns;
}

function boxes(chart, series) {
  if (!series.box) return [];
  const { low, q1, median, q3, high } = series.box;
  const name = inert(series.name);
  const whole = series.objects && groupOf(series.name, series.objects);
  return [
    {
      type: "box",
      x: [name],
      lowerfence: [low],
      q1: [q1],
      median: [median],
      q3: [q3],
      upperfence: [high],
      line: { color: series.colour, width: 1.5 },
      hoverinfo: "y",
      yhoverformat: ".4~g",
      opens: () => whole,
    },
    {
      type: "scatter",
      mode: "markers",
      x: series.outliers.map(() => name),
      y: series.outliers,
      text: series.outlierObjects?.map((object) => inert(objects.ids[object])),
      marker: { color: series.colour, size: 5, opacity: 0.5 },
      hovertemplate: `${whole ? "%{text}: " : ""}%{y:.4~g}<extra></extra>`,
      opens: (index) =>
        whole && {
          ...groupOf(`Outliers of ${series.name}`, series.outlierObjects),
          object: series.outlierObjects[index],
        },
    },
  ];
}

function tracesOf(chart, sideways) {
  const make = { bar: bars, line: dots, scatter: dots, histogram: bins, box: boxes }[chart.kind];
  const behindFirst = ["bar", "box"].includes(chart.kind)
    ? chart.series
    : chart.series.toSorted((a, b) => b.muted - a.muted);
  return behindFirst.flatMap((series) =>
    [make(chart, series, sideways)]
      .flat()
      .map((trace) => ({ ...trace, name: inert(series.name), series })),
  );
}
