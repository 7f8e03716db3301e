// Shows what the address names, `#section/group/item`, and narrows the list as the user types.
//
// Each entry of the browser's history also keeps the search and the chosen groups, for Back and for a reload.

const [tabs, chooser, search, counter, list, detail] = ["sections", "group", "search", "count", "list", "detail"].map(
  (id) => document.getElementById(id),
);
let shown = {};
/** The group that was last shown of each kind, such as an architecture, by the name of the kind. */
let chosen = {};
/** A control that the user is working with, which keeps the focus through the next change of address. */
let keepsFocus = null;

const remember = () => history.replaceState({ search: search.value, chosen }, "");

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
  const group = section.groups.find((one) => one.id === (groupId || chosen[section.groupedBy]));
  const item = named && group?.items.find((one) => one.id === itemId);
  const isLost = Boolean((sectionId && !named) || (groupId && !group) || (itemId && !item));
  return { section, group: group ?? section.groups[0], item, isHome: !named, isLost };
}

/** The list is one stop for Tab, at this entry. The arrow keys reach the others. */
function makeTabStop(entry) {
  for (const other of list.querySelectorAll(":scope > a[tabindex='0']")) other.tabIndex = -1;
  if (entry) entry.tabIndex = 0;
}

const entries = () => [...list.querySelectorAll(":scope > a")];

function markCurrent() {
  const wanted = shown.item && address([shown.section.id, shown.group.id, shown.item.id]);
  const current = entries().find((entry) => entry.getAttribute("href") === wanted);
  for (const entry of list.querySelectorAll("[aria-current]")) entry.ariaCurrent = null;
  if (current) current.ariaCurrent = "page";
  makeTabStop(current ?? entries()[0]);
  return current;
}

function showList() {
  const { section, group } = shown;
  const found = matches(group.items, search.value);
  const entry = (item, index) => {
    const contents = [el("code", breakable(item.label)), item.badge && badge(item.badge), item.note && el("span.faint", item.note)];
    return [
      item.heading !== found[index - 1]?.heading && el("h3", item.heading),
      Object.assign(link([section.id, group.id, item.id], contents), { tabIndex: -1 }),
    ];
  };
  const elsewhere = () => section.groups.filter((other) => matches(other.items, search.value).length > 0);
  const nothing = (others) => {
    const links = others.map((other) => link([section.id, other.id], other.label));
    return el("p.faint", "Nothing here. ", others.length > 0 && ["Try ", spaced(links), "."]);
  };
  fill(list, found.length ? found.map(entry) : nothing(elsewhere()));
  fill(counter, `${found.length} of ${group.items.length}`);
  list.scrollTop = 0;
}

/** Puts the focus where the keys should work next: in a page that was opened, or else in the list. */
function moveFocus() {
  const { item, isHome, isLost } = shown;
  const next = item || isHome || isLost ? detail : (list.querySelector("[tabindex='0']") ?? list);
  (keepsFocus ?? next).focus({ preventScroll: true });
  keepsFocus = null;
}

function show() {
  const [earlier, earlierSearch, saved] = [shown, search.value, history.state];
  chosen = { ...(saved?.chosen ?? chosen) };
  shown = locate();
  const { section, group, item, isHome, isLost } = shown;
  chosen[section.groupedBy] = group.id;
  search.value = saved?.search ?? (section === earlier.section ? earlierSearch : "");
  document.body.className = item || isLost ? "item" : isHome ? "home" : "";
  document.title = item ? `${item.label} · ${group.label} · waveproof` : "waveproof report";
  const tab = (one) => Object.assign(link([one.id], one.label), { ariaCurrent: one === section && !isHome ? "page" : null });
  fill(tabs, SECTIONS.map(tab));
  if (section !== earlier.section) fill(chooser, section.groups.map((one) => el("option", one.label)));
  chooser.selectedIndex = section.groups.indexOf(group);
  if (group !== earlier.group || search.value !== earlierSearch) showList();
  markCurrent()?.scrollIntoView({ block: "nearest" });
  const back = el("p.back", link([section.id, group.id], `← ${section.label}`));
  fill(detail, item ? [back, item.page()] : isLost ? [back, el("p", "This report has nothing at that address.")] : overview());
  detail.scrollTop = 0;
  moveFocus();
  remember();
}

function showMatches() {
  showList();
  markCurrent();
  remember();
}

chooser.addEventListener("change", () => {
  const group = shown.section.groups[chooser.selectedIndex];
  const same = group.items.filter((item) => item.id === shown.item?.id).map((item) => item.id);
  // The arrow keys change the choice at each press.
  keepsFocus = chooser;
  location.hash = address([shown.section.id, group.id, ...same]);
});
search.addEventListener("input", showMatches);
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  const first = list.querySelector("a");
  event.key === "Enter" ? first?.click() : first?.focus();
});
list.addEventListener("focusin", (event) => event.target.matches("#list > a") && makeTabStop(event.target));
list.addEventListener("keydown", (event) => {
  const all = entries();
  const at = all.indexOf(event.target);
  const next = { ArrowUp: all[at - 1] ?? search, ArrowDown: all[at + 1], Home: all[0], End: all.at(-1) }[event.key];
  if (!next || event.altKey) return;
  event.preventDefault();
  next.focus();
});
addEventListener("click", (event) => {
  // A link to the address that is shown would change nothing, but wipe what its entry of the history keeps.
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!isPlain || event.target.closest?.("a")?.href !== location.href) return;
  event.preventDefault();
  moveFocus();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.metaKey || event.target === search) return;
  event.preventDefault();
  // A narrow window hides the search while it shows a page.
  if (!search.offsetParent) {
    keepsFocus = search;
    location.hash = address([shown.section.id, shown.group.id]);
  }
  search.focus();
  search.select();
});
// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const closed = detail.querySelectorAll("details:not([open])");
  closed.forEach((one) => (one.open = true));
  addEventListener("afterprint", () => closed.forEach((one) => (one.open = false)), { once: true });
});
addEventListener("hashchange", show);
show();
