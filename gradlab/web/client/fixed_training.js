// Training that was recorded, and drawn at some of its passes.

function fixedTraining(shell, { passes, views }) {
  let run = 0;
  let at = passes.length - 1;

  function goTo(number) {
    const gaps = passes.map((each) => Math.abs(each - (number ?? passes.at(-1))));
    at = gaps.indexOf(Math.min(...gaps));
  }

  const move = (by) => (at = within(at + by, 0, passes.length - 1));

  return {
    actions: {
      move,
      stride: move,
      go_to: goTo,
      choose: (by) => (run = (run + by + views.length) % views.length),
      pick: (kind, target) => (kind === "run" ? (run = target) : goTo(target)),
      leave: shell.close,
    },
    view: () => ({ number: views[run][at] }),
    place: () => [],
  };
}
