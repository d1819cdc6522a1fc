// The list of objects, with its search, its filters and its orders.

const PAGE = 40;

function orders() {
  const byValue = (measure, sign) => (object) => {
    const value = measure.values.get(object);
    return typeof value === "number" ? sign * value : Infinity;
  };
  const title = ({ name, owner }) => (name === owner ? name : `${name} (${owner})`);
  const worst = measures
    .filter((measure) => measure.worstFirst)
    .map((measure) => {
      const places = new Map([...measure.values.keys()].map((object, place) => [object, place]));
      return {
        name: `Worst first: ${title(measure)}`,
        measure,
        key: (object) => places.get(object) ?? Infinity,
      };
    });
  return [
    { name: live ? "In order" : "Drawn first" },
    ...worst,
    ...measures
      .filter((measure) => !measure.isGroup)
      .flatMap((measure) => [
        { name: `Lowest ${title(measure)}`, measure, key: byValue(measure, 1) },
        { name: `Highest ${title(measure)}`, measure, key: byValue(measure, -1) },
      ]),
  ];
}

class Chooser {
  orders = orders();
  group = null;
  matches = [];
  listed = 0;

  constructor(explorer) {
    this.explorer = explorer;
    const labels = [...new Set(classes ?? [])].sort((a, b) => a - b);
    offer(
      $("class-filter"),
      [["", "All classes"], ...labels.map((label) => [label, className(label)])],
      "",
    );
    offer(
      $("order"),
      this.orders.map(({ name }, index) => [index, name]),
      0,
    );
    $("misclassified").parentNode.hidden = !(objects.labels && objects.predicted);
    $("drawn").parentNode.hidden = Boolean(live);
    for (const id of ["search", "class-filter", "order", "misclassified", "drawn"]) {
      $(id).oninput = () => this.chooseFirst();
    }
    $("group").onclick = () => {
      this.group = null;
      this.refresh();
    };
    // The list is one stop for the Tab key, and the arrow keys move within it.
    $("objects").onkeydown = (event) => {
      const by = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
      if (!by) return;
      event.preventDefault();
      this.move(by);
      $("objects").querySelector("[aria-current=true]")?.focus();
    };
    $("objects").onscroll = ({ target: list }) => {
      const left =
        list.scrollHeight -
        list.scrollTop -
        list.clientHeight +
        list.scrollWidth -
        list.scrollLeft -
        list.clientWidth;
      if (left < 400) this.listMore();
    };
  }

  /** Clears the filters, and narrows the list to a class or to a group: { name, objects }. */
  narrow({ label = "", group = null }) {
    Object.assign($("search"), { value: "" });
    $("misclassified").checked = $("drawn").checked = false;
    $("class-filter").value = label;
    if (group?.ordered) $("order").value = 0;
    this.group = group;
  }

  chooseFirst() {
    this.refresh();
    if (this.matches.length) this.explorer.choose(this.matches[0]);
  }

  refresh() {
    const { explorer, group } = this;
    const [words, label] = [$("search").value.toLowerCase().split(/\s+/), $("class-filter").value];
    const [wrongOnly, drawnOnly] = [$("misclassified").checked, $("drawn").checked];
    const matches = (group?.objects ?? range(objects.ids.length)).filter((object) => {
      const text =
        `${objects.ids[object]} ${classes ? className(classes[object]) : ""}`.toLowerCase();
      return (
        words.every((word) => text.includes(word)) &&
        (label === "" || classes[object] === Number(label)) &&
        (!wrongOnly || mistakesOf(object, explorer.owners).length) &&
        (!drawnOnly || explorer.draws(object))
      );
    });
    const key =
      this.orders[$("order").value].key ??
      ((object) => (group?.ordered || explorer.draws(object) ? 0 : 1));
    this.matches = matches
      .map((object) => [key(object), object])
      .sort((a, b) => a[0] - b[0] || 0)
      .map(([, object]) => object);
    const drawn = matches.filter((object) => explorer.draws(object)).length;
    $("matches").textContent = matches.length
      ? counted(matches.length, "object") + (live ? "" : `, ${count(drawn)} drawn in these views`)
      : "No object matches.";
    Object.assign($("group"), { hidden: !group, textContent: `✕ ${group?.name}` });
    $("objects").replaceChildren();
    $("objects").scrollTo(0, 0);
    this.listed = 0;
    this.listMore();
    this.mark();
  }

  listMore() {
    const more = this.matches.slice(this.listed, this.listed + PAGE);
    this.listed += more.length;
    $("objects").append(...more.map((object) => this.entry(object)));
  }

  entry(object) {
    const { measure } = this.orders[$("order").value];
    const row = cloudFigures.find((figure) => holds(figure, object))?.byObject.get(object)[0];
    const points = sketchOf(object) ?? (row && decode(row.clouds[0].points));
    const canvas = element("canvas");
    if (points) whenNear(canvas, () => paint(canvas, plainScene(points), { ...HOME, size: 1.5 }));
    const details = element("span", { className: "quiet" }, classTag(object, this.explorer.owners));
    const value = measure?.values.has(object)
      ? [element("span", { className: "quiet" }, measureText(measure, object))]
      : [];
    return element(
      "button",
      {
        value: object,
        tabIndex: -1,
        title: objects.ids[object],
        className: this.explorer.draws(object) ? "" : "undrawn",
        onclick: () => this.explorer.choose(object),
      },
      canvas,
      element("span", {}, element("b", {}, objects.ids[object]), details, ...value),
    );
  }

  /** Highlights the chosen object, and scrolls the list, but never the page, to it. */
  mark() {
    const [list, place] = [$("objects"), this.matches.indexOf(this.explorer.object)];
    if (place >= this.listed && place < this.listed + PAGE) this.listMore();
    const stop = list.children[place] ? place : 0;
    [...list.children].forEach((entry, index) =>
      Object.assign(entry, {
        ariaCurrent: `${index === place}`,
        tabIndex: index === stop ? 0 : -1,
      }),
    );
    $("previous").disabled = place < 1;
    $("next").disabled = place + 1 >= this.matches.length;
    if (!list.children[place]) return;
    const [inner, outer] = [list.children[place], list].map((node) => node.getBoundingClientRect());
    const overhang = (start, end) =>
      Math.min(0, inner[start] - outer[start]) + Math.max(0, inner[end] - outer[end]);
    list.scrollBy(overhang("left", "right"), overhang("top", "bottom"));
  }

  move(by) {
    const next = this.matches[this.matches.indexOf(this.explorer.object) + by];
    if (next !== undefined) this.explorer.choose(next);
  }
}
