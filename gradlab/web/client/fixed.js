// The driver for a page with no Python behind it. It answers control's actions from views drawn ahead.
//
// As in control, what is open is a stack of screens. Each has `actions`, which handle them by name;
// `view()`, which gives a stored view's `number` and any changes to it; and `place()`.

async function unpacked(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) bytes[at] = letters.charCodeAt(at); // `from` is slow.
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const element = (name, properties) => Object.assign(document.createElement(name), properties);
const within = (value, least, most) => Math.max(least, Math.min(value, most));
const wordsIn = (innerHTML) => element("template", { innerHTML }).content.textContent;
const REMEMBERS_NOTHING = { read() {}, write() {} };

// `memory` has `read(name)` and `write(name, value)`, for what is to outlast the page.
function fixedDriver(data, memory = REMEMBERS_NOTHING) {
  let takes = 0;
  let take = 0;
  let notice = "";
  let timer;
  const screens = [];
  const shell = {
    data,
    memory,
    open: (screen) => screens.push(screen),
    close: () => screens.length > 1 && screens.pop(),
    say: (words) => (notice = words),
    play: (moves = true) => (take = moves ? ++takes : 0),
  };
  shell.open(data.pages ? fixedLesson(shell) : fixedStepper(shell, data.traces[0]));

  const keysOf = (number) => JSON.parse(data.lines[data.views[number].keys]);

  function act([name, ...rest]) {
    const front = screens.at(-1);
    if (name !== "key") return front.actions[name]?.(...rest);
    const meant = keysOf(front.view().number)[rest[0]];
    if (meant) act(meant);
  }

  function show() {
    const { number, change, said, wait } = screens.at(-1).view();
    const stored = data.views[number];
    const holder = element("template", {
      innerHTML: stored.html.at(isNarrow.matches ? -1 : 0).map((line) => data.lines[line]).join("\n"),
    });
    const find = (selector) => holder.content.querySelector(selector);
    find("[data-take]")?.setAttribute("data-take", take);
    change?.(find);
    const keys = keysOf(number);
    for (const button of holder.content.querySelectorAll("button[data-do]")) {
      if (actionsOf(button).some(([name, key]) => name === "key" && !keys[key])) button.remove();
    }
    if (notice) find("#controls, #reply, #terms").after(element("p", { className: "notice", textContent: notice }));
    const link = screens.map((each) => each.link?.()).filter(Boolean).join("&");
    const view = { html: holder.innerHTML, keys: Object.keys(keys), link, said: notice || said || stored.said };
    page.show(view);
    clearTimeout(timer);
    if (wait) timer = setTimeout(() => page.view === view && driver.send([["tick"]]), wait * 1000);
  }

  const driver = {
    send(actions) {
      if (actions.length) notice = "";
      actions.forEach(act);
      show();
    },

    // Goes to a link such as "page=3&step=14". With none, a lesson opens where it was left.
    follow(link) {
      const asked = new URLSearchParams(link.replace(/^#/, ""));
      const numberOf = (name) => (/^\d+$/.test(asked.get(name)) ? Number(asked.get(name)) - 1 : undefined);
      screens.length = 1;
      notice = "";
      screens[0].follow(numberOf("step"), numberOf("page"));
      show();
    },

    // The actions that bring a new `Shell` to where the reader is, so that it can take over.
    place: () => screens.flatMap((each) => each.place()),
  };
  return driver;
}
