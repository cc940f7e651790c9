// Runs in the notebook's own page, with or without a kernel. It fits each frame, tells it the theme,
// and presses the keys that it passes on.

window.gradlabHost ??= (() => {
  const frames = () => [...document.querySelectorAll("iframe.gradlab-frame")];

  function tellTheme(frame) {
    const { dataset, classList } = document.body;
    const isDark = dataset.jpThemeLight === "false" || classList.contains("vscode-dark");
    const isKnown = isDark || dataset.jpThemeLight || classList.contains("vscode-light");
    if (isKnown) frame.contentWindow?.postMessage({ theme: isDark ? "dark" : "light" }, "*");
  }

  // Jupyter's shortcuts act on the cell that has the focus.
  function press(frame, key) {
    const cell = frame.closest(".jp-Cell");
    cell?.focus({ preventScroll: true });
    cell?.dispatchEvent(new KeyboardEvent("keydown", { ...key, bubbles: true, cancelable: true }));
    if (key.key !== "Enter") frame.focus({ preventScroll: true });
  }

  addEventListener("message", ({ data, source }) => {
    const frame = frames().find((each) => each.contentWindow === source);
    if (frame && data?.gradlabKey) press(frame, data.gradlabKey);
    if (!frame || !data?.gradlabHeight) return;
    frame.style.height = `${Number(data.gradlabHeight)}px`;
    tellTheme(frame);
  });
  new MutationObserver(() => frames().forEach(tellTheme)).observe(document.body, { attributeFilter: ["class", "data-jp-theme-light"] });
  return true;
})();
