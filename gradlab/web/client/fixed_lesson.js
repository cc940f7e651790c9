// A lesson, from pages that were drawn ahead. Its replies are those of course/replies.py.

function fixedLesson(shell) {
  const { data, memory } = shell;
  const { pages } = data;
  // By each page's index: its `reply`, the `hints` given, what was `tried`, and whether it `isClosed`.
  const work = memory.read("answers") ?? {};
  let shown = pages[0];
  let typed = "";
  let code = memory.read("code");

  const own = () => (work[shown.index] ??= { hints: 0, tried: [] });
  const isOpen = () => Boolean(shown.question) && !own().isClosed;

  function turnTo(index) {
    shown = pages[within(index - pages[0].index, 0, pages.length - 1)];
    typed = "";
    memory.write("page", shown.index);
    shell.play();
  }

  function turn(by) {
    if (by > 0 && shown === pages.at(-1)) shell.open(ending);
    else turnTo(shown.index + by);
  }

  // `lead` is text, and `html` follows it.
  function reply(lead, html = "", role = "strong") {
    own().reply = { lead, html, role };
    memory.write("answers", work);
  }

  function close(lead, isRight) {
    Object.assign(own(), { isClosed: true, isRight });
    reply(lead, "", "gradient");
    shell.play();
  }

  function nextHint() {
    const { hints } = shown;
    const at = own().hints++ % hints.length;
    return [hints.length > 1 ? `Hint ${at + 1} of ${hints.length}:` : "Hint:", hints[at] ?? "This question has none."];
  }

  function answer() {
    let verdict;
    try {
      verdict = verdictOn(shown.question, typed);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      return reply(error.message);
    }
    const { isRight, isExact, reading, feedback } = verdict;
    own().tried.push(typed);
    typed = "";
    if (isRight) return close(`✓ ${isExact ? "Right:" : "Right to within rounding: it is"} ${shown.question.written}.`, true);
    const [name, hint] = own().hints < shown.hints.length ? nextHint() : [];
    const onward = hint ? `<strong>${name}</strong> ${hint}` : "Try again, or press Show me.";
    reply(`Not quite. You said ${reading}${feedback ? ":" : "."}`, `${feedback} ${onward}`, "alarm");
  }

  function openStepper(step = shown.step) {
    if (shown.trace === undefined) return step !== undefined && shell.say("The other steps need Python, which is not running.");
    const stepper = fixedStepper(shell, data.traces[shown.trace]);
    stepper.actions.go_to(step ?? 0);
    shell.open(stepper);
  }

  function train() {
    if (shown.training) shell.open(fixedTraining(shell, shown.training));
    else shell.say("Training needs Python, which is not running.");
  }

  function download() {
    const href = URL.createObjectURL(new Blob([byId("code").value], { type: "text/x-python" }));
    element("a", { href, download: data.file }).click();
  }

  addEventListener("input", ({ target }) => {
    if (target.id === "code" && !target.dataset.file) memory.write("code", (code = target.value));
  });

  function putReply(box, { lead, html, role }) {
    if (!own().isClosed) box.innerHTML = `<p><strong></strong> ${html}</p>`;
    Object.assign(box.querySelector("strong"), { textContent: lead, className: role });
  }

  function change(find) {
    if (own().reply) putReply(find("#reply"), own().reply);
    else if (shown.question?.kind === "formula") find("#reply").append(element("p", { className: "quiet", textContent: CANNOT_JUDGE }));
    if (shown === pages[0]) find("#page-back").disabled = true;
    if (shown === pages.at(-1)) find("#page-on").textContent = "Finish";
    if (find("#code") && code !== undefined) find("#code").textContent = `\n${code}`;
    if (shown.training) find("#train").textContent = "Replay the recorded training";
    find("#answer")?.setAttribute("value", typed);
  }

  const ending = {
    actions: { turn_to: shell.close },
    view() {
      const asked = pages.filter((each) => each.question);
      const right = asked.filter((each) => work[each.index]?.isRight);
      const said = asked.length ? `You answered ${right.length} of ${asked.length} rightly.` : "";
      return { number: data.ending, said, change: (find) => find("#heading").after(element("p", { textContent: said })) };
    },
    place: () => [["turn", 1]],
  };

  return {
    actions: {
      turn,
      turn_to: turnTo,
      onward: () => turn(1),
      typed: (text) => (typed = text),
      enter: () => (isOpen() && typed.trim() ? answer() : byId("train") && train()),
      hint: () => (isOpen() || (shown.hints && !shown.question) ? reply(...nextHint()) : (byId("keys").open = true)),
      show_me: () => isOpen() && close(`It is ${shown.question.written}.`, false),
      replay: () => shell.play(),
      stepper: () => openStepper(),
      download,
    },

    view() {
      const { reply, isClosed } = own();
      const said = reply && `${reply.lead} ${wordsIn(reply.html)}`;
      return { number: isClosed ? shown.closed : shown.view, change, said };
    },

    follow(step, index = memory.read("page") ?? 0) {
      turnTo(index);
      if (step !== undefined) openStepper(step);
    },

    link: () => `page=${shown.index + 1}`,

    // Python shuffles the choices of a question that it has met before, so those are not sent again.
    place() {
      const { tried, isClosed, isRight } = own();
      const isTyped = shown.question?.kind !== "choice";
      const answers = isTyped ? tried.flatMap((text) => [["typed", text], ["enter"]]) : [];
      return [["turn_to", shown.index], ...answers, ...(isClosed && !isRight ? [["show_me"]] : [])];
    },
  };
}
