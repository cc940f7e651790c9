// The page: which view is on show, and the keys, touches and clock that change it.

const SECONDS_TO_MOVE = 1.2;
const SECONDS_TO_READ = 1.8;
const byId = (id) => document.getElementById(id);
const isPhone = matchMedia("(max-width: 640px)");
const isStill = matchMedia("(prefers-reduced-motion: reduce)");

let data, page, view, pageNumber, showsGraph, frameRequest, playTimer, hintsGiven;
let isPlaying = false;
const answered = new Set();
const isAsking = () => Boolean(page.question) && !answered.has(page);
const position = () => page.steps.findIndex((number) => data.views[number].step === view.step);

function drawAt(time) {
  const layout = Number(isPhone.matches);
  byId("stage").replaceChildren(drawPicture((showsGraph ? view.graph : view.stage)[layout], data.parts, time));
  byId("symbols").textContent = showsGraph ? "" : view.symbols;
  byId("working").textContent = time >= 1 && !showsGraph ? view.working : "";
  if (time >= 1) {
    byId("graph").replaceChildren(showsGraph ? "" : drawPicture(view.graph[layout], data.parts, 1, 1.1));
    byId("gradients").innerHTML = view.gradients.join("\n");
  }
}

function show(number, { moves = false, asGraph = page.graph } = {}) {
  cancelAnimationFrame(frameRequest);
  clearTimeout(playTimer);
  [view, showsGraph] = [data.views[number], asGraph];
  const at = position();
  isPlaying &&= at < page.steps.length - 1;
  byId("stepper").dataset.phase = view.phase;
  byId("title").textContent = view.title;
  byId("sentence").textContent = view.sentence;
  byId("formulas").innerHTML = showsGraph ? "" : view.formulas.join("<br>");
  byId("source").innerHTML = view.source;
  byId("controls").hidden = isAsking();
  Object.assign(byId("scrub"), { max: page.steps.length - 1, value: at });
  byId("play").textContent = isPlaying ? "Pause" : "Play";
  byId("link").textContent = `${view.step + 1} / ${data.total ?? page.steps.length}`;
  byId("link").href = (data.isLesson ? `#page=${pageNumber + 1}&` : "#") + `step=${view.step + 1}`;

  const started = performance.now();
  const hasMotion = moves && !showsGraph && !isStill.matches && view.stage[0].moves;
  (function tick() {
    const time = hasMotion ? Math.min((performance.now() - started) / 1000 / SECONDS_TO_MOVE, 1) : 1;
    drawAt(time);
    if (time < 1) frameRequest = requestAnimationFrame(tick);
    else if (isPlaying) playTimer = setTimeout(() => goTo(at + 1, true, true), SECONDS_TO_READ * 1000);
  })();
}

// A notebook's frame has no address of its own to change.
const remember = (hash) => location.protocol !== "about:" && history.replaceState(null, "", hash);

function goTo(at, moves, plays = false) {
  if (isAsking() || !page.steps.length) return;
  isPlaying = plays;
  const asGraph = page.graph && !data.isLesson;
  show(page.steps[Math.max(0, Math.min(at, page.steps.length - 1))], { moves, asGraph });
  remember(byId("link").getAttribute("href"));
}

const stepBy = (by) => goTo(position() + by, by > 0);
const togglePlay = () =>
  isPlaying ? goTo(position(), false) : goTo((position() + 1) % page.steps.length, true, true);

function turnTo(number) {
  pageNumber = Math.max(0, Math.min(number, data.pages.length - 1));
  page = data.pages[pageNumber];
  isPlaying = false;
  clearTimeout(playTimer);
  byId("stepper").hidden = page.view === null;
  document.body.className = !data.isLesson ? "of-trace" : page.view === null ? "" : "has-both";
  if (page.view !== null) show(page.view, { moves: true });
  if (!data.isLesson) return;
  byId("heading").innerHTML = page.heading;
  byId("prose").innerHTML = page.html;
  byId("page-count").textContent = `${pageNumber + 1} / ${data.pages.length}`;
  byId("page-back").disabled = pageNumber === 0;
  byId("page-on").disabled = pageNumber === data.pages.length - 1;
  byId("question").hidden = !page.question;
  if (page.question) ask(page.question);
  remember(`#page=${pageNumber + 1}`);
  scrollTo(0, 0);
}

function ask(question) {
  const isChoice = question.kind === "choice";
  hintsGiven = 0;
  byId("prompt").innerHTML = question.prompt;
  Object.assign(byId("answer"), { value: "", hidden: isChoice });
  Object.assign(byId("check"), { hidden: isChoice, textContent: question.kind === "formula" ? "Compare" : "Check" });
  byId("choices").replaceChildren(
    ...(isChoice ? question.options : []).map(([html], at) => {
      const button = Object.assign(document.createElement("button"), { type: "button" });
      button.innerHTML = `${at + 1}. ${html}`;
      button.onclick = () => answer([at], `choice ${at + 1}`);
      return button;
    }),
  );
  reply("", question.kind === "formula" ? "This page cannot judge a formula: it will show one to compare with yours." : "");
  if (answered.has(page)) reveal(`It is ${question.written}.`);
}

function reply(lead, html, role = "") {
  const strong = Object.assign(document.createElement("strong"), { className: role, textContent: lead });
  byId("reply").innerHTML = ` ${html}`;
  byId("reply").prepend(strong);
}

function reveal(lead, role = "gradient") {
  answered.add(page);
  reply(lead, page.question.explain, role);
  if (page.question.reveal !== null) show(page.question.reveal, { moves: true, asGraph: false });
}

function answer(given, reading) {
  const { isRight, feedback } = judge(page.question, given);
  if (isRight) {
    const { kind, right, written } = page.question;
    const isRounded = kind === "numbers" && reading !== echo(page.question, right?.map(Number));
    return reveal(`✓ ${isRounded ? "Right to within rounding: it is" : "Right:"} ${written}.`);
  }
  correct(reading, feedback);
}

function nextHint() {
  const { hints } = page.question;
  const at = hintsGiven++ % hints.length;
  return [hints.length > 1 ? `Hint ${at + 1} of ${hints.length}:` : "Hint:", hints[at] ?? "This question has none."];
}

function correct(reading, feedback) {
  const [name, hint] = hintsGiven < page.question.hints.length ? nextHint() : [];
  const onward = hint ? `<strong>${name}</strong> ${hint}` : "Try again.";
  reply(`Not quite. You said ${reading}${feedback ? ":" : "."}`, `${feedback} ${onward}`, "alarm");
}

function echo({ kind, options }, given) {
  if (kind === "ops") return given.map((at) => options[at][0]).join(", ") || "none";
  if (kind === "shape") return `(${given.join(", ")}${given.length === 1 ? "," : ""})`;
  const cells = given?.map((cell) => Number(Math.abs(cell) < 1e4 ? cell.toPrecision(4) : cell.toFixed(0))).join(", ") ?? "none";
  return given?.length > 1 ? `[${cells}]` : cells;
}

// Judging a formula takes the engine. Here only one that the lesson states, sign for sign, is known.
function compare(typed) {
  const bare = (text) => text.replace(/^[^=]*=(?!=)/, (start) => (/[(<>!]/.test(start) ? start : "")).replace(/\s/g, "");
  const { stated, wrongs, written } = page.question;
  const at = stated.map(bare).indexOf(bare(typed));
  if (at > 0) correct(typed, wrongs[at - 1][1]);
  else if (at === 0) reveal(`✓ Right: ${written}.`);
  else if (typed) reveal(`Check it yourself. You said ${typed}, and any formula equal to ${written} is right.`, "");
}

function submit(event) {
  event.preventDefault();
  if (page.question.kind === "formula") return compare(byId("answer").value.trim());
  try {
    const given = read(page.question, byId("answer").value);
    answer(given, echo(page.question, given));
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    reply(error.message, "");
  }
}

function followLink() {
  const asked = new URLSearchParams(location.hash.slice(1));
  turnTo((parseInt(asked.get("page")) || 1) - 1);
  const at = page.steps.findIndex((number) => data.views[number].step + 1 === Number(asked.get("step")));
  if (at >= 0) goTo(at, true);
}

function onKey(event) {
  if (event.target.id === "answer" || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === " " && event.target.matches("button, summary")) return;
  const onward = (by) => () => (data.isLesson && event.target.id !== "scrub" ? turnTo(pageNumber + by) : stepBy(by));
  const action = {
    ArrowRight: onward(1), PageDown: onward(1), l: onward(1),
    ArrowLeft: onward(-1), PageUp: onward(-1), h: onward(-1),
    Home: () => goTo(0), f: () => goTo(0), End: () => goTo(Infinity),
    G: () => goTo(Infinity),
    b: () => goTo(page.steps.findIndex((number) => data.views[number].phase === "backward"), true),
    r: () => page.view !== null && goTo(position(), true),
    " ": () => page.view !== null && togglePlay(),
    c: swapColours,
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

function swapColours() {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
}

function listen() {
  const clicks = {
    back: () => stepBy(-1), on: () => stepBy(1), play: togglePlay, theme: swapColours,
    "page-back": () => turnTo(pageNumber - 1), "page-on": () => turnTo(pageNumber + 1),
    hint: () => reply(...nextHint()), "show-me": () => reveal(`It is ${page.question.written}.`),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  byId("link").onclick = (event) => location.protocol === "about:" && event.preventDefault();
  byId("scrub").oninput = (event) => goTo(Number(event.target.value));
  byId("question").onsubmit = submit;
  let touchedAt;
  byId("scene").onpointerdown = (event) => (touchedAt = event.clientX);
  byId("scene").onpointerup = ({ clientX, pointerType }) => {
    if (pointerType === "touch" && Math.abs(clientX - touchedAt) > 40) stepBy(Math.sign(touchedAt - clientX));
  };
  isPhone.onchange = () => view && drawAt(1);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followLink);
}

(async function start() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
  data = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
  const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = data.theme ?? (isDark ? "dark" : "light");
  byId("pages").hidden = byId("lesson").hidden = !data.isLesson;
  listen();
  followLink();
})();
