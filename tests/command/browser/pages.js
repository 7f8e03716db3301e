// Makes every page of a report, and gives those that show a hole or link to nothing, and addresses that two pages share.
(() => {
  const [problems, addresses, links] = [[], new Set(["#"]), new Set()];
  // Thousands of pages share a layout or a helper, and drawing each once takes a fraction of the time.
  const drawn = new Set();
  const once = (draw) => (what, ...rest) => !drawn.has(what) && drawn.add(what) && draw(what, ...rest);
  const originals = [diagram, code];
  [diagram, code] = originals.map(once);
  const look = (at, page) => {
    if (addresses.has(at)) problems.push(`${at} is there twice`);
    addresses.add(at);
    const made = el("div", page);
    if (/\b(undefined|object Object)\b/.test(made.textContent)) problems.push(`${at} has a hole`);
    for (const one of made.querySelectorAll("a")) links.add(one.getAttribute("href"));
  };
  for (const section of SECTIONS) {
    for (const group of section.groups) {
      look(address([section.id, group.id]), overview());
      for (const item of group.items) look(address([section.id, group.id, item.id]), item.page());
    }
  }
  [diagram, code] = originals;
  return [...problems, ...[...links].filter((href) => !addresses.has(href)).map((href) => `${href} is not there`)];
})();
