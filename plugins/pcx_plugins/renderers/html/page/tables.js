// Tables that sort, grow on request, and open the objects of their rows.

const FIRST_ROWS = 10;
const collator = new Intl.Collator("en", { numeric: true });

/** A column's numbers get the same decimals, unless their sizes are too far apart for that. */
function formatter({ numeric, cells }) {
  if (!numeric) return format;
  const sizes = cells.filter(Boolean).map(Math.abs);
  const largest = extent(sizes)[1];
  if (sizes.every(Number.isInteger) || largest < 1e-4 || largest >= 1e6) return format;
  const decimals =
    clamp(2 - Math.floor(Math.log10(largest)), 0, 6) + (largest >= 1 && largest < 10);
  return (value) => {
    if (value === null) return format(value);
    return value && Math.abs(value) < 10 ** -decimals
      ? value.toExponential(0)
      : value.toFixed(decimals);
  };
}

/** A function that gives what a row stands for: its object, its members or its class. Or none. */
function objectsOfRow(table, row, order) {
  const texts = table.columns.filter((column) => !column.numeric).map(({ cells }) => cells[row]);
  if (table.members) {
    const group = {
      name: texts.slice(0, 2).join(": ") || table.title,
      objects: table.members[row],
      ordered: true,
    };
    return group.objects.length && (() => ({ group }));
  }
  if (table.objects) {
    const listed = () => [...new Set(order.map((one) => table.objects[one]))];
    return () => ({
      group: { name: table.title, objects: listed(), ordered: true },
      object: table.objects[row],
    });
  }
  const narrowing = named(table.owner, texts[0]);
  return narrowing && (() => narrowing);
}

function addTable(host, table, explorer) {
  const { columns } = table;
  const formats = columns.map(formatter);
  const [body, foot] = [element("tbody"), element("p", { className: "quiet" })];
  let order = range(columns[0].cells.length);
  let shown = order.length <= FIRST_ROWS + 4 ? order.length : FIRST_ROWS;

  const cell = (column, index, row) => {
    const text = formats[index](column.cells[row]);
    const colour = !column.numeric && objects.classColours[objects.classNames.indexOf(text)];
    const className = column.numeric ? "numeric" : text.length < 25 ? "short" : "";
    return element("td", { className }, ...(colour ? [swatch(colour)] : []), text);
  };
  const line = (row) => {
    const node = element("tr", {}, ...columns.map((column, index) => cell(column, index, row)));
    const narrowing = explorer && objectsOfRow(table, row, order);
    if (!narrowing) return node;
    const open = () => {
      const { object, ...rest } = narrowing();
      explorer.showObjects(table.owner, rest, object);
    };
    const onkeydown = (event) => {
      const next = { ArrowUp: node.previousSibling, ArrowDown: node.nextSibling }[event.key];
      if (!next && event.key !== "Enter") return;
      event.preventDefault(); // Or Enter would also press the explorer's Close button.
      if (next) next.focus();
      else open();
    };
    return Object.assign(node, { tabIndex: row === order[0] ? 0 : -1, onclick: open, onkeydown });
  };

  const fill = () => {
    body.replaceChildren(...order.slice(0, shown).map(line));
    const cut =
      table.total > order.length
        ? ` The page holds the first ${count(order.length)}; the csv renderer writes all.`
        : "";
    const onclick = () => {
      const firstNew = shown;
      shown = Math.min(order.length, shown + Math.min(4 * shown, 1000));
      fill();
      const next =
        foot.querySelector("button") ?? Object.assign(body.children[firstNew], { tabIndex: -1 });
      next.focus({ preventScroll: true });
    };
    foot.replaceChildren(
      ...(shown < order.length ? [element("button", { onclick }, "Show more"), " "] : []),
      shown < table.total ? `${count(shown)} of ${count(table.total)} rows.${cut}` : "",
    );
  };
  const headings = columns.map(({ name, numeric, cells }) => {
    const heading = element("th", { scope: "col", className: numeric ? "numeric" : "" });
    const onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      const compare = numeric ? (a, b) => a - b : collator.compare;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      order.sort(
        (a, b) => (cells[a] === null) - (cells[b] === null) || sign * compare(cells[a], cells[b]),
      );
      fill();
    };
    heading.append(element("button", { onclick, title: "Sort" }, name));
    return heading;
  });
  fill();
  const grid = element(
    "table",
    { style: `--columns: ${Math.max(3, columns.length)}` },
    element("thead", {}, element("tr", {}, ...headings)),
    body,
  );
  host.append(element("div", { className: "rows" }, grid), foot);
  const width = columns.reduce(
    (sum, { name, cells }, index) =>
      sum +
      3 +
      Math.max(
        0.7 * name.length,
        ...cells.slice(0, shown).map((value) => formats[index](value).length),
      ),
    0,
  );
  host.classList.toggle("wide", width > 70);
}
