// Keys, and where the focus goes when the page changes.

const KEYS = {
  "1 to 5": "Go to a view", "j, k": "Next or previous worker", n: "Next who needs you", "/": "Filter",
  "o, d, t, g": "Output, diff, task, gate", s: "Write a message", "x, r, m": "Stop, restart, merge", Esc: "Leave a field",
  "Ctrl+Enter": "Confirm",
};
const PAUSE_SECONDS = 2;
let keysOffUntil = 0;

const keysAreOff = () => Date.now() < keysOffUntil;
const ignoreKeys = (seconds = PAUSE_SECONDS) => (keysOffUntil = Date.now() + seconds * 1000);

function heedKeys() {
  if (keysAreOff()) (keysOffUntil = 0), draw();
}

// The rest of a sentence must not act as keys. One who had stopped to think may go on at any time, so then the pause
// counts only from the next key.
function keepFocus(focused) {
  if (focused.matches("input, textarea") && (!focused.isConnected || focused.disabled)) {
    focused.blur();
    ignoreKeys(focused.value ? Infinity : PAUSE_SECONDS);
  } else if (!focused.isConnected) followCard(focused);
  else if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function typeIn(id) {
  byId(id)?.focus();
  if (document.activeElement.id !== id) ignoreKeys(), draw();
}

function step(by, among) {
  const at = among.findIndex((worker) => worker === chosenWorker()), next = among.at(at < 0 ? 0 : (at + by) % among.length);
  if (!next) return;
  history.replaceState(null, "", linkTo(next));
  draw();
  document.querySelector(".worker[aria-current=true]")?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("dialog").open || !state.workers) return;
  if (event.target.matches("input, textarea")) return event.key === "Escape" && event.target.blur();
  if (keysAreOff()) {
    if (event.key.length === 1 || event.key === "Enter") event.preventDefault();
    return ["Escape", "Tab"].includes(event.key) ? heedKeys() : ignoreKeys();
  }
  const worker = route().view === "workers" && chosenWorker(), all = () => listed().flatMap(([, workers]) => workers);
  const inList = event.target.closest("#list");
  const action = {
    ...Object.fromEntries(Object.keys(VIEWS).map((view, at) => [at + 1, () => (location.hash = view)])),
    j: () => step(1, all()), k: () => step(-1, all()),
    ...(inList && { ArrowDown: () => step(1, all()), ArrowUp: () => step(-1, all()) }),
    n: () => step(1, state.workers.filter((one) => one.needsOperator)),
    "/": () => typeIn("filter"), s: () => typeIn("draft"), "?": showKeys,
    ...(worker && {
      o: () => showTab(worker, "Output"), d: () => showTab(worker, "Diff"), t: () => showTab(worker, "Task"),
      g: () => worker.gate && showTab(worker, "Gate"),
      x: () => confirmAndDo(worker, "stop"), r: () => confirmAndDo(worker, "restart"), m: () => confirmAndDo(worker, "merge"),
    }),
  }[event.key];
  if (action) event.preventDefault(), action();
}

function showKeys() {
  converse("Keys", h("dl.keys", {}, Object.entries(KEYS).map(([key, what]) => [h("dt", {}, h("code", {}, key)), h("dd", {}, what)])));
}
