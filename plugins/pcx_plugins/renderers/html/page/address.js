// Keeps the object, the views and the camera in the address, for reload, Back and copied links.

const CAMERA_KEYS = Object.keys(HOME);

class Address {
  /** A notebook's frame has no address of its own. */
  isUsable = location.protocol !== "about:";
  /** Until the address has been read, nothing may overwrite it. */
  isRestoring = true;

  constructor(explorer) {
    this.explorer = explorer;
    addEventListener("popstate", () => this.restore());
    cameraListeners.add(() => {
      clearTimeout(this.resting);
      this.resting = setTimeout(() => this.note(), 200);
    });
  }

  /** What Back returns to. */
  place() {
    const { object, panes, question } = this.explorer;
    const place = new URLSearchParams({ object: objects.ids[object] });
    for (const { figure, index, rowIndex, layer, filter, isSequence } of panes) {
      place.append(
        "view",
        JSON.stringify([figure.key, isSequence ? 0 : index, rowIndex, layer, filter]),
      );
    }
    if (question?.target) place.set("target", question.target);
    if ($("overlay").open) place.set("open", "");
    return place;
  }

  /** A new place is a step in the history. A move of the camera or of the slider is none. */
  note() {
    if (!this.isUsable || this.isRestoring) return;
    const place = this.place();
    const isNew = `${place}` !== this.noted;
    this.noted = `${place}`;
    place.set("step", format(this.explorer.progress));
    place.set("camera", CAMERA_KEYS.map((key) => format(camera[key], 6)).join());
    if (location.hash === `#${place}`) return;
    try {
      // Browsing inside the overlay adds no steps, so that one Back closes it.
      const isInOverlay = $("overlay").open && history.state?.isOverlay;
      const state = { isOverlay: isInOverlay || (isNew && $("overlay").open) };
      history[isNew && !isInOverlay ? "pushState" : "replaceState"](state, "", `#${place}`);
    } catch {
      // Some browsers limit how often a page may do this. The next change will be noted.
    }
  }

  restore() {
    const { explorer } = this;
    const place = new URLSearchParams(location.hash.slice(1) || this.opening);
    this.opening ??= `${this.place()}`;
    this.isRestoring = true;
    try {
      const object = objects.ids.indexOf(place.get("object"));
      const numbers = (place.get("camera") ?? "").split(",").map(parseFloat);
      const isCamera = numbers.length === CAMERA_KEYS.length && numbers.every(Number.isFinite);
      if (isCamera)
        moveCamera(Object.fromEntries(CAMERA_KEYS.map((key, at) => [key, numbers[at]])));
      if (object >= 0) explorer.setObject(object);
      if (explorer.question) explorer.question.target = place.get("target") ?? "";
      explorer.progress = clamp(Number(place.get("step")) || 0, 0, 1);
      const panes = place
        .getAll("view")
        .slice(0, MOST_PANES)
        .flatMap((text) => this.paneOf(text));
      explorer.setPanes(panes.length ? panes : explorer.panes);
      if (place.has("open")) explorer.lift();
      else explorer.dock();
    } finally {
      this.isRestoring = false;
      this.noted = `${this.place()}`;
    }
  }

  /** None, if the link is damaged or comes from another report. */
  paneOf(text) {
    try {
      const [key, index, rowIndex, layer, filter] = JSON.parse(text);
      const figure = choosable.find((one) => one.key === key);
      const isKnown = figure && Number.isInteger(index) && (figure.isLive || figure.views[index]);
      if (!isKnown) return [];
      const pane = new Pane(this.explorer, figure, index, Number(rowIndex) || 0);
      return [Object.assign(pane, { layer: `${layer ?? ""}`, filter: Number(filter) || 0 })];
    } catch {
      return [];
    }
  }
}
