// Playing a picture: ready-drawn parts that come and go, and numbers in flight between them.

const LARGEST_ZOOM = 1.5;

function along(path, progress) {
  const legs = path.slice(1).map(([x, y], at) => Math.hypot(x - path[at][0], y - path[at][1]));
  let remaining = progress * legs.reduce((sum, leg) => sum + leg, 0);
  for (const [at, leg] of legs.entries()) {
    if (remaining < leg) return path[at].map((from, axis) => from + ((path[at + 1][axis] - from) * remaining) / leg);
    remaining -= leg;
  }
  return path[path.length - 1];
}

function drawPicture(picture, parts, time, zoom = LARGEST_ZOOM) {
  const drawn = picture.parts.map((part) => {
    const [number, start = 0, end = Infinity] = [part].flat();
    return start <= time && time < end ? parts[number] : "";
  });
  for (const [start, end, path, cargo, isEased] of picture.flights) {
    const t = (time - start) / (end - start);
    const place = along(path, isEased ? t * t * (3 - 2 * t) : t);
    if (t >= 0 && t < 1) drawn.push(`<g transform="translate(${place})">${parts[cargo]}</g>`);
  }
  const [width, height] = picture.size;
  const holder = document.createElement("div");
  holder.innerHTML = `<svg class="${picture.look}" viewBox="0 0 ${width} ${height}" style="max-width:${width * zoom}px">${drawn.join("")}</svg>`;
  const svg = holder.firstChild;
  if (picture.label) Object.assign(svg, { role: "img", ariaLabel: picture.label });
  return svg;
}
