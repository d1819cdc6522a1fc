// A figure of clouds in its section: a few still pictures, each of which opens the explorer.

/** The [row, view] of each picture. */
function tilesOf(figure, room) {
  const { rows, views, layout } = figure;
  const spread = (length, wanted) =>
    range(Math.min(length, wanted)).map((index, _, all) =>
      Math.round((index * (length - 1)) / (all.length - 1 || 1)),
    );
  if (layout === "steps") return spread(views.length, room + 1).map((view) => [rows[0], view]);
  // Rows with names, such as clusters, are what the reader compares.
  if (rows[0].name && rows.length > 3) return rows.slice(0, 2 * room).map((row) => [row, 0]);
  if (layout === "choice" && views.length > 2)
    return range(Math.min(views.length, 2 * room)).map((view) => [rows[0], view]);
  return spread(rows.length, Math.max(1, Math.floor(room / views.length))).flatMap((row) =>
    range(views.length).map((view) => [rows[row], view]),
  );
}

/** Pictures of one quantity are there to be compared, so they get one scale. */
function tileLimits(figure, tiles, index) {
  const alike = tiles.filter(
    ([, other]) => figure.views[other].group === figure.views[index].group,
  );
  const limits = alike.map(([row, other]) => limitsOf(figure, row, other)).filter(Boolean);
  return limits.length ? widest(limits) : null;
}

const MOST_KEYS = 12;

/** The commonest categories in the pictures. */
function keysOf(figure, tiles) {
  const found = new Map();
  for (const [row, index] of tiles) {
    const { scale, categories, colours } = figure.views[index];
    for (const value of scale === "categorical" ? decode(row.clouds[index].values) : []) {
      if (!found.has(categories[value]))
        found.set(categories[value], { colour: colours[value], points: 0 });
      found.get(categories[value]).points++;
    }
  }
  const keys = [...found]
    .sort((a, b) => b[1].points - a[1].points)
    .map(([name, { colour }]) => element("span", {}, swatch(colour), name));
  const rest =
    keys.length > MOST_KEYS ? [element("span", {}, `and ${keys.length - MOST_KEYS} rarer`)] : [];
  return element("div", { className: "keys" }, ...keys.slice(0, MOST_KEYS), ...rest);
}

function addGallery(host, figure, explorer) {
  host.classList.add("wide");
  if (!figure.rows.length) {
    host.append(element("p", { className: "quiet" }, "It has no clouds."));
    return;
  }
  const open = (row, index) => {
    explorer.chooser.narrow({});
    explorer.lift();
    explorer.showFigure(figure, row, index);
  };
  const tiles = tilesOf(figure, host.clientWidth > 700 ? 6 : 4);
  const oneRow = tiles.every(([row]) => row === tiles[0][0]);
  const oneView = tiles.every(([, index]) => index === tiles[0][1]);
  const across = tiles.length > 7 ? Math.ceil(tiles.length / 2) : tiles.length;
  const gallery = element(
    "div",
    { className: "gallery", style: `--across: ${across}` },
    ...tiles.map(([row, index]) => {
      const [view, cloud, canvas] = [figure.views[index], row.clouds[index], element("canvas")];
      const limits = tileLimits(figure, tiles, index);
      whenNear(canvas, () => paint(canvas, sceneOf(view, cloud, frameOfRows([row]), limits)));
      const names = [(oneRow || !oneView) && view.name, !oneRow && row.title].filter(Boolean);
      return element(
        "button",
        { onclick: () => open(row, index) },
        canvas,
        element("b", {}, names[0] ?? ""),
        ...[names[1], cloud.caption].map((text) =>
          element("span", { className: "quiet" }, text ?? ""),
        ),
        ...(limits ? [colourBar(view, decode(cloud.values), limits)] : []),
      );
    }),
  );
  const shown = oneRow
    ? tiles[0][0].title
    : oneView && figure.views.length > 1 && figure.views[tiles[0][1]].name;
  const quantities = new Set(
    tiles
      .filter(([row, index]) => row.clouds[index].limits)
      .map(([, index]) => figure.views[index].quantity),
  );
  const quantity = quantities.size < 3 && [...quantities].filter(Boolean).join("; ");
  const notes = [shown && `Shown: ${shown}.`, quantity && `Colour: ${quantity}.`, holding(figure)];
  host.append(
    gallery,
    keysOf(figure, tiles),
    element(
      "p",
      { className: "quiet" },
      element("button", { onclick: () => open(...tiles[0]) }, "Open in the explorer"),
      notes.filter(Boolean).join(" "),
    ),
  );
}
