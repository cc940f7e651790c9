// The terms behind a gradient cell, nested from each cell's own. It behaves as control/why.py does.

const keyOf = (values, cell) => `${values} ${cell}`;
const notStored = (why) => `That cell's terms are not in this page, which holds each step's own cell, and small gradients up to ${why.most} cells in all. A live stepper has them all.`;
const DEEPEST_INDENT = 6;

// `visit(step)` takes the stepper to a step.
function fixedWhy(shell, why, root, visit) {
  const open = new Set();
  let selected = [0];

  const termAt = (path) => path.reduce(({ source }, at) => why.cells[source].terms[at], { source: root });
  const below = (path) => (path.length && !open.has(`${path}`) ? [] : why.cells[termAt(path).source].terms.map((_, at) => [...path, at]));
  const inSight = (path) => below(path).flatMap((each) => [each, ...inSight(each)]);

  function tryToOpen(path) {
    const { source } = termAt(path);
    if (source && !why.cells[source]) shell.say(notStored(why));
    return Boolean(why.cells[source] && open.add(`${path}`));
  }

  function item(path) {
    const { line, source } = termAt(path);
    const [isChosen, isOpen] = [`${path}` === `${selected}`, open.has(`${path}`)];
    const button = element("button", { type: "button", className: "term", innerHTML: shell.data.lines[line] });
    button.dataset.do = JSON.stringify([isChosen && isOpen ? ["collapse"] : ["pick", "term", ...path]]);
    if (source) button.setAttribute("aria-expanded", isOpen);
    if (isChosen) button.setAttribute("aria-current", true);
    const holder = element("div", { tabIndex: -1 });
    holder.toggleAttribute("data-focus", isChosen);
    holder.append(button);
    const own = element("li", { ariaLevel: path.length, style: `margin-left: ${14 * Math.min(path.length - 1, DEEPEST_INDENT)}px` });
    own.append(holder);
    return own;
  }

  return {
    actions: {
      move(by) {
        const paths = inSight([]);
        selected = paths[within(paths.map(String).indexOf(`${selected}`) + by, 0, paths.length - 1)];
      },
      expand: () => tryToOpen(selected) && (selected = [...selected, 0]),
      collapse() {
        if (!open.has(`${selected}`) && selected.length > 1) selected = selected.slice(0, -1);
        open.delete(`${selected}`);
      },
      pick: (kind, ...path) => tryToOpen((selected = path)),
      visit() {
        const { step } = termAt(selected);
        if (step === undefined) return;
        shell.close();
        visit(step);
      },
      leave: shell.close,
    },

    view: () => ({
      number: why.view,
      said: wordsIn(shell.data.lines[termAt(selected).line]),
      change(find) {
        find("#title").innerHTML = why.cells[root].title;
        find("#terms").appendChild(element("ul", { className: "terms" })).append(...inSight([]).map(item));
        find("#visit").disabled = termAt(selected).step === undefined;
      },
    }),

    place: () => [["why"], ...[...open, `${selected}`].map((path) => ["pick", "term", ...JSON.parse(`[${path}]`)])],
  };
}
