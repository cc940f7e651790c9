// A program and a step, as the part of an address after its #, which is sent to no server.

async function linkTo(program, step) {
  const bytes = await piped(new Blob([program]), new CompressionStream("deflate"));
  const letters = Array.from(new Uint8Array(await bytes.arrayBuffer()), (byte) => String.fromCharCode(byte));
  const written = btoa(letters.join("")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `#${step ? `step=${step}&` : ""}program=${written}`;
}

const stepIn = (link) => Number(/(?:^|[#&])step=(\d{1,9})(?:&|$)/.exec(link)?.[1]) || null;
const TOO_LONG = `This link's program has over ${site.longest.toLocaleString("en")} characters, which is the limit.`;

// The checksum that deflate ends with tells a link that was cut short from a shorter program.
async function programIn(link) {
  const written = new URLSearchParams(link.slice(1)).get("program");
  if (written === null) return null;
  let program = "";
  try {
    const bytes = Uint8Array.from(atob(written.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));
    // A little at a time, since a short link can unpack to far more than the limit.
    let at = 0;
    const source = new ReadableStream({ pull: (stream) => (at < bytes.length ? stream.enqueue(bytes.slice(at, (at += 1024))) : stream.close()) });
    const text = source.pipeThrough(new DecompressionStream("deflate")).pipeThrough(new TextDecoderStream("utf-8", { fatal: true }));
    const reader = text.getReader();
    for (let part; program.length <= site.longest && !(part = await reader.read()).done; ) program += part.value;
  } catch {
    throw new Error("This link is damaged, or was cut short. Ask for it again, and copy all of it.");
  }
  if (program.length > site.longest) throw new Error(TOO_LONG);
  return program;
}
