// The whole title of a folded box is its button, and the theme's handler fails on a click on
// anything inside the title. So a link keeps its click, and other text passes it to the title.
document.addEventListener(
  "click",
  (click) => {
    const title = click.target.closest(".toggle > .admonition-title");
    if (!title || title === click.target || click.target.closest(".toggle-button")) return;
    click.stopPropagation();
    if (!click.target.closest("a")) title.click();
  },
  { capture: true },
);
