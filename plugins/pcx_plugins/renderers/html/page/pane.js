// One view of the explorer: the choice of a figure, of a view and of a row, and what they show.

class Pane {
  viewer = new Viewer((points, isClick) => this.stroke(points, isClick));
  figureChoice = element("select", { className: "figure-choice", ariaLabel: "Method" });
  viewChoice = element("select", { className: "view-choice", ariaLabel: "View" });
  rowChoice = element("select", { className: "row-choice", ariaLabel: "Cloud" });
  layerChoice = element("select", { className: "layer-choice", ariaLabel: "Layer" });
  filterChoice = element("input", {
    className: "filter-choice",
    type: "number",
    min: 0,
    ariaLabel: "Filter",
  });
  save = element(
    "button",
    { className: "save", title: "Save as PNG", ariaLabel: "Save as PNG" },
    "PNG",
  );
  remove = element(
    "button",
    { className: "remove", title: "Remove this view", ariaLabel: "Remove this view" },
    "✕",
  );
  status = element("div", { className: "status", role: "status" });
  caption = element("p", { className: "caption" });
  legend = element("div", { className: "legend" });
  /** The category that is picked out. */
  only = null;
  layer = "";
  filter = 0;

  constructor(explorer, figure, index, rowIndex = 0) {
    Object.assign(this, { explorer, figure, index, rowIndex });
    const choices = [
      this.figureChoice,
      this.viewChoice,
      this.rowChoice,
      this.layerChoice,
      this.filterChoice,
    ];
    this.viewer.node.append(this.status, this.save);
    this.node = element(
      "div",
      { className: "pane" },
      element("div", { className: "choices" }, ...choices, this.remove),
      this.viewer.node,
      this.caption,
      this.legend,
    );
    this.figureChoice.onchange = () => {
      this.setFigure(choosable[this.figureChoice.value]);
      explorer.setPanes(explorer.panes);
    };
    this.viewChoice.onchange = () =>
      this.change({ index: Number(this.viewChoice.value), only: null });
    this.rowChoice.onchange = () => explorer.chooseRow(this, Number(this.rowChoice.value));
    this.layerChoice.onchange = () => this.change({ layer: this.layerChoice.value, filter: 0 });
    this.filterChoice.oninput = () =>
      this.filterChoice.validity.valid && this.change({ filter: Number(this.filterChoice.value) });
    this.save.onclick = () => this.savePicture();
    this.remove.onclick = () => explorer.setPanes(explorer.panes.filter((pane) => pane !== this));
  }

  setFigure(figure) {
    Object.assign(this, { figure, index: 0, rowIndex: 0, only: null, job: null });
    this.viewer.show(null);
  }

  change(changes) {
    Object.assign(this, changes);
    this.explorer.draw();
  }

  /** Has the model compute what no saved figure holds. Returns the job, if there is one. */
  ask(question, jobs) {
    const { figure } = this;
    const isUnsaved = figure.hasObjects && (question.isEdited || question.target || !this.row);
    const twin = !figure.isLive && isUnsaved && liveFigure(figure.owner);
    if (twin) this.setFigure(twin);
    else if (!figure.isLive && question.isEdited && figure.hasObjects)
      this.setFigure(liveFigure("answer"));
    if (!this.figure.isLive) return [];
    const { owner, takesLayer } = this.figure;
    const more = {
      ...(takesLayer && { layer: this.layer }),
      ...(owner === "filter" && { filter: this.filter }),
    };
    this.job = jobs.of(question.about(owner, more));
    if (this.job.answer && !this.job.answer.views[this.index]) this.index = 0;
    return [this.job];
  }

  /** The figure whose views it shows, which for a method of the model is the latest answer. */
  get shown() {
    return this.figure.isLive ? (this.job?.answer ?? { views: [] }) : this.figure;
  }

  get isSequence() {
    return this.figure.layout === "steps";
  }

  get view() {
    return this.shown.views[this.index];
  }

  get rows() {
    if (this.figure.isLive) return this.job?.answer ? [this.job.answer.row] : [];
    return rowsOf(this.figure, this.explorer.object);
  }

  get row() {
    return this.rows[this.rowIndex] ?? this.rows[0];
  }

  /** Everything but the cloud, whose room is known only once every pane has this. */
  describe(limits) {
    const { view, row } = this;
    this.offerChoices();
    this.showStatus();
    this.viewer.canvas.ariaLabel = [this.figure.title, view?.name].filter(Boolean).join(": ");
    const focused = this.legend.contains(document.activeElement) && document.activeElement.value;
    this.legend.replaceChildren();
    this.caption.textContent = (row && this.remarks(limits)) || "\u00a0";
    const values =
      row && "values" in row.clouds[this.index] && decode(row.clouds[this.index].values);
    const isCategorical = values && !limits;
    this.keys = isCategorical
      ? keysOfView(view, values, leadingClasses(this.explorer.object, this.figure.owner))
      : null;
    this.scale = limits ? { view, values, limits } : { keys: this.keys };
    if (limits) this.legend.append(colourBar(view, values, limits));
    if (this.keys)
      this.legend.append(...keyButtons(this.keys, this.only, (only) => this.change({ only })));
    [...this.legend.children].find((key) => key.value === focused)?.focus();
  }

  offerChoices() {
    const { figure, row, rows } = this;
    offer(
      this.figureChoice,
      choosable.map((one, index) => [index, one.label]),
      choosable.indexOf(figure),
    );
    offer(
      this.viewChoice,
      this.isSequence ? [] : this.shown.views.map(({ name }, index) => [index, name]),
      this.index,
    );
    offer(
      this.rowChoice,
      rows.map(({ name }, index) => [index, name || `${index + 1}`]),
      rows.indexOf(row),
    );
    const layers = figure.takesLayer ? live.layers.map(([name]) => name) : [];
    offer(
      this.layerChoice,
      layers.length ? [["", "default layer"], ...layers.map((name) => [name, name])] : [],
      this.layer,
    );
    this.filterChoice.hidden = !(figure.isLive && figure.owner === "filter");
    if (!this.filterChoice.hidden)
      this.filterChoice.max = new Map(live.layers).get(this.layer || live.defaultLayer) - 1;
    if (Number(this.filterChoice.value || -1) !== this.filter)
      this.filterChoice.value = this.filter;
    this.figureChoice.title += `\n${figure.caption}`;
    this.figureChoice.hidden &&= !this.viewChoice.hidden;
    this.save.disabled = !row;
    this.remove.hidden = this.explorer.panes.length < 2;
  }

  remarks(limits) {
    const { figure, view, row, rows } = this;
    const { caption, thinnedFrom, points } = row.clouds[this.index];
    const apart = !figure.hasObjects && this.explorer.panes.some((pane) => pane.figure.hasObjects);
    return [
      apart && "Independent of the chosen object",
      rows.length < 2 && row.name,
      caption,
      thinnedFrom && `${count(decode(points).length / 3)} of ${count(thinnedFrom)} points`,
      view.emphasis && limits && "the ring marks the largest",
    ]
      .filter(Boolean)
      .join(" · ");
  }

  /** Says why there is no picture, and what would give one. */
  showStatus() {
    const { figure, job, explorer, status } = this;
    const state = this.row ? "done" : figure.isLive ? job.state : "missing";
    this.node.dataset.state = state;
    status.hidden = state === "done";
    const text = state === "running" ? `Computing… ${job.message}` : job?.message;
    if (state === "running" && this.statusOf === job) {
      status.firstChild.textContent = text; // A new button could lose a click in progress.
      return;
    }
    this.statusOf = state === "running" ? job : null;
    const button = (name, onclick) => element("button", { onclick }, name);
    const again = () => {
      explorer.jobs.forget(job);
      explorer.draw();
    };
    if (state === "missing") status.replaceChildren(...this.missing(button));
    else if (state === "running")
      status.replaceChildren(
        element("p", {}, text),
        button("Cancel", () => job.cancel()),
      );
    else if (state !== "done")
      status.replaceChildren(element("p", {}, text), button("Try again", again));
  }

  missing(button) {
    const { figure, explorer } = this;
    const [other, command] = [figure.rows[0].object, commandFor(figure.owner, explorer.object)];
    return [
      element(
        "p",
        {},
        `This object is not among the ${count(figure.byObject.size)} that are drawn here.`,
      ),
      ...(command ? [element("p", {}, "To draw it:"), element("code", {}, command)] : []),
      button(`Show ${objects.ids[other]} instead`, () => explorer.choose(other)),
    ];
  }

  draw(frame, limits) {
    const { view, row } = this;
    // While the same object is computed again, its last picture stays, faded.
    const isAwaited = this.job?.state === "running" && this.drawnObject === this.explorer.object;
    if (!row) return isAwaited || this.viewer.show(null);
    this.drawnObject = this.explorer.object;
    this.drawnAnswer = this.figure.isLive ? this.job.answer : null;
    const scene = sceneOf(view, row.clouds[this.index], frame, limits, this.keys, this.only);
    const region = this.explorer.question?.region;
    if (region?.length === 1 && row.clouds[this.index].isInput)
      scene.marked ??= this.drawnAnswer.rows.indexOf(region[0]);
    this.viewer.show(scene, (point) => {
      const value = scene.values?.[point];
      const place = [..."xyz"].map(
        (name, axis) => `${name} ${format(scene.points[3 * point + axis], 3)}`,
      );
      const reading =
        value === undefined
          ? []
          : [`${view.quantity || "value"}: ${view.categories[value] ?? format(value, 3)}`];
      return [...reading, place.join("  ")];
    });
  }

  /** The reader has clicked or brushed these of the drawn points. */
  stroke(points, isClick) {
    const { explorer, drawnAnswer: answer } = this;
    if (!explorer.question || !points.length) return;
    if (answer?.blocks) {
      if (!isClick) return;
      explorer.setObject(answer.blocks[points[0]]);
      return explorer.question.pickRegion([answer.rows[points[0]]]);
    }
    const cloud = (answer?.row ?? this.row)?.clouds[this.index];
    const isInput = answer
      ? cloud?.isInput
      : this.figure.hasObjects && decode(cloud.points).length === 3 * live.points;
    const own = points.map((point) => answer?.rows[point] ?? point);
    if (isInput && tool !== "view") explorer.question.stroke(own);
    else if (isInput && live.takesRegion) explorer.question.pickRegion(own);
  }

  savePicture() {
    const { figure, view, explorer } = this;
    const title = [
      ...new Set([figure.hasObjects && objects.ids[explorer.object], figure.title, view.name]),
    ].filter(Boolean);
    const lines = [title.join(" · "), this.caption.textContent.trim()].filter(Boolean);
    savePicture(this.viewer.canvas, lines, this.scale, title.join("-"));
  }
}

const quoted = (word) =>
  /^[\w./:,+=@%-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;

/** The command that gives a picture of an object which the report lacks. */
function commandFor(owner, object) {
  const [saved, flag] = [data.savedMaps[owner], `--objects=${quoted(objects.ids[object])}`];
  if (saved === "all" || saved?.includes(object)) return `pcx render RESULT_FOLDER ${flag}`;
  return data.command && `${data.command} ${flag}`;
}
