// The stepper, from steps that were drawn ahead.

const SECONDS_A_STEP = 3;
const NO_GRADIENT = "This step has no gradient cell to ask about.";

// If the area holds the cell. It undoes `cellAt` of page.js.
function outline(area, cell) {
  const [first, down, across, rows, columns] = JSON.parse(area.dataset.cells);
  const countAlong = (stride) => {
    const axis = stride.findIndex(Boolean);
    return axis < 0 ? 0 : Math.floor((cell[axis] - first[axis]) / stride[axis]);
  };
  const [row, column] = [countAlong(down), countAlong(across)];
  const isInPlane = first.every((at, axis) => down[axis] || across[axis] || at === cell[axis]);
  if (!isInPlane || row < 0 || row >= rows || column < 0 || column >= columns) return;
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => Number(area.getAttribute(name)));
  const box = { x: x + (column * width) / columns, y: y + (row * height) / rows, width: width / columns, height: height / rows };
  const mark = area.cloneNode();
  mark.removeAttribute("data-cells");
  Object.entries({ ...box, rx: 3, class: "picked" }).forEach(([name, value]) => mark.setAttribute(name, value));
  area.after(mark);
}

function fixedStepper(shell, trace) {
  const { steps, comparison } = trace;
  const [first, last] = [steps[0].step, steps.at(-1).step];
  let shown = comparison ?? steps[0];
  let isPlaying = false;
  let picked;

  function goTo(step, moves = true, plays = false) {
    picked = undefined;
    shown = steps[within(step, first, last) - first];
    isPlaying = plays && shown.step < last;
    shell.play(moves);
    if (step !== shown.step && step >= 0 && step < trace.count) {
      shell.say(`This page holds steps ${first + 1} to ${last + 1} of ${trace.count}.`);
    }
  }

  // The cell of the gradient that broadcasting copies to the one that is picked.
  function gradientCell() {
    const [cell, { shape }] = [picked ?? shown.cell, shown.gradient];
    return shape.map((length, axis) => (length === 1 ? 0 : cell.at(axis - shape.length)));
  }

  const cellName = () => shown.gradient.name + (shown.gradient.shape.length ? `[${gradientCell()}]` : "");

  function pick(cell) {
    if (!shown.gradient) return shell.say(NO_GRADIENT);
    const isOwn = cell.length === shown.shape.length && cell.every((at, axis) => at < shown.shape[axis]);
    [picked, isPlaying] = [isOwn ? cell : undefined, false];
    shell.play(false);
  }

  function moveCursor(cells, rows, slices) {
    if (!shown.gradient) return shell.say(NO_GRADIENT);
    const { shape } = shown;
    const sizeFrom = (axis) => shape.slice(axis).reduce((size, length) => size * length, 1);
    const from = (picked ?? shown.cell).reduce((flat, at, axis) => flat + at * sizeFrom(axis + 1), 0);
    const flat = (from + cells + rows * sizeFrom(-1) + slices * sizeFrom(-2) + sizeFrom(0)) % sizeFrom(0);
    pick(shape.map((length, axis) => Math.floor(flat / sizeFrom(axis + 1)) % length));
  }

  function why() {
    if (!shown.gradient) return shell.say(NO_GRADIENT);
    const key = keyOf(shown.gradient.values, gradientCell());
    isPlaying = false;
    shell.play(false);
    if (trace.why.cells[key]) shell.open(fixedWhy(shell, trace.why, key, goTo));
    else shell.say(notStored(trace.why));
  }

  function compare() {
    if (shown === comparison) goTo(shown.step);
    else [shown, picked, isPlaying] = [comparison, undefined, false];
  }

  return {
    actions: {
      step: (by) => goTo(shown.step + by, by > 0 && shown.step < last),
      go_to: (step) => goTo(step),
      first: () => goTo(first, false),
      backward: () => goTo(trace.backward),
      last: () => goTo(last, false),
      replay: () => shell.play(),
      play: () => (isPlaying ? goTo(shown.step, false) : goTo(shown.step < last ? shown.step + 1 : first, true, true)),
      tick: () => isPlaying && goTo(shown.step + 1, true, true),
      pick: (kind, ...target) => (kind === "step" ? goTo(target[0]) : pick(target)),
      cursor: moveCursor,
      why,
      compare,
      leave: shell.close,
    },

    view: () => ({
      number: shown.view,
      wait: isPlaying && SECONDS_A_STEP,
      said: picked && `${cellName()} is picked.`,
      change(find) {
        if (shown.gradient) find("#why").firstChild.textContent = `Why ${cellName()} `;
        if (picked) find("#stage").querySelectorAll("[data-cells]").forEach((area) => outline(area, picked));
        Object.assign(find("#scrub"), { min: first, max: last });
        if (isPlaying) find("#play").textContent = "Pause";
      },
    }),

    follow: (step) => (step === undefined ? shell.play() : goTo(step)),
    link: () => (shown === comparison ? "" : `step=${shown.step + 1}`),
    place: () => [
      ...(shell.data.pages ? [["stepper"]] : []),
      ...(shown === comparison ? [] : [["go_to", shown.step]]),
      ...(picked ? [["pick", "cell", ...picked]] : []),
    ],
  };
}
