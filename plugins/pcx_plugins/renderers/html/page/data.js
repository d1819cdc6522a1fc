// Unpacks what the renderer put into the page.

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

async function unpack(name) {
  const packed = new Blob([bytesOf($(`packed-${name}`).textContent)]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("deflate")));
}

const [data, codes, sketches] = await Promise.all([
  unpack("data").then((content) => content.json()),
  unpack("codes").then((content) => content.arrayBuffer()),
  unpack("sketches").then((content) => content.arrayBuffer()),
]);
const { objects, figures, live } = data;
const classes = objects.labels ?? objects.predicted;
const cloudFigures = figures.filter((figure) => figure.kind === "clouds" && figure.rows.length);
const NOT_FINITE = 65535;

for (const figure of cloudFigures) {
  figure.byObject = new Map();
  for (const row of figure.rows) {
    if (!figure.byObject.has(row.object)) figure.byObject.set(row.object, []);
    figure.byObject.get(row.object).push(row);
  }
  figure.hasObjects = !figure.byObject.has(null);
  figure.key = figure.label = `${figure.owner}: ${figure.title}`;
}

/** The methods that the model behind the page can compute for any object. */
const liveFigures = (live?.methods ?? []).map((method) => ({
  ...method,
  key: method.owner,
  label: method.title,
  isLive: true,
  hasObjects: true,
}));
const liveFigure = (owner) => liveFigures.find((figure) => figure.owner === owner);
const choosable = [...liveFigures, ...cloudFigures];

/** An array of the page by its number, or one that came with an answer. */
function decode(given) {
  const array = data.arrays[given] ?? given;
  const { at, size, base, step } = array;
  return (array.decoded ??= Float64Array.from(
    new Uint16Array(array.codes ?? codes, at, size),
    (code, index) => (code === NOT_FINITE ? NaN : (code + base[index % base.length]) * step),
  ));
}

/** A figure's rows for an object. Clouds that are no object are always on offer. */
const rowsOf = (figure, object) =>
  figure.hasObjects ? (figure.byObject.get(object) ?? []) : figure.rows;
const holds = (figure, object) => figure.isLive || figure.byObject.has(object);

function sketchOf(object) {
  const size = sketches.byteLength / objects.ids.length;
  return size ? new Int8Array(sketches, object * size, size) : null;
}

const className = (label) => objects.classNames[label] ?? `${label}`;

/** The classes that an interpreter's figures are about. A second branch has answers of its own. */
const predictionsOf = (owner) => data.predictions[owner] ?? { classes: objects.predicted, by: "" };

/** Of the branches behind these interpreters, those that get the object wrong. */
function mistakesOf(object, owners) {
  const branches = new Map(owners.map(predictionsOf).map((branch) => [branch.by, branch]));
  const isWrong = ({ classes }) =>
    objects.labels && classes && classes[object] !== objects.labels[object];
  return [...branches.values()].filter(isWrong);
}

const leadingClasses = (object, owner) =>
  [objects.labels, predictionsOf(owner).classes]
    .filter(Boolean)
    .map((own) => className(own[object]));

/** The object's class with its colour, and what it was taken for. */
function classTag(object, owners) {
  if (!classes) return element("span");
  const label = (objects.labels ?? predictionsOf(owners[0]).classes)[object];
  const tag = element("span", {}, swatch(objects.classColours[label] ?? data.plain));
  tag.append(objects.labels ? className(label) : `predicted ${className(label)}`);
  const mistakes = mistakesOf(object, owners).map(({ classes, by }) => {
    const who = by || (owners.some((owner) => owner in data.predictions) ? "the model" : "");
    return ` taken for ${className(classes[object])}${who && ` by ${who}`}`;
  });
  if (mistakes.length) tag.append(element("span", { className: "wrong" }, mistakes.join(",")));
  return tag;
}

/** Every column of numbers that a table gives for objects, unless it is about only a few. */
const measures = figures
  .filter((figure) => figure.kind === "table" && figure.objects && !figure.members)
  .filter(
    (table) => table.worstFirst || table.objects.length >= Math.min(20, objects.ids.length / 2),
  )
  .filter((table) => new Set(table.objects).size === table.objects.length)
  .flatMap((table) =>
    table.columns
      .filter(
        (column) => column.numeric || [table.worstFirst, table.groupedBy].includes(column.name),
      )
      .map((column) => ({
        name: column.name,
        owner: table.owner,
        worstFirst: column.name === table.worstFirst,
        isGroup: column.name === table.groupedBy,
        values: new Map(table.objects.map((object, row) => [object, column.cells[row]])),
      })),
  );

/** A value such as "cluster 3" already says what it is. */
function measureText({ name, values }, object) {
  const value = format(values.get(object));
  return value.startsWith(name) ? value : `${name} ${value}`;
}
