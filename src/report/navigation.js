// Shows what the address names, `#section/group/item`, and narrows the list as the user types.

const [tabs, chooser, search, counter, list, detail] = ["sections", "group", "search", "count", "list", "detail"].map(
  (id) => document.getElementById(id),
);
let shown = {};

function locate() {
  const decode = (piece) => {
    try {
      return decodeURIComponent(piece);
    } catch {
      return piece;
    }
  };
  const [sectionId, groupId, itemId] = location.hash.slice(1).split("/").map(decode);
  const named = SECTIONS.find((section) => section.id === sectionId);
  const section = named ?? SECTIONS[0];
  const find = (id) => section.groups.find((group) => group.id === id);
  // An address without a group stays with the chosen architecture.
  const group = groupId ? find(groupId) : find(shown.group?.id);
  const item = group?.items.find((one) => one.id === itemId);
  return { section, group: group ?? section.groups[0], item, isHome: !named, isLost: Boolean(itemId && !item) };
}

function matches(items) {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const text = (item) => (item.text ??= [item.label, item.note, item.badge?.[0], ...item.words].join(" ").toLowerCase());
  const found = items.filter((item) => terms.every((term) => text(item).includes(term)));
  // The very name comes first, unless that would break up the headings.
  const isExact = (item) => !item.heading && item.label === terms[0];
  return found.sort((a, b) => isExact(b) - isExact(a));
}

function markCurrent() {
  const current = shown.item && address([shown.section.id, shown.group.id, shown.item.id]);
  for (const entry of list.querySelectorAll("a")) {
    entry.ariaCurrent = entry.getAttribute("href") === current ? "page" : null;
  }
  list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function showList() {
  const { section, group } = shown;
  const found = matches(group.items);
  const entry = (item, index) => [
    item.heading !== found[index - 1]?.heading && el("h3", item.heading),
    link([section.id, group.id, item.id], el("code", breakable(item.label)), item.badge && badge(item.badge), item.note && el("span.faint", item.note)),
  ];
  const elsewhere = () => section.groups.filter((other) => matches(other.items).length > 0);
  const nothing = (others) => {
    const links = others.map((other) => link([section.id, other.id], other.label));
    return el("p.faint", "Nothing here. ", others.length > 0 && ["Try ", spaced(links), "."]);
  };
  fill(list, found.length ? found.map(entry) : nothing(elsewhere()));
  fill(counter, `${found.length} of ${group.items.length}`);
  list.scrollTop = 0;
}

function show() {
  const earlier = shown;
  shown = locate();
  const { section, group, item, isHome, isLost } = shown;
  document.body.className = item || isLost ? "item" : isHome ? "home" : "";
  document.title = item ? `${item.label} · ${group.label} · waveproof` : "waveproof report";
  const tab = (one) => Object.assign(link([one.id], one.label), { ariaCurrent: one === section && !isHome ? "page" : null });
  fill(tabs, SECTIONS.map(tab));
  if (section !== earlier.section) {
    search.value = "";
    fill(chooser, section.groups.map((one) => el("option", one.label)));
  }
  chooser.selectedIndex = section.groups.indexOf(group);
  if (group !== earlier.group) showList();
  markCurrent();
  const back = el("p.back", link([section.id, group.id], `← ${section.label}`));
  fill(detail, item ? [back, item.page()] : isLost ? [back, el("p", "This report has nothing at that address.")] : overview());
  detail.scrollTop = 0;
}

chooser.addEventListener("change", () => {
  const group = shown.section.groups[chooser.selectedIndex];
  const same = group.items.filter((item) => item.id === shown.item?.id).map((item) => item.id);
  location.hash = address([shown.section.id, group.id, ...same]);
});
search.addEventListener("input", () => {
  showList();
  markCurrent();
});
search.addEventListener("keydown", (event) => event.key === "Enter" && list.querySelector("a")?.click());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
  search.select();
});
addEventListener("hashchange", show);
show();
