// A canvas that the reader turns, moves and zooms. All viewers share one camera.

const camera = { ...HOME };
const viewers = new Set();
const cameraListeners = new Set();
const BRUSH = 14;
const MOST_POINTS_WHILE_MOVING = 12_000;
let [repaintPending, restingTimer] = [false, 0];
/** What a drag does: "view", "remove" or "region". */
let tool = "view";

function setTool(name) {
  tool = $("explorer").dataset.tool = name;
}

/** A large cloud is thinned while it moves, and painted whole once it rests. */
function moveCamera(changes) {
  Object.assign(camera, changes);
  camera.elevation = clamp(camera.elevation, -Math.PI / 2, Math.PI / 2);
  camera.zoom = clamp(camera.zoom, 0.3, 20);
  camera.size = clamp(camera.size, 0.3, 2);
  if (Object.keys(changes).length) cameraListeners.forEach((listener) => listener());
  clearTimeout(restingTimer);
  restingTimer = setTimeout(
    () => viewers.forEach((viewer) => viewer.isThinned && viewer.repaint()),
    200,
  );
  if (repaintPending) return;
  repaintPending = true;
  requestAnimationFrame(() => {
    repaintPending = false;
    viewers.forEach((viewer) => viewer.repaint(MOST_POINTS_WHILE_MOVING));
  });
}

const zoomBy = (factor) => moveCamera({ zoom: camera.zoom * factor });
const turnBy = (x, y) =>
  moveCamera({ azimuth: camera.azimuth - x, elevation: camera.elevation + y });
const KEYS = {
  ArrowLeft: () => turnBy(-0.15, 0),
  ArrowRight: () => turnBy(0.15, 0),
  ArrowUp: () => turnBy(0, -0.15),
  ArrowDown: () => turnBy(0, 0.15),
  "+": () => zoomBy(1.25),
  "-": () => zoomBy(0.8),
};

class Viewer {
  canvas = element("canvas", { tabIndex: 0, role: "img" });
  tip = element("div", { className: "tip", hidden: true });
  ring = element("div", { className: "ring", hidden: true });
  node = element("div", { className: "viewer" }, this.canvas, this.tip, this.ring);
  painted = NOTHING_PAINTED;
  pointers = new Map();
  resizing = new ResizeObserver(() => moveCamera({}));

  /** `picked` is given the points of a click or of a stroke of the brush. */
  constructor(picked) {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, event);
      this.trail = [[event.offsetX, event.offsetY]];
      this.hover(event);
    };
    canvas.onpointermove = (event) =>
      this.pointers.has(event.pointerId) ? this.drag(event) : this.hover(event);
    canvas.onpointercancel = (event) => this.pointers.delete(event.pointerId);
    canvas.onpointerup = (event) => {
      if (!this.pointers.delete(event.pointerId)) return;
      const [[x, y]] = this.trail;
      const isClick = this.trail.every((place) => Math.hypot(place[0] - x, place[1] - y) < 3);
      if (isClick && tool !== "remove")
        picked(
          [this.painted.pointAt(x, y)].filter((point) => point >= 0),
          true,
        );
      else if (tool !== "view") picked(this.painted.pointsNear(this.trail, BRUSH), false);
      if (tool !== "view") this.repaint();
    };
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.hover({});
    canvas.onkeydown = (event) => {
      if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      KEYS[event.key]();
    };
    canvas.addEventListener(
      "wheel",
      (event) => {
        // Until the reader turns to a cloud, the wheel scrolls the page past it.
        if (!(event.ctrlKey || document.activeElement.matches(".viewer canvas"))) return;
        event.preventDefault();
        zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 150));
      },
      { passive: false },
    );
    this.resizing.observe(this.node);
    viewers.add(this);
  }

  /** `describe` gives the lines to show for the point under the pointer. */
  show(scene, describe) {
    Object.assign(this, { scene, describe });
    this.repaint();
  }

  repaint(most = Infinity) {
    this.tip.hidden = this.ring.hidden = true;
    this.isThinned = this.scene?.points.length / 3 > most;
    this.painted = paint(this.canvas, this.scene, camera, most);
    if (this.scene) drawAxes(this.canvas, camera);
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
    const gap = (pointer) =>
      Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    const { clientHeight } = this.canvas;
    this.pointers.set(event.pointerId, event);
    this.extendTrail(event.offsetX, event.offsetY);
    if (other) zoomBy(gap(event) / gap(last));
    else if (event.shiftKey)
      moveCamera({ panX: camera.panX + x / clientHeight, panY: camera.panY + y / clientHeight });
    else if (tool === "view" && (x || y)) turnBy(x / 100, y / 100);
  }

  /** A fast stroke has few events, so the places between them are filled in. */
  extendTrail(x, y) {
    const [lastX, lastY] = this.trail.at(-1);
    const steps = Math.ceil((2 * Math.hypot(x - lastX, y - lastY)) / BRUSH);
    const context = Object.assign(this.canvas.getContext("2d"), { fillStyle: "#d0021b20" });
    for (const step of range(steps)) {
      const place = [
        lastX + ((x - lastX) * (step + 1)) / steps,
        lastY + ((y - lastY) * (step + 1)) / steps,
      ];
      this.trail.push(place);
      if (tool === "view") continue;
      context.beginPath();
      context.arc(...[...place, BRUSH].map((value) => value * OVERSAMPLING), 0, 2 * Math.PI);
      context.fill();
    }
  }

  /** Rings the point that another view has under the pointer, if this one shows it too. */
  markTwin(source, point) {
    const [own, theirs] = [this.scene?.points, source.scene?.points];
    const near = (axis) =>
      Math.abs(own[3 * point + axis] - theirs[3 * point + axis]) < source.scene.frame.across / 500;
    const place =
      point >= 0 &&
      own?.length === theirs.length &&
      range(3).every(near) &&
      this.painted.placeOf(point);
    this.ring.hidden = !place;
    if (place) Object.assign(this.ring.style, { left: `${place[0]}px`, top: `${place[1]}px` });
  }

  hover({ offsetX: x, offsetY: y }) {
    const point = this.painted.pointAt(x, y);
    viewers.forEach((viewer) => viewer.markTwin(this, point));
    this.tip.hidden = point < 0 || !this.describe;
    if (this.tip.hidden) return;
    this.tip.textContent = this.describe(point).join("\n");
    this.tip.style.left = `${clamp(x + 12, 0, this.canvas.clientWidth - this.tip.offsetWidth)}px`;
    this.tip.style.top = `${y > 60 ? y - 12 - this.tip.offsetHeight : y + 18}px`;
  }

  close() {
    this.resizing.disconnect();
    viewers.delete(this);
  }
}
