// Runs in the notebook's own page, with or without a kernel. It fits each frame, and tells it the theme.

window.gradlabHost ??= (() => {
  const frames = () => [...document.querySelectorAll("iframe.gradlab-frame")];

  function tellTheme(frame) {
    const { dataset, classList } = document.body;
    const isDark = dataset.jpThemeLight === "false" || classList.contains("vscode-dark");
    const isKnown = isDark || dataset.jpThemeLight || classList.contains("vscode-light");
    if (isKnown) frame.contentWindow?.postMessage({ theme: isDark ? "dark" : "light" }, "*");
  }

  addEventListener("message", ({ data, source }) => {
    const frame = data?.gradlabHeight && frames().find((each) => each.contentWindow === source);
    if (!frame) return;
    frame.style.height = `${Number(data.gradlabHeight)}px`;
    tellTheme(frame);
  });
  new MutationObserver(() => frames().forEach(tellTheme)).observe(document.body, { attributeFilter: ["class", "data-jp-theme-light"] });
  return true;
})();
