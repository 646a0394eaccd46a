// The contents bar, the switch for code, and links that keep their place across trials.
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
