// The whole title of a folded box is its button, and the theme's handler fails on a click on
// anything inside the title. So text passes its click to the title. A link keeps its own, which
// leads to the exercise just above, and opens the solution as well.
document.addEventListener(
  "click",
  (click) => {
    const title = click.target.closest(".toggle > .admonition-title");
    if (!title || title === click.target || click.target.closest(".toggle-button")) return;
    click.stopPropagation();
    const isFolded = title.parentElement.classList.contains("toggle-hidden");
    if (isFolded || !click.target.closest("a")) title.click();
  },
  { capture: true },
);

// Printed sentences can wrap on a phone. Output with columns or indents has to scroll.
document.addEventListener("DOMContentLoaded", () => {
  for (const output of document.querySelectorAll(".cell_output pre")) {
    if (!/^ | {2}/m.test(output.textContent)) output.style.whiteSpace = "pre-wrap";
  }
});
