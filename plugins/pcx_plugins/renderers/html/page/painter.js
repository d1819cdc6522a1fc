// Draws points as shaded balls, in parallel projection with equal axes. It needs no WebGL, so a
// page may show any number of clouds, on any machine.

const HOME = Object.freeze({ azimuth: -1, elevation: 0.4, zoom: 1, panX: 0, panY: 0, size: 1 });
const OVERSAMPLING = 2;

/** From the data's axes to (east, north, up), without mirroring. */
const upright = objects.up === "y" ? (x, y, z) => [x, -z, y] : (x, y, z) => [x, y, z];

/** The directions of the screen's right, its top and the reader, in the data's axes. */
function basis({ azimuth, elevation }) {
  const [ca, sa] = [Math.cos(azimuth), Math.sin(azimuth)];
  const [ce, se] = [Math.cos(elevation), Math.sin(elevation)];
  const axes = [upright(1, 0, 0), upright(0, 1, 0), upright(0, 0, 1)];
  return [
    [-sa, ca, 0],
    [-se * ca, -se * sa, ce],
    [ce * ca, ce * sa, se],
  ].map(([e, n, u]) => axes.map((axis) => e * axis[0] + n * axis[1] + u * axis[2]));
}

/** The middle of some clouds, and how far they reach across and up the screen as they turn. */
function frameOf(clouds) {
  const [low, high] = [Array(3).fill(Infinity), Array(3).fill(-Infinity)];
  for (const points of clouds) {
    for (let index = 0; index < points.length; index++) {
      if (points[index] < low[index % 3]) low[index % 3] = points[index];
      if (points[index] > high[index % 3]) high[index % 3] = points[index];
    }
  }
  const centre = low.map((value, axis) => (value + high[axis]) / 2);
  const [side, up] = objects.up === "y" ? [2, 1] : [1, 2];
  const [flat, steep] = [Math.sin(HOME.elevation), Math.cos(HOME.elevation)];
  let [across, tall] = [0, 0];
  for (const points of clouds) {
    for (let at = 0; at < points.length; at += 3) {
      const radius = Math.sqrt(
        (points[at] - centre[0]) ** 2 + (points[at + side] - centre[side]) ** 2,
      );
      const height = radius * flat + Math.abs(points[at + up] - centre[up]) * steep;
      if (radius > across) across = radius;
      if (height > tall) tall = height;
    }
  }
  return { centre, across: across || tall || 1, tall: tall || 1 };
}

const balls = new Map();

/** The pixels of a ball, as (x, y, height, brightness). */
function ball(radius) {
  const key = Math.max(2, Math.round(radius * 2));
  if (!balls.has(key)) {
    const [pixels, reach] = [[], key / 2];
    for (let y = -Math.floor(reach); y <= reach; y++) {
      for (let x = -Math.floor(reach); x <= reach; x++) {
        const height = Math.sqrt(reach ** 2 + 0.3 - x * x - y * y);
        const light = (0.85 * height - 0.3 * x - 0.42 * y) / reach;
        if (height >= 0) pixels.push(x, y, height, Math.min(1.04, 0.7 + 0.35 * light));
      }
    }
    balls.set(key, Float32Array.from(pixels));
  }
  return balls.get(key);
}

const POINTER_REACH = 6 * OVERSAMPLING;
/** The offsets of the pixels around the pointer, the nearest first. */
const AROUND_POINTER = range(2 * POINTER_REACH + 1)
  .flatMap((x, _, all) => all.map((y) => [x - POINTER_REACH, y - POINTER_REACH]))
  .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));

const NOTHING_PAINTED = { pointAt: () => -1, placeOf: () => null, pointsNear: () => [] };

/**
 * Paints at most `most` points of `scene`, which is { points, frame, colours, sizes, marked }.
 * Returns the ways between its points and places on the canvas.
 */
function paint(canvas, scene, camera = HOME, most = Infinity) {
  const width = (canvas.width = OVERSAMPLING * canvas.clientWidth);
  const height = (canvas.height = OVERSAMPLING * canvas.clientHeight);
  if (!scene || !width || !height) return NOTHING_PAINTED;
  const total = scene.points.length / 3;
  const stride = Math.max(1, Math.ceil(total / most));
  const { points, frame, colours, sizes } = scene;
  const fit = 0.46 * Math.min(width / frame.across, height / frame.tall);
  const [right, top, near] = basis(camera).map((axis) =>
    axis.map((value) => value * fit * camera.zoom),
  );
  const [middleX, middleY] = [width / 2 + camera.panX * height, height / 2 + camera.panY * height];
  const spacing =
    (fit * Math.sqrt(frame.across * frame.tall)) / Math.sqrt(Math.max(total / stride, 100));
  const radius = 0.9 * spacing * camera.size * Math.sqrt(camera.zoom);
  const depth = fit * camera.zoom * Math.max(frame.across, frame.tall);
  const project = (point) => {
    const x = points[3 * point] - frame.centre[0];
    const y = points[3 * point + 1] - frame.centre[1];
    const z = points[3 * point + 2] - frame.centre[2];
    return [
      Math.round(middleX + x * right[0] + y * right[1] + z * right[2]),
      Math.round(middleY - x * top[0] - y * top[1] - z * top[2]),
      x * near[0] + y * near[1] + z * near[2],
    ];
  };

  const image = new ImageData(width, height);
  const [pixels, depths] = [image.data, new Float32Array(width * height).fill(-Infinity)];
  const owners = new Int32Array(width * height);
  for (let point = 0; point < total; point += stride) {
    const [x, y, z] = project(point);
    if (!(Math.abs(x) < 2 * width && Math.abs(y) < 2 * height)) continue;
    const shape = ball(radius * (sizes?.[point] ?? 1));
    const [red, green, blue] = colours?.[point] ?? hazy(z / depth);
    for (let at = 0; at < shape.length; at += 4) {
      const column = x + shape[at],
        row = y + shape[at + 1],
        pixel = (row * width + column) | 0;
      if (column < 0 || column >= width || row < 0 || row >= height) continue;
      if (z + shape[at + 2] <= depths[pixel]) continue;
      depths[pixel] = z + shape[at + 2];
      owners[pixel] = point + 1;
      pixels[4 * pixel] = red * shape[at + 3];
      pixels[4 * pixel + 1] = green * shape[at + 3];
      pixels[4 * pixel + 2] = blue * shape[at + 3];
      pixels[4 * pixel + 3] = 255;
    }
  }
  const context = canvas.getContext("2d");
  context.putImageData(image, 0, 0);
  if (scene.marked >= 0) drawRing(context, ...project(scene.marked).slice(0, 2), 2 * radius + 6);
  const placeOf = (point) => project(point).map((value) => value / OVERSAMPLING);
  return {
    /** The pointer often falls into a gap, and then finds the nearest point that can be seen. */
    pointAt: (x, y) => {
      const [column, row] = [x, y].map((value) => Math.round(value * OVERSAMPLING));
      const ownerAt = ([right, down]) => owners[(row + down) * width + column + right];
      const hit = AROUND_POINTER.find(ownerAt);
      return hit ? ownerAt(hit) - 1 : -1;
    },
    placeOf,
    /** At any depth, within `reach` of one of the places. */
    pointsNear: (places, reach) =>
      range(total).filter((point) => {
        const [x, y] = placeOf(point);
        return places.some((place) => (place[0] - x) ** 2 + (place[1] - y) ** 2 <= reach ** 2);
      }),
  };
}

/** Where there are no values, colour can tell depth: from -1, the farthest, to 1. */
const hazy = (nearness) =>
  PLAIN.map((channel) => channel + (255 - channel) * (0.1 - 0.65 * clamp(nearness, -1, 1)));

function drawRing(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  for (const [strokeStyle, lineWidth] of [
    ["#fff", 8],
    ["#d0021b", 4],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}

/** The data's three axes, in the lower left corner. */
function drawAxes(canvas, camera) {
  const [context, [right, top]] = [canvas.getContext("2d"), basis(camera)];
  const [x, y, length] = [50, canvas.height - 50, 28];
  Object.assign(context, { strokeStyle: "#9aa0a8", fillStyle: "#5a6474", lineWidth: 2 });
  Object.assign(context, { font: "20px sans-serif", textAlign: "center", textBaseline: "middle" });
  [..."xyz"].forEach((name, axis) => {
    context.beginPath();
    context.moveTo(x, y);
    context.lineTo(x + length * right[axis], y - length * top[axis]);
    context.stroke();
    context.fillText(name, x + 1.45 * length * right[axis], y - 1.45 * length * top[axis]);
  });
}
