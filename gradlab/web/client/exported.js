// Starts an exported page, which keeps its place in its address and its reader's work in the browser.

// Other files share this storage. Answers belong to this very export, and code to its lesson.
function storedMemory(data, packed) {
  let digest = 0;
  for (let at = 0; at < packed.length; at++) digest = (Math.imul(digest, 31) + packed.charCodeAt(at)) | 0;
  const keyOf = (name) => `gradlab export ${data.file} ${name === "code" ? document.title : digest} ${name}`;
  let hasWarned = false;
  return {
    read(name) {
      try {
        return JSON.parse(localStorage.getItem(keyOf(name))) ?? undefined;
      } catch {
        return undefined; // Writing will fail too, and say so.
      }
    },
    write(name, value) {
      try {
        localStorage.setItem(keyOf(name), JSON.stringify(value));
      } catch {
        const textContent = "This browser does not let the page save, so a reload loses your answers and code.";
        if (!hasWarned) byId("view").before(element("p", { className: "notice", role: "status", textContent }));
        hasWarned = true;
      }
    },
  };
}

(async function start() {
  const packed = byId("data").textContent;
  const data = await unpacked(packed);
  page.driver = fixedDriver(data, storedMemory(data, packed));
  page.driver.follow(location.hash);
  addEventListener("hashchange", () => page.driver.follow(location.hash));
  // A frame that was given its HTML has no address of its own to change.
  if (location.protocol !== "about:") page.onShown.push(({ link }) => history.replaceState(null, "", `#${link}`));
  document.body.dataset.ready = "";
})();
