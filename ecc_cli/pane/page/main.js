// Drawing, and the connection.

const VIEWS = { workers: workersView, graph: graphView, timeline: timelineView, board: boardView, status: statusView };
const SILENCE_SECONDS = 7;
let socket, heardAt = Date.now(), watched = null;

function route() {
  const [view, uid] = location.hash.slice(1).split("/");
  return { view: Object.hasOwn(VIEWS, view) ? view : "workers", uid };
}

function draw() {
  patch(byId("views"), Object.keys(VIEWS).map((view) =>
    h("a.tab", { href: `#${view}`, "aria-current": view === route().view }, view[0].toUpperCase() + view.slice(1))));
  if (!state.workers) return drawBanner();
  const focused = document.activeElement, before = byId("output");
  const following = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 8;
  // Its lines would slide away under somebody who has scrolled up or is selecting.
  const held = before && watched === state.output.uid && (!following || before.contains(getSelection().anchorNode) && !getSelection().isCollapsed);
  if (state.nextOutput && !held) [state.output, state.nextOutput] = [state.nextOutput, null];
  drawTotals();
  patch(byId("needs"), needsView());
  byId("needs").hidden = !byId("needs").firstChild;
  patch(byId("view"), [VIEWS[route().view]()]);
  keepFocus(focused);
  drawBanner();
  byId("view").style.setProperty("--above", `${byId("view").offsetTop + 16}px`);
  const output = byId("output");
  if (output && (following || output !== before)) output.scrollTop = output.scrollHeight;
  watch(output ? chosenWorker().uid : "");
}

function drawTotals() {
  const needy = state.workers.filter((worker) => worker.needsOperator).length, tokens = sum(state.workers, (worker) => worker.tokens);
  const running = state.workers.filter((worker) => toneOf(worker) === "running").length;
  const unpriced = state.workers.some((worker) => worker.tokens && worker.costUsd === null);
  const spent = tokens && `${count(tokens)} tokens · ${unpriced ? "at least " : ""}$${sum(state.workers, (worker) => worker.costUsd).toFixed(2)}`;
  byId("totals").textContent = [state.workers.length && `${running} of ${state.workers.length} running`, spent].filter(Boolean).join(" · ");
  document.title = `${state.lost ? "(offline) " : needy ? `(${needy}) ` : ""}ecc`;
}

function drawBanner() {
  const { access } = state, banner = byId("banner");
  const since = new Date(heardAt).toLocaleTimeString();
  const [tone, text] = state.lost ? ["failed", `Lost the server. This is how things stood at ${since}. Trying again…`]
    : state.trouble ? ["failed", `Workers may not be as shown: ${state.trouble}`]
    : keysAreOff() ? ["needs", "There is no field to type in, so keys are ignored. Press Esc to use them."]
    : access?.readOnly ? ["queued", "This pane is read-only."]
    : access && !access.hasToken ? ["queued", "View only. To act, open the link that ecc control-pane printed."] : [];
  banner.hidden = !text;
  banner.className = tone ?? "";
  patch(banner, [text]);
  document.body.classList.toggle("lost", state.lost);
}

function watch(uid) {
  if (uid !== watched && socket.readyState === WebSocket.OPEN) socket.send((watched = uid));
}

function connect() {
  const mine = (socket = new WebSocket(`ws://${location.host}/api/live?token=${encodeURIComponent(token())}`));
  mine.onmessage = (event) => {
    const { output, ...news } = JSON.parse(event.data);
    if (news.access) rememberToken(news.access), (watched = null);
    Object.assign(state, news, { lost: false }, output && { nextOutput: output });
    heardAt = Date.now();
    draw();
  };
  mine.onclose = () => {
    mine.onmessage = mine.onclose = null;
    mine.close();
    state.lost = true;
    draw();
    setTimeout(connect, 1000);
  };
}

// Out of the address bar, where it would be seen and copied. Another user's browser needs it there to load the page.
function rememberToken(access) {
  if (access.hasToken) localStorage.token = token();
  if (access.ownUser) history.replaceState(null, "", `/${location.hash}`);
}

function switchTheme() {
  const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
state.drafts = JSON.parse(sessionStorage.drafts ?? "{}");
byId("theme").onclick = switchTheme;
byId("show-keys").onclick = showKeys;
addEventListener("keydown", onKey);
addEventListener("click", heedKeys);
addEventListener("hashchange", draw);
addEventListener("resize", draw);
// Another tab has been opened with a newer link.
addEventListener("storage", (event) => event.key === "token" && socket.onclose?.());
setInterval(() => {
  const silent = socket.readyState === WebSocket.OPEN && !state.lost && Date.now() - heardAt > SILENCE_SECONDS * 1000;
  if (silent) socket.onclose?.();
  else if (!document.hidden) draw();
}, 1000);
connect();
draw();
