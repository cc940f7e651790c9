// Starts Python in a worker, and starts another whenever that one has to be ended.

const [SECONDS_TO_START, SECONDS_TO_ANSWER, SECONDS_BEFORE_STOP] = [120, 10, 1];
const [statusLine, busyBar, stopButton, alarm] = ["status", "busy", "stop", "alarm"].map(byId);

function setStatus(state, words) {
  document.body.dataset.python = state;
  statusLine.textContent = words;
}

function raiseAlarm(words) {
  alarm.textContent = words;
  alarm.hidden = !words;
}

class PythonWorker {
  // A worker from a data: address has no origin, so no code in it can reach this site's storage.
  #worker = new Worker(`data:text/javascript,${encodeURIComponent(WORKER)}`, { type: "module" });
  #turn = Promise.resolve();
  #fail;

  // One message at a time. After a failure the worker is gone, and every later one fails too.
  post(message, seconds, late) {
    const exchange = () => {
      let timer;
      return new Promise((resolve, reject) => {
        this.#fail = (words) => {
          this.#worker.terminate();
          reject(new Error(words));
        };
        timer = setTimeout(this.#fail, seconds * 1000, late);
        this.#worker.onerror = (event) => this.#fail(event.message ?? "this browser would not run its worker.");
        this.#worker.onmessage = ({ data }) => {
          if (data?.isMemory) this.#fail("It ran out of memory. Use smaller arrays.");
          else if (data?.failure) this.#fail(String(data.failure).slice(0, 300));
          else resolve(data);
        };
        this.#worker.postMessage(message);
      }).finally(() => clearTimeout(timer));
    };
    return (this.#turn = this.#turn.then(exchange));
  }

  async ask(message, seconds = SECONDS_TO_ANSWER) {
    const late = `It was still running after ${seconds} s. Is there a loop that never ends?`;
    return JSON.parse((await this.post(JSON.stringify(message), seconds, late)).json);
  }

  stop() {
    this.#fail("It was stopped.");
  }
}

function requireBrowser() {
  if (location.protocol === "file:") {
    throw new Error("this page was opened as a file. In its folder, run python -m http.server and open the address that it prints.");
  }
  if (!globalThis.WebAssembly) throw new Error("this browser has no WebAssembly, or has it turned off.");
  if (!globalThis.Worker || !globalThis.DecompressionStream) throw new Error("this browser is too old.");
}

const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
let compiled;

async function startWorker() {
  const started = async (pieces) => {
    setStatus("starting", "Starting Python …");
    const worker = new PythonWorker();
    // Only this first reply is kept, for no user's code has run yet.
    const { installed } = await worker.post(pieces, SECONDS_TO_START, `it was not ready after ${SECONDS_TO_START} s.`);
    const { loader, module, wasm, lock } = pieces;
    if (installed) await cache.write((compiled = { loader, module, wasm, lock, installed }));
    return worker;
  };
  requireBrowser();
  compiled ??= await cache.read();
  const fromCache = compiled && (await started(compiled).catch(() => null));
  if (fromCache) return fromCache;
  const whole = site.bytes ? ` of ${megabytes(site.bytes)}` : "";
  let hasEnded = false;
  const onProgress = (bytes) => hasEnded || setStatus("starting", `Fetching Python: ${megabytes(bytes)}${whole} MB`);
  return started(await downloadAll(onProgress).finally(() => (hasEnded = true)));
}

// A live view may have another editor than the fixed one, or none for a moment.
function showKeepingCaret(view) {
  const { id, selectionStart, selectionEnd, scrollTop } = document.activeElement;
  page.show(view);
  const editor = byId(id);
  if (!editor?.matches("textarea")) return;
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(selectionStart, selectionEnd);
  editor.scrollTop = scrollTop;
}

// `kind` is what differs between pages:
//   preparing              a new worker's first message, which the fixed steps do not wait for
//   handOver(ask, isAgain) brings Python to the reader's place, and gives any actions still to send
//   through(ask, message)  carries each message
//   withoutPython()        brings back the fixed steps
async function goLive(kind, failures = 0) {
  const doneMeanwhile = [];
  const hold = () => (page.driver = { send: (actions) => doneMeanwhile.push(...actions) });
  let worker;
  const askPatiently = (message) => kind.through((whole) => worker.ask(whole, SECONDS_TO_START), message);
  try {
    if (failures) hold();
    worker = await startWorker();
    await askPatiently(kind.preparing);
    hold();
    doneMeanwhile.unshift(...(await kind.handOver(askPatiently, failures > 0)));
  } catch (error) {
    setStatus("failed", `Python cannot start: ${error.message.replace(/[^.?]$/, "$&.")} The fixed steps still work.`);
    return kind.withoutPython();
  }
  // On a slow device, honest work may need a second, longer try.
  const seconds = SECONDS_TO_ANSWER * Math.min(failures + 1, 3);
  let hasFailed = false;
  async function ask(message) {
    const timer = setTimeout(() => (busyBar.hidden = false), SECONDS_BEFORE_STOP * 1000);
    try {
      return await kind.through((whole) => worker.ask(whole, seconds), message);
    } catch (error) {
      if (!hasFailed) {
        hasFailed = true;
        raiseAlarm(error.message);
        setStatus("starting", "Starting Python again …");
        goLive(kind, failures + 1);
      }
      return new Promise(() => {}); // What waits behind it was meant for the worker that is gone.
    } finally {
      clearTimeout(timer);
      busyBar.hidden = true;
    }
  }
  const driver = liveDriver(ask);
  page.driver = {
    send(actions) {
      if (actions.length) raiseAlarm("");
      return driver.send(actions);
    },
  };
  stopButton.onclick = () => worker.stop();
  setStatus("live", "Python is live.");
  driver.send(doneMeanwhile);
}
