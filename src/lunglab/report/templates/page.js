// The contents bar, the switch for code, links that keep their place across trials, and formulas.
document.documentElement.classList.add("scripted");

document.addEventListener("click", ({ target }) => {
  const menu = document.querySelector("header .menu");
  const closed = menu.getAttribute("aria-expanded") === "false";
  menu.setAttribute("aria-expanded", target === menu && closed);

  const trial = target.closest(".trials a");
  if (trial) {
    const passed = (heading) => heading.getBoundingClientRect().top < innerHeight / 3;
    trial.hash = (scrollY && [...document.querySelectorAll("h2[id]")].findLast(passed)?.id) || "";
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.id !== "show-code") return;
  for (const code of document.querySelectorAll("details.code")) code.open = target.checked;
});

// A formula cannot wrap, so on a narrow screen it is set smaller.
function fitFormulas() {
  for (const formula of document.querySelectorAll('math[display="block"]')) {
    formula.style.fontSize = "";
    const room = formula.clientWidth / formula.scrollWidth;
    if (room < 1) formula.style.fontSize = `${1.05 * room}em`;
  }
}
for (const event of ["load", "resize"]) addEventListener(event, fitFormulas);
