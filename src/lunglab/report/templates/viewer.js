// The viewer. A case is {caption, slices, start, first, shown}, and a slice is `Picture.data()`.
// Users' text only ever reaches the page as text nodes and attribute values.
lunglab.viewer = (() => {
  const SVG = "http://www.w3.org/2000/svg";
  const REFERENCE = "Reference", HEAT = "Heat map";
  const switches = new Map(); // by layer: {line, fill}, kept from case to case
  let dialog, zoom, cases, options, index, depth;

  function make(tag, attributes = {}, ...children) {
    const isDrawing = ["svg", "path", "image"].includes(tag);
    const node = isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  const part = (name) => dialog.querySelector(`.ll-${name}`);
  const slice = () => cases[index].slices[depth];
  const sliceNumber = () => (cases[index].first ?? 0) + depth;
  const layersOf = (one) => [...(one.heat ? [HEAT] : []), ...Object.keys(one.outlines ?? {})];
  const layers = () => [...new Set(cases[index].slices.flatMap(layersOf))];

  function colour(name, among) {
    const [blue, ...others] = lunglab.colours;
    const place = among.filter((other) => ![REFERENCE, HEAT].includes(other)).indexOf(name);
    return name === REFERENCE ? blue : others[Math.max(place, 0) % others.length];
  }

  function draw(one, among = layersOf(one)) {
    const stretched = { preserveAspectRatio: "none" };
    const drawing = make("svg", { class: "ll-outlines", viewBox: "0 0 1000 1000", ...stretched });
    if (one.heat) {
      const place = { width: 1000, height: 1000, ...stretched };
      drawing.append(make("image", { href: one.heat, "data-layer": HEAT, ...place }));
    }
    for (const [name, d] of Object.entries(one.outlines ?? {})) {
      const stroke = colour(name, among);
      drawing.append(make("path", { d, stroke, fill: stroke, "data-layer": name }));
    }
    const { width, height, src, aspect = 1 } = one;
    const image = make("img", { loading: "lazy", width, height, alt: one.label ?? "", src });
    return make("span", { class: "ll-picture", style: `--ratio: ${width / height / aspect}` }, image, drawing);
  }

  function build() {
    dialog = make("dialog", { class: "ll-viewer", "aria-label": "Viewer" });
    dialog.innerHTML = `
      <div class="ll-bar">
        <span class="ll-title" aria-live="polite"></span>
        <button data-key="ArrowLeft" class="ll-previous" aria-label="Previous">←</button>
        <span class="ll-count"></span>
        <button data-key="ArrowRight" class="ll-next" aria-label="Next">→</button>
        <button data-key="-" aria-label="Zoom out">−</button>
        <button data-key="+" aria-label="Zoom in">+</button>
        <button data-key="Escape">Close</button>
      </div>
      <div class="ll-stage" tabindex="-1" autofocus><div class="ll-moving"></div></div>
      <div class="ll-bar">
        <label class="ll-depth"><span class="ll-label"></span><input type="range" min="0"></label>
        <span class="ll-actions"></span><span class="ll-layers"></span>
        <span class="ll-where"><span class="ll-cursor"></span> <code class="ll-point"></code></span>
        <span class="ll-help">← → case · ↑ ↓ slice · + − 0 zoom · O outlines · F fills ·
          1 to 9 one outline · a click notes a point · Esc closes</span>
      </div>`;
    document.body.append(dialog);
    dialog.showModal(); // Panzoom measures its element
    zoom = Panzoom(part("moving"), { minScale: 1, maxScale: 24, cursor: "crosshair" });
    listen();
  }

  function listen() {
    const [stage, moving] = [part("stage"), part("moving")];
    // On the window and first in line, or JupyterLab would take the keys.
    addEventListener("keydown", (event) => {
      if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
      if (press(event.key)) event.preventDefault(), event.stopImmediatePropagation();
    }, true);
    dialog.addEventListener("click", ({ target }) => target.dataset.key && press(target.dataset.key));
    dialog.addEventListener("close", () => options.onClose?.(index));
    part("depth").addEventListener("input", ({ target }) => showSlice(+target.value));
    moving.addEventListener("panzoomchange", ({ detail }) => moving.style.setProperty("--zoom", detail.scale));
    stage.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (cases[index].slices.length > 1 && !event.ctrlKey) showSlice(depth + Math.sign(event.deltaY));
      else zoom.zoomWithWheel(event);
    });
    stage.addEventListener("pointermove", (event) => (part("cursor").textContent = pointAt(event)));
    stage.addEventListener("click", (event) => (part("point").textContent = pointAt(event)));
  }

  function press(key) {
    const action = options.actions?.find((one) => one.key.toLowerCase() === key.toLowerCase());
    const run = action ? () => action.run(cases[index], index) : {
      ArrowLeft: () => show(index - 1), ArrowRight: () => show(index + 1),
      ArrowUp: () => showSlice(depth + 1), ArrowDown: () => showSlice(depth - 1),
      "+": zoom.zoomIn, "=": zoom.zoomIn, "-": zoom.zoomOut, 0: zoom.reset,
      o: () => toggle("line", layers()), f: () => toggle("fill", layers()), Escape: close,
    }[key.length > 1 ? key : key.toLowerCase()];
    const layer = layers()[key - 1];
    if (run) run();
    else if (layer) toggle("line", [layer]);
    return run || layer;
  }

  function toggle(kind, names) {
    const on = !names.some((name) => switches.get(name)[kind]);
    for (const name of names) switches.get(name)[kind] = on && (kind === "line" || switches.get(name).line);
    showSwitches();
    paint();
  }

  // The source's own pixel under the pointer, counted from 0: "x,y" or "x,y,slice".
  function pointAt({ clientX, clientY }) {
    const box = part("picture").getBoundingClientRect();
    const { outlines, place, width, height } = slice();
    const [across, down] = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    if (!outlines || Math.min(across, down) < 0 || Math.max(across, down) >= 1) return "";
    const [x, y] = [Math.floor(across * width), Math.floor(down * height)];
    if (place) return place[0].map((corner, axis) => corner + x * place[1][axis] + y * place[2][axis]).join(",");
    return [x, y, ...(cases[index].first === undefined ? [] : [sliceNumber()])].join(",");
  }

  function showSwitches() {
    const names = layers();
    const box = (name, kind, text) => {
      const input = make("input", { type: "checkbox", "aria-label": kind === "fill" ? `Fill ${name}` : name });
      input.checked = switches.get(name)[kind];
      input.onchange = () => ((switches.get(name)[kind] = input.checked), paint());
      return make("label", {}, input, text);
    };
    part("layers").replaceChildren(...names.map((name) => make(
      "span", { style: `border-color: ${colour(name, names)}` },
      box(name, "line", name), name === HEAT ? "" : box(name, "fill", "fill"),
    )));
  }

  function paint() {
    for (const shape of part("moving").querySelectorAll("[data-layer]")) {
      const { line, fill } = switches.get(shape.dataset.layer);
      shape.style.display = line || fill ? "" : "none";
      Object.assign(shape.style, { strokeOpacity: +line, fillOpacity: 0.3 * fill });
    }
  }

  function showSlice(number) {
    const { slices } = cases[index];
    depth = Math.max(0, Math.min(number, slices.length - 1));
    const picture = draw(slice(), layers());
    picture.firstChild.loading = "eager";
    part("moving").replaceChildren(picture);
    part("label").textContent = slice().label || `Slice ${sliceNumber()}`;
    part("depth").hidden = slices.length < 2;
    Object.assign(part("depth").lastChild, { max: slices.length - 1, value: depth });
    paint();
  }

  function show(number) {
    if (!cases[number]) return;
    index = number;
    const shown = options.shown ?? cases[index].shown;
    for (const name of layers()) {
      const line = !shown || name === REFERENCE || shown.includes(name);
      if (!switches.has(name)) switches.set(name, { line, fill: false });
    }
    part("title").textContent = cases[index].caption ?? "";
    part("count").textContent = `${index + 1} of ${cases.length}`;
    part("previous").disabled = index === 0;
    part("next").disabled = index === cases.length - 1;
    part("point").textContent = part("cursor").textContent = "";
    zoom.reset({ animate: false });
    showSwitches();
    showSlice(cases[index].start ?? 0);
    options.onShow?.(cases[index], index);
  }

  // Options: `shown` (the outlines that start switched on), `onShow(case, index)`,
  // `onClose(index)`, and `actions`, a list of {key, label, run(case, index)}.
  function open(list, number = 0, given = {}) {
    [cases, options] = [list, given];
    switches.clear();
    if (!dialog) build();
    if (!dialog.open) dialog.showModal();
    part("actions").replaceChildren(...(options.actions ?? []).map(
      ({ key, label }) => make("button", { "data-key": key }, `${label} (${key.toUpperCase()})`),
    ));
    show(number);
  }

  const close = () => dialog.close();
  return { open, show, close, draw, colour };
})();
