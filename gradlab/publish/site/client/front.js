// The front page until Python is live: how far the reader has got, as web/screens/contents.py will say it.

function recordIn(file) {
  try {
    const record = JSON.parse(stored.get(FILE_KEY + file));
    return record.opened > 0 && Number.isInteger(record.page) ? record : { opened: 0 };
  } catch {
    return { opened: 0 }; // Python tells of one that is damaged.
  }
}

function showProgress() {
  const cards = [...document.querySelectorAll(".lessons a")];
  const records = site.progress.map(({ file }) => recordIn(file));
  const fact = (textContent, className) => element("span", { textContent, className });
  cards[0].removeAttribute("aria-current");
  cards[0].querySelector("small .value").remove();
  records.forEach(({ opened, done, page: at }, index) => {
    if (!opened) return;
    const { pages } = site.progress[index];
    const number = Math.min(at + 1, pages);
    cards[index].querySelector("small").prepend(done ? fact("✓ done", "gradient") : fact(`page ${number} of ${pages}`, "quiet"));
    if (!done) cards[index].hash = `page=${number}`;
  });
  const times = records.map(({ opened }) => opened);
  const latest = times.indexOf(Math.max(...times));
  const places = [...records.keys()];
  const next = [...places.slice(latest), ...places].find((index) => !records[index].done) ?? latest;
  const card = cards[next];
  card.ariaCurrent = "step";
  if (!records[next].done) card.querySelector("small").prepend(fact("Next up", "value"));
  byId("resume").href = card.href;
  byId("resume").textContent = `${card.hash ? "Resume" : "Start"}: ${card.querySelector("strong").textContent}`;
}
