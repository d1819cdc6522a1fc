// The explorer: one object in several panes, with a slider for sequences.

const MOST_PANES = 9;

class Explorer {
  object = 0;
  panes = [];
  /** How far the sequences have run, from 0 to 1. */
  progress = 0;
  chooser = new Chooser(this);
  question = live && new Question(this);
  jobs = new Jobs((job) => this.heard(job));
  address = new Address(this);

  constructor() {
    $("previous").onclick = () => this.chooser.move(-1);
    $("next").onclick = () => this.chooser.move(1);
    $("add-view").onclick = () => this.setPanes([...this.panes, this.nextPane()]);
    $("lift").onclick = () => ($("overlay").open ? this.dock() : this.lift());
    $("overlay").onclose = () => $("overlay").open || this.dock();
    $("overlay").addEventListener("click", ({ target }) => target === $("overlay") && this.dock());
    $("zoom-in").onclick = () => zoomBy(1.25);
    $("zoom-out").onclick = () => zoomBy(0.8);
    $("reset").onclick = () => moveCamera({ ...HOME, size: camera.size });
    $("point-size").oninput = ({ target }) => moveCamera({ size: Number(target.value) });
    $("share").onchange = () => this.draw();
    $("step").oninput = ({ target }) => this.step(Number(target.value));
    $("play").onclick = () => this.play(!this.playing);

    if (live) this.openWithModel();
    else this.openWithFigures();
    this.address.restore();
  }

  openWithModel() {
    const first = [liveFigure("scan"), liveFigure("answer")].filter(Boolean);
    this.setPanes(first.map((figure) => new Pane(this, figure, 0)));
    this.showExplanation();
  }

  openWithFigures() {
    const withObjects = cloudFigures.filter((figure) => figure.hasObjects);
    const coloured = withObjects.filter((figure) =>
      figure.rows[0].clouds.some((cloud) => "values" in cloud),
    );
    const first =
      coloured.find((figure) => figure.layout === "together") ?? coloured[0] ?? cloudFigures[0];
    this.showFigure(first, first.rows[0]);
    const another = coloured.find((figure) => figure !== first && holds(figure, this.object));
    if (this.panes.length < 2 && another)
      this.setPanes([...this.panes, new Pane(this, another, 0)]);
  }

  draws(object) {
    return this.panes.some((pane) => holds(pane.figure, object));
  }

  /** The interpreters whose figures are in view. */
  get owners() {
    return this.panes.map((pane) => pane.figure.owner);
  }

  /** What was picked or changed on one object does not carry over to the next. */
  setObject(object) {
    if (object === this.object) return;
    this.object = object;
    for (const pane of this.panes) pane.only = null;
    this.question?.startAnew();
  }

  choose(object) {
    this.setObject(object);
    this.draw();
  }

  /** Makes sure that a view shows this method of the model. */
  showLive(owner) {
    const isShown = this.panes.some(({ figure }) => figure.isLive && figure.owner === owner);
    const added = isShown || !liveFigure(owner) ? [] : [new Pane(this, liveFigure(owner), 0)];
    if (added.length) this.setPanes([...this.panes.slice(0, MOST_PANES - 1), ...added]);
    else this.draw();
  }

  /** Makes sure that a view shows a method which follows the target. */
  showExplanation() {
    const shown = this.panes.find(({ figure }) => liveFigure(figure.owner)?.takesTarget);
    this.showLive(shown?.figure.isLive ? shown.figure.owner : live.firstMethod);
  }

  heard(job) {
    if (job.state !== "running") return this.draw();
    for (const pane of this.panes) if (pane.job === job) pane.showStatus();
  }

  /** A figure's other views follow, so that they stay comparable. One view may show two rows. */
  chooseRow(chosen, rowIndex) {
    const follows = (pane) =>
      pane === chosen || (pane.figure === chosen.figure && pane.index !== chosen.index);
    for (const pane of this.panes.filter(follows)) pane.rowIndex = rowIndex;
    this.draw();
  }

  showFigure(figure, row, index = 0) {
    this.setObject(row.object ?? this.object);
    const shown = { together: MOST_PANES, choice: 2, steps: 1 }[figure.layout];
    const start =
      figure.layout === "together" && index < MOST_PANES
        ? 0
        : clamp(index, 0, Math.max(0, figure.views.length - shown));
    const rowIndex = rowsOf(figure, this.object).indexOf(row);
    this.progress = figure.layout === "steps" ? index / (figure.views.length - 1 || 1) : 0;
    this.setPanes(
      range(figure.views.length)
        .slice(start, start + shown)
        .map((view) => new Pane(this, figure, view, rowIndex)),
    );
  }

  /** Opens a class or a group from a chart or a table, in a figure of that owner if one can. */
  showObjects(owner, narrowing, object) {
    this.chooser.narrow(narrowing);
    const wanted =
      object !== undefined
        ? [object]
        : (narrowing.group?.objects ??
          range(objects.ids.length).filter((one) => classes[one] === narrowing.label));
    const current = this.panes.map((pane) => pane.figure);
    const own = (figure) => figure.owner === owner;
    const candidates = [
      ...current.filter(own),
      ...cloudFigures.filter(own),
      ...current,
      ...cloudFigures,
    ];
    const figure =
      candidates.find((one) => wanted.some((position) => holds(one, position))) ??
      [...current, ...cloudFigures].find((one) => one.hasObjects);
    this.lift();
    if (figure && !current.includes(figure)) this.showFigure(figure, figure.rows[0]);
    this.chooser.refresh();
    this.choose(object ?? this.chooser.matches[0]);
  }

  /** A sequence's next row, or else the first view after the last pane's that none shows yet. */
  nextPane() {
    const previous = this.panes.at(-1);
    if (live) {
      const unseen = liveFigures.find((figure) => !this.owners.includes(figure.owner));
      return new Pane(this, unseen ?? liveFigures[0], 0);
    }
    if (previous.isSequence && previous.rowIndex + 1 < previous.rows.length) {
      return new Pane(this, previous.figure, previous.index, previous.rowIndex + 1);
    }
    const views = cloudFigures.flatMap((figure) =>
      range(figure.layout === "steps" ? 1 : figure.views.length).map((index) => [figure, index]),
    );
    const shows = (pane, [figure, index]) =>
      pane.figure === figure && (pane.isSequence || pane.index === index);
    const last = views.findIndex((view) => shows(previous, view));
    const rotated = [...views.slice(last + 1), ...views.slice(0, last + 1)];
    const unseen = rotated.filter((view) => !this.panes.some((pane) => shows(pane, view)));
    const [figure, index] =
      unseen.find(([one]) => one === previous.figure || holds(one, this.object)) ??
      unseen[0] ??
      rotated[0];
    return new Pane(
      this,
      figure,
      index,
      this.panes.find((pane) => pane.figure === figure)?.rowIndex,
    );
  }

  setPanes(panes) {
    for (const pane of this.panes) if (!panes.includes(pane)) pane.viewer.close();
    if (panes !== this.panes) $("panes").replaceChildren(...panes.map((pane) => pane.node));
    this.panes = panes;
    $("panes").style.setProperty("--across", [1, 1, 2, 3, 2, 3, 3, 4, 4, 5][panes.length]);
    $("add-view").disabled = panes.length >= MOST_PANES;
    this.chooser.refresh();
    this.draw();
  }

  draw() {
    if (this.question) {
      const asked = this.question.ask(this.jobs);
      this.jobs.keepOnly([
        ...asked,
        ...this.panes.flatMap((pane) => pane.ask(this.question, this.jobs)),
      ]);
      this.question.show();
    }
    const sequences = this.panes.filter((pane) => pane.isSequence && pane.row);
    for (const pane of sequences)
      pane.index = Math.round(this.progress * (pane.figure.views.length - 1));
    const last = Math.max(0, ...sequences.map((pane) => pane.figure.views.length - 1));
    Object.assign($("step"), { max: last, value: Math.round(this.progress * last) });
    $("step-name").textContent = [...new Set(sequences.map((pane) => pane.view.name))].join(" | ");
    $("steps").hidden = !sequences.length;
    if (!sequences.length) this.play(false);
    this.describeObject();
    this.chooser.mark();

    const limits = this.limits();
    const isOfObject = (pane) => pane.figure.hasObjects && pane.row && !pane.shown.blocks;
    // With the unchanged object in it, the frame lets a change of scale be seen.
    const rows = [
      ...this.panes.filter(isOfObject).map((pane) => pane.row),
      this.question?.original.answer?.row,
    ];
    const frame = frameOfRows(rows.filter(Boolean));
    this.panes.forEach((pane, index) => pane.describe(limits[index]));
    this.panes.forEach((pane, index) =>
      pane.draw(isOfObject(pane) || !pane.row ? frame : frameOfRows([pane.row]), limits[index]),
    );
    this.address.note();
  }

  /** Each pane's colour scale. Panes of one quantity get the same, whichever figure they are of. */
  limits() {
    const shared = $("share").checked;
    const own = this.panes.map(
      (pane) => pane.row && limitsOf(pane.shown, pane.row, pane.index, shared),
    );
    return this.panes.map(({ view }, index) => {
      if (!(own[index] && shared && view.quantity)) return own[index];
      const alike = (other) => other.quantity === view.quantity && other.scale === view.scale;
      return widest(own.filter((ends, other) => ends && alike(this.panes[other].view)));
    });
  }

  describeObject() {
    const { object, panes } = this;
    const shown = [...new Set(panes.map((pane) => pane.figure))];
    const aboutObject = shown.some((figure) => figure.hasObjects);
    $("object-name").textContent = aboutObject ? objects.ids[object] : shown[0].title;
    const facts = measures.filter(
      (measure) =>
        measure.values.has(object) &&
        (measure.worstFirst ||
          measure.isGroup ||
          shown.some((figure) => figure.owner === measure.owner)),
    );
    $("facts").replaceChildren(
      ...(aboutObject
        ? [
            ...(classes ? [classTag(object, this.owners)] : []),
            ...facts
              .slice(0, 5)
              .map((measure) => element("span", {}, measureText(measure, object))),
          ]
        : []),
    );
    $("chooser").inert = !aboutObject;
    $("previous").hidden = $("next").hidden = !aboutObject;
    $("holding").textContent =
      shown.length === 1 ? `${shown[0].caption} ${shown[0].isLive ? "" : holding(shown[0])}` : "";
  }

  step(step) {
    this.progress = step / ($("step").max || 1) || 0;
    this.draw();
  }

  play(on) {
    clearInterval(this.playing);
    const advance = () => this.step((Number($("step").value) + 1) % (Number($("step").max) + 1));
    this.playing = on ? setInterval(advance, 350) : 0;
    $("play").textContent = on ? "Pause" : "Play";
  }

  /** Over the page, so that the reader keeps their place in it. */
  lift() {
    if ($("overlay").open) return;
    $("dock").style.height = `${$("dock").offsetHeight}px`;
    $("overlay").append($("explorer"));
    $("overlay").showModal();
    $("lift").textContent = "Close";
    $("lift").focus({ preventScroll: true });
    this.address.note();
  }

  dock() {
    if ($("dock").contains($("explorer"))) return;
    this.play(false);
    $("dock").append($("explorer"));
    $("overlay").close();
    $("dock").style.height = "";
    $("lift").textContent = "Enlarge";
    this.address.note();
  }
}

/** Says what a figure holds, where that is not everything. */
function holding(figure) {
  const [held, all] = [figure.byObject.size, objects.ids.length];
  const sample =
    figure.hasObjects && held < all ? `Drawn for ${count(held)} of the ${count(all)} objects.` : "";
  if (figure.rows.length === figure.total) return sample;
  return (
    `${sample} To stay small, the page holds ${count(figure.rows.length)} of this figure's ${count(figure.total)} rows: ` +
    "for more, give pcx render a larger --set html.megabytes."
  );
}
