// Galleries, tables and sliders. Events are caught on the document, so that outputs which
// JupyterLab adds later work too.
const all = (root, selector) => [...root.querySelectorAll(selector)];

function caseOf(tile) {
  const found = JSON.parse(tile.dataset.case);
  for (const slice of found.slices) slice.src ??= tile.querySelector("img").getAttribute("src");
  return found;
}

function openTile(tile) {
  const tiles = [...tile.parentNode.children];
  lunglab.viewer.open(tiles.map(caseOf), tiles.indexOf(tile));
}

// The rows' cases in the table's present order, with the clicked column's outline switched on.
function openRow(row, cell) {
  const pictureOf = ({ dataset }) => row.closest(".ll-cases").querySelector(`[data-case][data-rank="${dataset.rank}"]`);
  if (!pictureOf(row)) return;
  const rows = all(row.parentNode, "tr[data-rank]:not([hidden])");
  const header = row.closest("table").tHead.rows[0];
  const cases = rows.map((one) => caseOf(pictureOf(one)));
  const outlines = Object.keys(cases[rows.indexOf(row)].slices[0].outlines);
  const column = [header.cells[cell?.cellIndex], header.querySelector("[aria-sort]")]
    .find((heading) => outlines.includes(heading?.textContent));
  if (column) {
    rows.forEach((one, at) => (cases[at].caption += ` · ${column.textContent}: ${one.cells[column.cellIndex].textContent}`));
  }
  lunglab.viewer.open(cases, rows.indexOf(row), { shown: column && [column.textContent] });
}

function openChart({ src, alt, naturalWidth: width, naturalHeight: height }) {
  lunglab.viewer.open([{ caption: alt, slices: [{ src, width, height }] }]);
}

document.addEventListener("click", ({ target }) => {
  const [tile, row] = [target.closest(".ll-tile"), target.closest("tr[data-rank]")];
  if (tile) openTile(tile);
  else if (row) openRow(row, target.closest("td"));
  else if (target.matches(".ll-chart")) openChart(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches(".ll-tile, tr[data-rank], .sortable th")) return;
  event.preventDefault();
  event.target.click();
});

function search(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const row of all(input.parentNode, "tbody tr")) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function slide(input) {
  const slider = input.closest(".ll-slider");
  const frames = all(slider, ":scope > [data-value]");
  const frame = frames[input.value];
  for (const other of frames) other.hidden = other !== frame;
  slider.querySelector("output").textContent = frame.dataset.value;
  fitTables(frame);
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".ll-search")) search(target);
  else if (target.matches(".ll-slider > label input")) slide(target);
});

function fitTables(root = document) {
  const boxes = all(root, ".ll-scroll");
  const tooWide = () => boxes.filter((box) => box.scrollWidth > box.clientWidth + 1);
  for (const box of boxes) box.classList.remove("ll-tight", "ll-stacked");
  for (const box of tooWide()) box.classList.add("ll-tight");
  for (const box of tooWide()) {
    const headings = [...(box.querySelector("thead tr")?.cells ?? [])];
    for (const cell of all(box, "td")) cell.dataset.label = headings[cell.cellIndex]?.textContent ?? "";
    box.classList.add("ll-stacked");
  }
}

let fittedWidth = innerWidth;
addEventListener("DOMContentLoaded", () => fitTables());
addEventListener("resize", () => fittedWidth !== (fittedWidth = innerWidth) && fitTables());
document.addEventListener("toggle", ({ target }) => fitTables(target), true);
