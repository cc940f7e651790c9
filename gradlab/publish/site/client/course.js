// The front page and a lesson's page: where Python takes over, and at which place.

const pageIn = (link) => (/^#?page=[1-9]\d{0,5}$/.test(link) ? Number(link.split("=")[1]) - 1 : null);

const course = {
  preparing: { open: site.kind, lessons: site.lessons },
  through: work.through,
  opening(isAgain) {
    return { start: { onward: site.onward, page: pageIn(location.hash) } };
  },
  withoutPython() {},
};

page.onShown.push(({ link }) => link && history.replaceState(null, "", `#${link}`));
addEventListener("hashchange", () => pageIn(location.hash) !== null && page.send([["turn_to", pageIn(location.hash)]]));
goLive(course);
