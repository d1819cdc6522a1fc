// Which categories of a view get a colour and a key, and the legend that says so.

const MOST_COLOURED = 8;
const RARE_SHARE = 0.02;
const LEAST_COLOUR_GAP = 70;
const OTHERS = "others";

const colourGap = (one, other) =>
  Math.hypot(...toRgb(one).map((value, at) => value - toRgb(other)[at]));

/**
 * The keys { index, name, colour, share } of the categories that occur. `first` are names that
 * lead, such as the true and the predicted class. Among many categories the rare ones share a grey.
 */
function keysOfView(view, values, first = []) {
  const counts = view.categories.map(() => 0);
  for (const value of values) counts[value]++;
  const leading = [...new Set(first)]
    .map((name) => view.categories.indexOf(name))
    .filter((at) => at >= 0);
  const rest = range(counts.length)
    .filter((index) => counts[index] && !leading.includes(index))
    .sort((a, b) => counts[b] - counts[a]);
  // Where a point's own class is the result, as in a segmentation, each class is told apart.
  const isCrowded = leading.length && leading.length + rest.length > 3;
  const coloured = isCrowded
    ? rest
        .filter((index) => counts[index] >= RARE_SHARE * values.length)
        .slice(0, MOST_COLOURED - leading.length)
    : rest;
  const keys = [];
  for (const index of [...leading, ...coloured]) {
    const gap = (colour) => Math.min(...keys.map((key) => colourGap(colour, key.colour)));
    const own = view.colours[index];
    const isTooClose = isCrowded && gap(own) < LEAST_COLOUR_GAP;
    const colour = isTooClose ? data.clearColours.toSorted((a, b) => gap(b) - gap(a))[0] : own;
    keys.push({
      index,
      name: view.categories[index],
      colour,
      share: counts[index] / values.length,
    });
  }
  const rare = rest.filter((index) => !coloured.includes(index));
  const share = rare.reduce((sum, index) => sum + counts[index], 0) / values.length;
  return rare.length
    ? [...keys, { index: OTHERS, name: `${rare.length} rarer`, colour: data.missing, share }]
    : keys;
}

const keyText = ({ name, share }) =>
  `${name} ${share && share < 0.01 ? "<1" : Math.round(100 * share)}%`;

/** A click picks one category out. */
function keyButtons(keys, only, pick) {
  return keys.map((key) =>
    element(
      "button",
      {
        value: key.index,
        onclick: () => pick(key.index === only ? null : key.index),
        ariaPressed: `${key.index === only}`,
        title: "Show only these points",
      },
      swatch(key.colour),
      keyText(key),
    ),
  );
}

function barEnds(values, [low, high]) {
  const [[least, most], slack] = [extent(values), (high - low) / 1000];
  return [
    `${least < low - slack ? "≤ " : ""}${format(low, 3)}`,
    `${most > high + slack ? "≥ " : ""}${format(high, 3)}`,
  ];
}

const barStops = (view) =>
  data.ramps[view.scale].filter((_, index) => index % 15 === 0).map((colour) => `rgb(${colour})`);

function colourBar(view, values, limits) {
  const [low, high] = barEnds(values, limits);
  return element(
    "div",
    { className: "bar" },
    element("i", { style: `background: linear-gradient(to right, ${barStops(view)})` }),
    element(
      "div",
      {},
      element("span", {}, low),
      element("span", { className: "quiet", title: view.quantity }, view.quantity),
      element("span", {}, high),
    ),
  );
}
