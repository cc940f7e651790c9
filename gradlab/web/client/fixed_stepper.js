// The stepper, from steps that were drawn ahead.

const SECONDS_A_STEP = 3;

function fixedStepper(shell, trace) {
  const { steps, comparison } = trace;
  const [first, last] = [steps[0].step, steps.at(-1).step];
  let shown = comparison ?? steps[0];
  let isPlaying = false;

  function goTo(step, moves = true, plays = false) {
    shown = steps[within(step, first, last) - first];
    isPlaying = plays && shown.step < last;
    shell.play(moves);
    if (step !== shown.step && step >= 0 && step < trace.count) {
      shell.say(`This page holds steps ${first + 1} to ${last + 1} of ${trace.count}.`);
    }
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
      pick: (kind, ...target) => kind === "step" && goTo(target[0]),
      compare: () => (shown === comparison ? goTo(shown.step) : (shown = comparison ?? shown)),
      leave: shell.close,
    },

    view: () => ({
      number: shown.view,
      wait: isPlaying && SECONDS_A_STEP,
      change(find) {
        Object.assign(find("#scrub"), { min: first, max: last });
        if (isPlaying) find("#play").textContent = "Pause";
      },
    }),

    follow: (step) => (step === undefined ? shell.play() : goTo(step)),
    link: () => (shown === comparison ? "" : `step=${shown.step + 1}`),
    place: () => [
      ...(shell.data.pages ? [["stepper"]] : []),
      ...(shown === comparison ? [] : [["go_to", shown.step]]),
    ],
  };
}
