// Python's side of the port. The first message brings every byte it needs, and the rest are JSON.

const [LIBRARY, LESSONS, NOWHERE] = ["/lib", "/lessons", "https://pyodide.invalid/"];
const EMPTY_ZIP = new Blob(["PK\x05\x06", new Uint8Array(18)]);
const NEVER_READ = /^\/lib\/.*(\/tests|\.zip|\.pyi)$/;
// Past this, Pyodide's pointers turn negative in JavaScript, and its replies are corrupt.
const MOST_MEMORY = 2 ** 31;

// From a folder, unlike its zip file, Python keeps what it compiles.
const libraryFolder = (lock) => `${LIBRARY}/python${lock.info.python.match(/\d+\.\d+/)}`;

async function imported(blob) {
  const address = URL.createObjectURL(new Blob([blob], { type: "text/javascript" }));
  return import(address).finally(() => URL.revokeObjectURL(address));
}

async function startPyodide({ loader, module, wasm, library, installed }, lock) {
  const reading = installed?.content.arrayBuffer(); // While the WebAssembly is compiled
  const served = { "pyodide.asm.wasm": wasm, "python_stdlib.zip": installed ? EMPTY_ZIP : library };
  globalThis.fetch = async (address) => {
    const blob = served[String(address).replace(NOWHERE, "")];
    if (!blob) throw new TypeError("A page's Python has no network.");
    return new Response(blob, { headers: { "Content-Type": "application/wasm" } });
  };
  const [{ loadPyodide }, { default: createPyodideModule }] = await Promise.all([loader, module].map(imported));
  return loadPyodide({
    indexURL: NOWHERE,
    createPyodideModule,
    lockFileContents: lock,
    env: { GRADLAB_HOME: "/learner", PYTHONPATH: libraryFolder(lock) },
    fsInit: installed && (async (files) => restore(files, installed.index, new Uint8Array(await reading))),
    stdin: () => null,
    stdout() {},
    stderr() {},
  });
}

async function install(pyodide, { library, numpy, gradlab, lessons }, lock) {
  const unpack = async (blob, extractDir) => pyodide.unpackArchive(await blob.arrayBuffer(), "zip", { extractDir });
  await unpack(library, libraryFolder(lock));
  pyodide.runPython("import sys; sys.path_importer_cache.clear(); sys.dont_write_bytecode = False");
  for (const blob of [numpy, gradlab]) await unpack(blob, `${libraryFolder(lock)}/site-packages`);
  pyodide.FS.mkdirTree(LESSONS);
  await unpack(lessons, LESSONS);
  pyodide.runPython("from gradlab.web.worker import compile_ahead; compile_ahead()");
}

function* filesIn(files, folder) {
  for (const name of files.readdir(folder).filter((each) => ![".", ".."].includes(each))) {
    const path = `${folder}/${name}`;
    const { mode, mtime } = files.stat(path);
    if (NEVER_READ.test(path)) continue;
    if (files.isDir(mode)) yield* filesIn(files, path);
    else yield [path, Number(mtime), files.readFile(path)];
  }
}

// With its time, since that is how Python knows that a compiled file is still good.
function snapshot(files) {
  const found = [...filesIn(files, LIBRARY), ...filesIn(files, LESSONS)];
  const index = found.map(([path, time, bytes]) => [path, time, bytes.length]);
  return { index, content: new Blob(found.map(([, , bytes]) => bytes)) };
}

function restore(files, index, bytes) {
  new Set(index.map(([path]) => path.slice(0, path.lastIndexOf("/")))).forEach((folder) => files.mkdirTree(folder));
  let at = 0;
  for (const [path, time, size] of index) {
    files.writeFile(path, bytes.subarray(at, (at += size)), { canOwn: true });
    files.utime(path, time, time);
  }
}

// Of a traceback, the line that names the error.
function summary(error) {
  const lines = String(error?.message ?? error).trim().split("\n");
  return lines.findLast((line) => /^[\w.]+(Error|Exception)\b/.test(line)) ?? lines.at(-1);
}

function answerWith(pyodide) {
  // The collector would walk every module, again and again, while they load.
  pyodide.runPython("import gc; gc.disable(); import gradlab.web.worker; gc.freeze(); gc.enable()");
  const handle = pyodide.pyimport("gradlab.web.worker").Worker().handle_json;
  return ({ data }) => {
    let reply;
    try {
      reply = { json: handle(data) };
    } catch (error) {
      console.error(error);
      reply = { failure: `gradlab failed on this: ${summary(error)}`, isMemory: error.type === "MemoryError" };
    }
    postMessage(pyodide._module.HEAPU8.length > MOST_MEMORY ? { failure: "memory", isMemory: true } : reply);
  };
}

onmessage = async ({ data: pieces }) => {
  // Of WebAssembly that it cannot start, Pyodide only warns, and then waits for ever.
  console.warn = (error) => error instanceof Error && postMessage({ failure: summary(error) });
  try {
    const lock = JSON.parse(await pieces.lock.text());
    const pyodide = await startPyodide(pieces, lock);
    if (!pieces.installed) await install(pyodide, pieces, lock);
    onmessage = answerWith(pyodide);
    console.warn = () => {};
    postMessage({ installed: pieces.installed ? null : snapshot(pyodide.FS) });
  } catch (error) {
    console.error(error);
    postMessage({ failure: summary(error) });
  }
};

//# sourceURL=worker.js
