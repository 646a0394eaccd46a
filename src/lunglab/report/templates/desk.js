// The review desk. Only one page of films is ever in the document, so ten thousand open quickly.
// Names and reasons are users' text: they go in as text nodes, never as markup.
(() => {
  const PAGE = 60, MOST_REASONS = 30;
  // Numbers have `digits`. A `caption` precedes the value under a picture.
  const COLUMNS = [
    { key: "file", label: "File" },
    { key: "mask", label: "Mask" },
    { key: "status", label: "Status" },
    { key: "iou", label: "IoU", digits: 3, caption: "IoU" },
    { key: "predicted_iou", label: "Grade", digits: 3, caption: "grade" },
    { key: "reason", label: "Reason" },
    { key: "dice", label: "Dice", digits: 3 },
    { key: "assd_pixels", label: "Boundary distance (pixels)", digits: 1 },
    { key: "heart_iou", label: "Heart IoU", digits: 3 },
    { key: "ctr", label: "Cardiothoracic ratio", digits: 2, caption: "CTR" },
    { key: "tb_score", label: "TB score", digits: 2, caption: "TB" },
    { key: "extent", label: "Extent", caption: "extent" },
    { key: "model", label: "Model", caption: "by" },
  ];
  const part = (name) => document.getElementById(`desk-${name}`);
  const { keys, rows, namesMasks } = JSON.parse(part("films").textContent);
  const { score } = document.getElementById("desk").dataset, reviewed = Boolean(part("save"));
  const pictures = JSON.parse(part("pictures")?.textContent ?? "[]");
  const films = rows.map((values, rank) => ({
    ...Object.fromEntries(keys.map((key, index) => [key, values[index]])),
    rank,
    picture: pictures[rank],
  }));
  const varies = (key) => films.some((film) => film[key] !== films[0][key]);
  const wanted = { mask: namesMasks, extent: varies("extent"), model: varies("model") };
  const columns = COLUMNS.filter(({ key }) => wanted[key] ?? keys.includes(key));
  const form = part("filters"), filter = form.elements;
  let listed = films, page = 0, unsaved = false;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // Decisions stay in the browser between visits, until lunglab has read them back.

  const STORE = `lunglab-decisions:${location.pathname}`;
  const stamp = (film) => `${film.version}:${film.known}`;
  const changed = () => films.filter((film) => film.decision !== film.known);

  function recall() {
    let stored = {};
    try { stored = JSON.parse(localStorage.getItem(STORE)) ?? {}; } catch { /* storage is off */ }
    for (const film of films) {
      film.known = film.decision ?? "";
      film.decision = stored[stamp(film)] ?? film.known;
    }
    unsaved = changed().length > 0;
  }

  function decide(chosen, decision) {
    for (const film of chosen) if (film.version) film.decision = decision;
    unsaved = true;
    const stored = Object.fromEntries(changed().map((film) => [stamp(film), film.decision]));
    try { localStorage.setItem(STORE, JSON.stringify(stored)); } catch { /* storage is off */ }
    showDecisions();
  }

  function save() {
    const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "./$&").replaceAll('"', '""')}"`;
    const lines = films
      .filter((film) => film.decision || film.known)
      .map((film) => [film.file, film.mask ?? "", film.decision, film.version].map(cell).join(","));
    const text = ["\ufefffile,mask,decision,version", ...lines, ""].join("\r\n");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    element("a", { href, download: "decisions.csv" }).click();
    unsaved = false;
    showDecisions();
  }

  // Which films are listed, and in which order.

  const reasons = (film) => (film.reason ? film.reason.split("; ") : []);
  const plain = (text) => text.normalize().toLowerCase();
  const collator = new Intl.Collator(undefined, { numeric: true });

  function offer(select, values) {
    const counts = new Map();
    for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
    for (const [value, count] of [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_REASONS))
      select.add(new Option(`${value} (${count})`, value));
  }

  function list() {
    const words = plain(filter.search.value).split(/\s+/), key = filter.sort.value;
    const [status, reason, decision, low, high] = ["status", "reason", "decision", "low", "high"]
      .map((name) => filter[name]?.value);
    const named = (film) => (film.name ??= plain([film.file, film.mask ?? ""].join(" ")));
    const blank = (film) => (film[key] ?? "") === "";
    const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
    listed = films
      .filter((film) =>
        words.every((word) => named(film).includes(word)) &&
        (!status || film.status === status) &&
        (!reason || reasons(film).includes(reason)) &&
        (!decision || (film.decision || "none") === decision) &&
        (!low || (film[score] ?? -1) >= Number(low)) &&
        (!high || (film[score] ?? 2) <= Number(high)))
      .sort((a, b) => blank(a) - blank(b) || filter.order.value * compare(a[key], b[key]));
    turnTo(0);
  }

  // Drawing one page.

  const shown = (film, { key, digits }) => film[key]?.toFixed?.(digits) ?? film[key] ?? "";
  const measures = (film) => columns
    .filter((column) => column.caption && shown(film, column) !== "")
    .map((column) => `${column.caption} ${shown(film, column)}`);
  const maskOf = (film) => (namesMasks && film.mask ? `mask ${film.mask}` : "");
  const outlines = [...new Set(pictures.flatMap((picture) => Object.keys(picture?.outlines ?? {})))];
  const items = () => [...part("list").querySelectorAll(".film")];

  function choices(film) {
    const button = (value, text) => element("button", { type: "button", value, tabIndex: -1 }, text);
    const buttons = film.version ? [button("accept", "Accept"), button("reject", "Reject")] : [];
    return element("div", { className: "choices" }, ...buttons);
  }

  function tile(film) {
    const thumbnail = film.picture ? lunglab.viewer.draw(film.picture, outlines) : "no picture";
    const status = element("span", { className: `status ${film.status}` }, film.status);
    return element("div", {},
      element("div", { className: "thumbnail" }, thumbnail),
      element("strong", {}, film.file),
      element("div", {}, maskOf(film)),
      element("div", {}, status, ` ${measures(film).join(" · ")}`),
      element("div", {}, film.reason ?? ""),
      ...(reviewed ? [choices(film)] : []));
  }

  function row(film) {
    const style = ({ key, digits }) => (key === "status" ? film.status : digits ? "" : "text");
    const cells = columns.map((column) => element("td", { className: style(column) }, shown(film, column)));
    if (reviewed) cells.splice(1, 0, element("td", {}, choices(film)));
    return element("tr", {}, ...cells);
  }

  function heading({ key, label }) {
    const sorted = filter.sort.value === key, rising = filter.order.value > 0;
    const onclick = () => {
      filter.order.value = sorted && rising ? -1 : 1;
      filter.sort.value = key;
      list();
    };
    const ariaSort = !sorted ? "none" : rising ? "ascending" : "descending";
    return element("th", { ariaSort }, element("button", { type: "button", onclick }, label));
  }

  function table(lines) {
    const headings = columns.map(heading);
    if (reviewed) headings.splice(1, 0, element("th", {}, "Decision"));
    return element("table", {},
      element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...lines));
  }

  function turnTo(wanted) {
    const pages = Math.max(1, Math.ceil(listed.length / PAGE)), layout = filter.layout.value;
    page = Math.min(Math.max(wanted, 0), pages - 1);
    const drawn = listed.slice(page * PAGE, (page + 1) * PAGE).map((film) => {
      const className = film.picture ? "film opens" : "film";
      return Object.assign((layout === "tiles" ? tile : row)(film), { film, className, tabIndex: 0 });
    });
    part("key").hidden = layout !== "tiles";
    part("list").className = layout;
    part("list").replaceChildren(...(layout === "tiles" ? drawn : [table(drawn)]));
    part("count").textContent = `${listed.length} of ${films.length} films`;
    part("pages").textContent = part("page").max = pages;
    part("page").value = page + 1;
    part("previous").disabled = page === 0;
    part("next").disabled = page === pages - 1;
    showDecisions();
  }

  const undecided = () => listed.filter((film) => film.version && !film.decision);

  function showDecisions() {
    if (!reviewed) return;
    for (const item of items())
      for (const button of item.querySelectorAll("button"))
        button.setAttribute("aria-pressed", button.value === item.film.decision);
    const count = (decision) => films.filter((film) => film.decision === decision).length;
    part("decided").textContent = `You accepted ${count("accept")} and rejected ${count("reject")}`;
    part("save").classList.toggle("unsaved", unsaved);
    part("accept-all").textContent = `Accept all ${undecided().length} undecided films of this list`;
    part("accept-all").disabled = !undecided().length;
  }

  // The viewer, the mouse and the keys.

  const DECISIONS = [["a", "Accept", "accept"], ["r", "Reject", "reject"], ["u", "Undo", ""]];

  function focus(index) {
    if (!listed[index]) return;
    if (Math.floor(index / PAGE) !== page) turnTo(Math.floor(index / PAGE));
    items()[index % PAGE].focus();
  }

  function caption(film) {
    const decision = { accept: "✓ You accepted it", reject: "✗ You rejected it" }[film.decision];
    return [decision, film.file, maskOf(film), film.status, ...measures(film), film.reason]
      .filter(Boolean).join(" · ");
  }

  function enlarge(first) {
    const cases = listed.filter((film) => film.picture).map((film) => (
      { film, slices: [film.picture], get caption() { return caption(film); } }));
    const actions = DECISIONS.map(([key, label, decision]) => ({ key, label, run({ film }, index) {
      decide([film], decision);
      lunglab.viewer.show(Math.min(index + (decision ? 1 : 0), cases.length - 1));
    } }));
    lunglab.viewer.open(cases, cases.findIndex(({ film }) => film === first), {
      actions: reviewed ? actions : [],
      onClose: (index) => focus(listed.indexOf(cases[index].film)),
    });
  }

  part("list").onclick = ({ target }) => {
    const item = target.closest(".film"), decision = target.closest("button")?.value;
    if (decision) {
      decide([item.film], decision === item.film.decision ? "" : decision);
      item.focus();
    } else if (item?.film.picture && getSelection().isCollapsed) enlarge(item.film);
  };

  part("list").onkeydown = (event) => {
    const { film } = event.target;
    if (!film || event.ctrlKey || event.metaKey || event.altKey) return;
    const index = listed.indexOf(film);
    const across = items().filter((item) => item.offsetTop === items()[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    const decision = reviewed && DECISIONS.find(([key]) => key === event.key.toLowerCase());
    if (step) focus(index + step);
    else if (event.key === "Enter" && film.picture) enlarge(film);
    else if (decision) {
      decide([film], decision[2]);
      if (decision[2]) focus(index + 1);
    } else return;
    event.preventDefault();
  };

  function browse(wanted) {
    turnTo(wanted);
    if (part("list").getBoundingClientRect().top < 0) form.scrollIntoView();
  }

  form.oninput = list;
  form.onsubmit = (event) => event.preventDefault();
  part("previous").onclick = () => browse(page - 1);
  part("next").onclick = () => browse(page + 1);
  part("page").onchange = () => browse(Math.round(part("page").value) - 1);
  if (reviewed) {
    part("save").onclick = save;
    part("accept-all").onclick = () =>
      confirm(`Accept ${undecided().length} masks?`) && decide(undecided(), "accept");
  }

  recall();
  for (const name of outlines) {
    const line = element("i", { style: `color: ${lunglab.viewer.colour(name, outlines)}` });
    part("key").append(element("span", { className: "ll-key" }, line, name), " ");
  }
  offer(filter.status, films.map((film) => film.status));
  offer(filter.reason, films.flatMap(reasons));
  for (const { key, label } of columns) filter.sort.add(new Option(label, key));
  if (!pictures.some(Boolean)) {
    filter.layout.value = "table";
    filter.layout.parentElement.style.display = "none";
  }
  list();
})();
