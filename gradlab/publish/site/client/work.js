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
    return reply;
  },
};

function fillEditors() {
  if (byId("code")) byId("code").dataset.file ??= site.workbook;
  for (const editor of document.querySelectorAll("textarea[data-file]")) {
    const text = stored.get(FILE_KEY + editor.dataset.file);
    if (text === undefined || text.replace(/\r\n?/g, "\n") === editor.value) continue;
    editor.value = text;
    showOpening(editor);
  }
}

addEventListener("input", ({ target }) => target.dataset.file && stored.set(FILE_KEY + target.dataset.file, target.value));
addEventListener("storage", fillEditors);
page.onShown.push(fillEditors);
