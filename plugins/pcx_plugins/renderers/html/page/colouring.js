// From a row of a figure to a scene for the painter.

const toRgb = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const [PLAIN, MISSING] = [data.plain, data.missing].map(toRgb);

const widest = (limits) => [
  Math.min(...limits.map((ends) => ends[0])),
  Math.max(...limits.map((ends) => ends[1])),
];

/** The ends of a view's colour scale: its own, or those of all the figure's views of its quantity. */
function limitsOf(figure, row, index, shared = true) {
  if (!row.clouds[index].limits) return null;
  const { group } = figure.views[index];
  const joins = (other) => other === index || (shared && figure.views[other].group === group);
  return widest(row.clouds.filter((_, other) => joins(other)).map((cloud) => cloud.limits));
}

/** Every view of these rows fits the frame, so that nothing jumps from one view to the next. */
function frameOfRows(rows) {
  const numbers = new Set(rows.flatMap((row) => row.clouds.map((cloud) => cloud.points)));
  return frameOf([...numbers].map(decode));
}

const plainScene = (points, frame = frameOf([points])) => ({ points, frame });

/** `keys` give a categorical view's colours, and `only` is one to pick out from the others. */
function sceneOf(view, cloud, frame, limits, keys = null, only = null) {
  const points = decode(cloud.points);
  if (cloud.values === undefined) return plainScene(points, frame);
  const values = decode(cloud.values);
  const scene = { points, frame, values };
  if (view.scale === "categorical") {
    const own = new Map(keys?.map((key) => [key.index, key.colour]) ?? view.colours.entries());
    const isShown = (index) => only === null || only === (own.has(index) ? index : OTHERS);
    const rare = only === OTHERS ? data.plain : data.missing;
    const colours = view.colours.map((_, index) =>
      isShown(index) ? toRgb(own.get(index) ?? rare) : MISSING,
    );
    scene.colours = Array.from(values, (value) => colours[value]);
    // A lone point, such as the one that is explained, would be lost among the others.
    const first = view.categories.length === 2 ? values.indexOf(1) : -1;
    if (first >= 0 && first === values.lastIndexOf(1)) scene.marked = first;
    if (only !== null) scene.sizes = values.map((value) => (isShown(value) ? 1.1 : 0.6));
    return scene;
  }
  const [low, high] = limits;
  const shares = values.map((value) =>
    high > low ? clamp((value - low) / (high - low), 0, 1) : value * 0 + 0.5,
  );
  scene.colours = Array.from(
    shares,
    (share) => data.ramps[view.scale][Math.round(255 * share)] ?? MISSING,
  );
  if (view.emphasis) {
    scene.sizes = shares.map(
      (share) => 0.6 + 0.9 * ((view.scale === "diverging" ? Math.abs(2 * share - 1) : share) || 0),
    );
    const [least, most] = extent(values);
    if (most > least) scene.marked = values.indexOf(most);
  }
  return scene;
}

const extent = (values) =>
  values.reduce(
    ([low, high], value) => [value < low ? value : low, value > high ? value : high],
    [Infinity, -Infinity],
  );
