// Uses the report as a person would, and gives what it saw.
(async () => {
  const seen = {};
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

  await click("#sections a", "Instructions");
  enter("#search", " VOP2  v_add ", "input");
  seen.found = all("#list code").map((one) => one.textContent);
  await click("#list a", "v_add_f32");
  seen.instruction = text();
  const bit = all(".row")[0].offsetWidth / 32;
  seen.diagram = all("details[open] .of32 .run").map((run) => [run.lastChild.textContent, Math.round(run.offsetWidth / bit)]);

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
  // A user's text must not have become elements.
  seen.markup = [all("img, b").length, document.scripts.length];

  await navigate(() => (location.hash = "#rules/all/%zz<b>"));
  seen.lost = text();
  return seen;
})();
