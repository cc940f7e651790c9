// The learner's files, which Python has on a disk that lasts only as long as its worker.

const FILE_KEY = `${SITE_KEY} file `;

const work = {
  // What Python is known to have.
  given: {},

  read() {
    const names = stored.keys().filter((key) => key.startsWith(FILE_KEY));
    return Object.fromEntries(names.map((key) => [key.slice(FILE_KEY.length), stored.get(key)]));
  },

  // Python gets what has changed here or in another tab. What changes meanwhile is newer than its reply.
  async through(ask, message) {
    if (message.open) work.given = {};
    const before = work.read();
    const files = Object.fromEntries(Object.entries(before).filter(([name, text]) => work.given[name] !== text));
    Object.assign(work.given, files);
    const reply = await ask({ ...message, files });
    for (const [name, text] of Object.entries(reply?.files ?? {})) {
      work.given[name] = text;
      if (stored.get(FILE_KEY + name) === before[name]) stored.set(FILE_KEY + name, text);
    }
    if (reply?.loaded) tellOfLoading(reply.loaded);
    return reply;
  },
};

// This is course/saved_work.py's file. The page writes it, so that it can when Python has failed.
function saveWork() {
  const saved = JSON.stringify({ format: site.format, files: work.read() }, null, 1);
  const href = URL.createObjectURL(new Blob([saved], { type: "application/json" }));
  element("a", { href, download: "gradlab-work.json" }).click();
}

function tellOfLoading(textContent) {
  Object.assign(byId("loaded"), { textContent, hidden: false }).scrollIntoView({ block: "nearest" });
}

async function loadWork({ target: chooser }) {
  const [file] = chooser.files;
  if (!file) return;
  const text = file.size > site.largest ? null : await file.text();
  chooser.value = ""; // So that the same file can be chosen again.
  if (text === null) return tellOfLoading(`${file.name} is too large. The limit for saved work is ${site.largest / 2 ** 20} MB.`);
  if (document.body.dataset.python !== "live") return tellOfLoading("Loading needs Python. Try again when it is live.");
  page.driver.send([["load_work", text, file.name]]);
}

function fillEditors() {
  if (byId("code")) byId("code").dataset.file ??= site.workbook;
  for (const editor of document.querySelectorAll("textarea[data-file]")) {
    const text = stored.get(FILE_KEY + editor.dataset.file);
    if (text === undefined || text.replace(/\r\n?/g, "\n") === editor.value) continue;
    editor.value = text;
    showOpening(editor);
  }
}

byId("save").onclick = saveWork;
byId("load")?.addEventListener("click", () => byId("chosen").click());
byId("chosen")?.addEventListener("change", loadWork);
addEventListener("input", ({ target }) => target.dataset.file && stored.set(FILE_KEY + target.dataset.file, target.value));
addEventListener("storage", fillEditors);
page.onShown.push(fillEditors);
