// Uses the report as a person would, and leaves what it saw in the element `seen`.
(async () => {
  const seen = { problems: [] };
  addEventListener("error", (event) => seen.problems.push(event.message));
  addEventListener("securitypolicyviolation", (event) => seen.problems.push(`it asked for ${event.blockedURI}`));
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = () => document.querySelector("main").textContent;
  const navigate = (action) => {
    const done = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    action();
    return done;
  };
  const click = (selector, words) => {
    const target = all(selector).find((one) => one.textContent.includes(words));
    return navigate(() => target.dispatchEvent(new MouseEvent("click")));
  };
  const enter = (selector, value, event) => {
    all(selector)[0].value = value;
    all(selector)[0].dispatchEvent(new Event(event));
  };
  try {
    await click("#sections a", "Instructions");
    enter("#search", " VOP2  v_add ", "input");
    seen.found = all("#list code").map((one) => one.textContent);
    await click("#list a", "v_add_f32");
    seen.instruction = text();
    const bit = all(".row")[0].offsetWidth / 32;
    seen.diagram = all("details[open] .run").map((run) => [run.lastChild.textContent, Math.round(run.offsetWidth / bit)]);

    await navigate(() => enter("#group", "rdna4", "change"));
    enter("#search", "getpc", "input");
    await click("#list a", "s_getpc_b64");
    seen.erratum = text();
    await click("main a", "Meanings changed");
    seen.difference = text();

    await click("#sections a", "Rules");
    await click("#list a", "__proto__");
    seen.right = text();
    await click("#list a", "wrong");
    seen.wrong = text();
    if (all("img, b").length > 0 || document.scripts.length !== 3) seen.problems.push("a user's text became markup");

    await navigate(() => (location.hash = "#rules/all/%zz<b>"));
    seen.lost = text();
    for (const item of SECTIONS.flatMap((section) => section.groups).flatMap((group) => group.items)) {
      if (/\b(undefined|object Object)\b/.test(el("div", item.page()).textContent)) seen.problems.push(item.id);
    }
  } catch (error) {
    seen.problems.push(error.stack);
  }
  const result = Object.assign(document.createElement("script"), { id: "seen", type: "application/json" });
  result.textContent = JSON.stringify(seen).replaceAll("<", "\\u003c");
  document.body.append(result);
})();
