// What the reader asks the model: the target, the region, and changes to the object.

const UNCHANGED = Object.freeze({
  removed: [],
  turn: 0,
  scale: 1,
  noise: 0,
  dropped: [],
  latent: {},
});
const SLIDER_PAUSE = 60;

class Question {
  edits = UNCHANGED;
  earlier = [];
  region = [];
  /** As --target has it: a name, A:B, or nothing for the prediction. */
  target = "";

  constructor(explorer) {
    this.explorer = explorer;
    const names = live.targets.map((name) => [name, name]);
    offer($("target"), [["", live.defaultTarget], ...names], "");
    offer($("against"), [["", "anything else"], ...names], "");
    $("target").parentNode.hidden = !names.length;
    $("against").parentNode.hidden = names.length < 2;
    $("target").onchange = $("against").onchange = () => {
      const against = $("against").value;
      this.aim(against ? `${$("target").value || "predicted"}:${against}` : $("target").value);
    };
    $("why").onclick = () => this.askWhy();
    $("undo").onclick = () => this.change(this.earlier.pop(), false);
    $("restore").onclick = () => this.change(UNCHANGED);
    $("clear-region").onclick = () => this.pickRegion([]);
    $("pick-tool").hidden = !live.takesRegion;
    for (const radio of document.getElementsByName("tool"))
      radio.onchange = () => setTool(radio.value);
    for (const name of ["turn", "scale", "noise"])
      this.slide($(name), (value) => ({ [name]: value }));
    $("fields").append(...live.fields.map((name) => this.fieldBox(name)));
    $("latent").append(...live.latent.map((ends, variable) => this.latentSlider(ends, variable)));
    $("latent").parentNode.hidden = !live.latent.length;
  }

  get isEdited() {
    return JSON.stringify(this.edits) !== JSON.stringify(UNCHANGED);
  }

  /** Only what a method depends on, so that other changes do not compute it again. */
  about(method, more = {}) {
    const { latent, ...edits } = this.edits;
    const { object } = this.explorer;
    if (method === "scan")
      return { method, object: live.firstBlocks.findLast((first) => first <= object) };
    if (method === "decoded") return { method, object, edits, latent };
    const isPlain = ["answer", "filter"].includes(method);
    return {
      method,
      object,
      edits,
      ...more,
      ...(isPlain ? {} : { target: this.target, region: this.region }),
    };
  }

  startAnew() {
    Object.assign(this, { edits: UNCHANGED, earlier: [], region: [], target: "" });
  }

  aim(target) {
    this.target = target;
    this.explorer.draw();
  }

  /** Shows why the model gave its class and not the true one. */
  askWhy() {
    this.target = this.mistake.join(":");
    this.explorer.showExplanation();
  }

  get mistake() {
    const { object } = this.explorer;
    const predicted = this.job?.answer?.predicted ?? objects.predicted?.[object];
    const truth = objects.labels?.[object];
    const isWrong = predicted !== undefined && truth !== undefined && predicted !== truth;
    return isWrong ? [predicted, truth].map(className) : null;
  }

  change(edits, canBeUndone = true) {
    if (canBeUndone) this.earlier.push(this.edits);
    this.edits = edits;
    this.explorer.draw();
  }

  /** `points` are the object's own, as numbered before any was removed. */
  stroke(points) {
    if (tool === "region") return this.pickRegion(points);
    const removed = [...new Set([...this.edits.removed, ...points])].sort((a, b) => a - b);
    this.region = this.region.filter((point) => !points.includes(point));
    this.change({ ...this.edits, removed });
  }

  pickRegion(points) {
    this.region = points;
    if (points.length) this.explorer.showExplanation();
    else this.explorer.draw();
  }

  /** One drag is one step to undo. Its questions are spaced, so that answers have time to come. */
  slide(slider, changesOf, before = () => {}) {
    let [timer, isDragging] = [0, false];
    const apply = () => {
      timer = 0;
      this.change({ ...this.edits, ...changesOf(Number(slider.dataset.wanted)) }, false);
    };
    slider.oninput = () => {
      slider.dataset.wanted = slider.value;
      if (!isDragging) {
        this.earlier.push(this.edits);
        before();
      }
      isDragging = true;
      timer ||= setTimeout(apply, SLIDER_PAUSE);
    };
    slider.onchange = () => (isDragging = false);
  }

  fieldBox(name) {
    const box = element("input", { type: "checkbox", value: name });
    box.onchange = () => {
      const others = this.edits.dropped.filter((field) => field !== name);
      this.change({ ...this.edits, dropped: box.checked ? [...others, name] : others });
    };
    return element("label", {}, box, `Without ${name}`);
  }

  latentSlider([min, max], variable) {
    const slider = element("input", { type: "range", min, max, step: "any" });
    this.slide(
      slider,
      (value) => ({ latent: { ...this.edits.latent, [variable]: value } }),
      () => this.explorer.showLive("decoded"),
    );
    return element("label", {}, `z${variable}`, slider);
  }

  /** Asks for the answer as the object now is, and as it was. Returns those jobs. */
  ask(jobs) {
    const { latent: _, ...edits } = UNCHANGED;
    this.job = jobs.of(this.about("answer"));
    this.original = jobs.of({ ...this.about("answer"), edits });
    return [this.job, this.original];
  }

  show() {
    const { edits, mistake, job } = this;
    const [target, against = ""] = live.targets.includes(this.target)
      ? [this.target]
      : this.target.split(":");
    [$("target").value, $("against").value] = [target === "predicted" ? "" : target, against];
    $("why").hidden = !mistake;
    if (mistake) $("why").textContent = `Why ${mistake[0]} and not ${mistake[1]}?`;
    for (const name of ["turn", "scale", "noise"]) {
      if (!$(name).matches(":active")) $(name).value = edits[name];
      $(name).nextElementSibling.textContent = format(edits[name], 3);
    }
    for (const box of $("fields").querySelectorAll("input"))
      box.checked = edits.dropped.includes(box.value);
    $("undo").disabled = !this.earlier.length;
    $("restore").disabled = !this.isEdited;
    $("clear-region").hidden = !this.region.length;
    $("clear-region").textContent = `✕ Region of ${counted(this.region.length, "point")}`;
    $("scores").ariaBusy = `${job.state === "running"}`;
    if (job.state === "failed")
      $("scores").replaceChildren(element("p", { className: "wrong" }, job.message));
    if (!job.answer) return;
    $("scores").replaceChildren(...this.scoreRows(job.answer, this.original.answer));
    $("latent")
      .querySelectorAll("input")
      .forEach((slider, variable) => {
        if (!slider.matches(":active"))
          slider.value = edits.latent[variable] ?? job.answer.latent[variable];
      });
  }

  /** The highest few, with the true class and those that were highest before the changes. */
  scoreRows({ scores, scoreNames, areShares, quantity }, original) {
    const before = this.isEdited ? original?.scores : null;
    const top = (values) =>
      range(values.length)
        .sort((a, b) => areShares && values[b] - values[a])
        .slice(0, 4);
    const truth = live.hasClasses ? objects.labels?.[this.explorer.object] : undefined;
    const rows = new Set([
      ...top(scores),
      ...top(before ?? []).slice(0, 1),
      ...(truth === undefined ? [] : [truth]),
    ]);
    const text = (value) => (areShares ? `${(100 * value).toFixed(1)}%` : format(value));
    return [
      element("p", { className: "quiet" }, scores.length ? quantity : ""),
      ...[...rows].map((row) =>
        element(
          "div",
          { style: `--share: ${areShares ? 100 * scores[row] : 0}%` },
          element("span", {}, scoreNames[row] + (row === truth ? " (true)" : "")),
          element("b", {}, text(scores[row])),
          element("span", { className: "quiet" }, before ? `was ${text(before[row])}` : ""),
        ),
      ),
    ];
  }
}
