// Saves one view as a PNG file, with its title and its legend.

const LINE = 36;

/** `legend` is { keys } or { view, values, limits }, or empty. */
function savePicture(source, lines, legend, name) {
  const width = Math.max(source.width, 640);
  const canvas = element("canvas");
  const context = canvas.getContext("2d");
  const font = `24px ${getComputedStyle(document.body).fontFamily}`;
  context.font = font;
  let [x, row] = [LINE, 0];
  const keys = (legend.keys ?? []).map((key) => {
    const room = context.measureText(keyText(key)).width + 1.5 * LINE;
    if (x + room > width && x > LINE) [x, row] = [LINE, row + 1];
    return { ...key, x: (x += room) - room, row };
  });
  const top = LINE * (lines.length + 0.5);
  const bottom = top + source.height + LINE / 2;
  Object.assign(canvas, { width, height: bottom + LINE * (legend.limits ? 2 : row + 1) });
  Object.assign(context, { fillStyle: "#fff", font, textBaseline: "middle" }).fillRect(
    0,
    0,
    width,
    canvas.height,
  );
  context.drawImage(source, (width - source.width) / 2, top);
  const write = (text, left, y, textAlign) =>
    Object.assign(context, { fillStyle: INK, textAlign }).fillText(
      text,
      left,
      y,
      width - LINE,
    );
  lines.forEach((line, index) => write(line, width / 2, LINE * (index + 0.8), "center"));
  for (const key of keys) {
    const y = bottom + LINE * key.row;
    Object.assign(context, { fillStyle: key.colour }).fillRect(key.x, y - 10, 20, 20);
    write(keyText(key), key.x + 28, y, "left");
  }
  if (legend.limits) {
    const [stops, ends] = [barStops(legend.view), barEnds(legend.values, legend.limits)];
    const gradient = context.createLinearGradient(LINE, 0, width - LINE, 0);
    stops.forEach((stop, index) => gradient.addColorStop(index / (stops.length - 1), stop));
    Object.assign(context, { fillStyle: gradient }).fillRect(
      LINE,
      bottom - 10,
      width - 2 * LINE,
      20,
    );
    write(ends[0], LINE, bottom + LINE, "left");
    write(legend.view.quantity, width / 2, bottom + LINE, "center");
    write(ends[1], width - LINE, bottom + LINE, "right");
  }
  canvas.toBlob((picture) => {
    const link = element("a", { href: URL.createObjectURL(picture), download: `${name}.png` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}
