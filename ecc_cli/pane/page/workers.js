// Who needs the operator, the list of workers, and the chosen one.

const WHY = {
  permission: "Asks for permission", question: "Has a question", trust: "Asks whether to trust its folder",
  idle: "Has stopped to wait", stuck: "Seems stuck", loop: "Is going in circles", budget: "Has used its budget",
  failed: "Failed", interrupted: "Was interrupted", dependency: "Is held up", conflict: "Was not merged", gate: "Waits at a gate",
};
const IN_ITS_PANE = ["permission", "question", "trust"];
const DIFF_SECONDS = 3;
const shown = { filter: "", tabs: {}, fetched: {}, chosen: null };

function needsView() {
  const needy = state.workers.filter((worker) => worker.needsOperator);
  if (!needy.length) {
    return state.workers.length ? [h("h2.bar.completed", {}, h("span.dot"), "Nobody needs you")] : [];
  }
  return [
    h("h2", {}, `${needy.length} ${needy.length === 1 ? "needs" : "need"} you`),
    h("ul", {}, needy.map((worker) => h("li", { key: worker.uid },
      h("a.need.card", { class: toneOf(worker), href: linkTo(worker), title: worker.detail },
        h("span.bar", {}, h("strong.cut.grow", {}, worker.id), h("span.chip", {}, WHY[worker.attention])),
        h("span.cut.dim", {}, (worker.attention === "failed" && worker.lastLines.at(-1)) || worker.detail))))),
  ];
}

function listed() {
  const words = shown.filter.toLowerCase().split(/\s+/);
  const text = (worker) => `${worker.id} ${worker.state} ${stateOf(worker)} ${worker.agent ?? ""}`.toLowerCase();
  return bySession(state.workers.filter((worker) => words.every((word) => text(worker).includes(word))));
}

// With none in the address, the last choice stays, even once it is torn down: it never changes under the operator's hands.
function chosenWorker() {
  const uid = route().uid ?? shown.chosen?.uid ?? state.workers[0]?.uid, worker = state.workers.find((one) => one.uid === uid);
  if (uid !== shown.chosen?.uid) shown.chosen = { uid, id: worker?.id };
  return worker;
}

function goneView() {
  const forget = (event) => {
    event.preventDefault();
    history.pushState(null, "", "#workers");
    shown.chosen = null;
    draw();
  };
  return h("section.card.detail", { key: "gone" },
    h("div.empty", {}, h("p", {}, "That worker has been torn down."), h("a", { href: "#workers", onclick: forget }, "Show the others")),
    unsent(shown.chosen.id));
}

function workersView() {
  if (!state.workers.length && !state.drafts[shown.chosen?.id]) return (shown.chosen = null), noWorkers();
  const chosen = chosenWorker(), sessions = listed();
  const filter = (event) => ((shown.filter = event.target.value), draw());
  return h("div.split", { key: "workers", class: route().uid && "opened" },
    h("section.card.list", { "aria-label": "Workers" },
      h("input", { id: "filter", type: "search", placeholder: "Filter by name or state", "aria-label": "Filter", value: shown.filter, oninput: filter }),
      h("ul", { id: "list" }, sessions.map(([name, workers]) => h("li", { key: name }, sessionRow(name, workers),
        h("ul", {}, workers.map((worker) => workerRow(worker, worker === chosen)))))),
      !sessions.length && h("p.padded.dim", {}, "No worker matches.")),
    chosen ? detailView(chosen) : goneView());
}

function sessionRow(name, workers) {
  const done = workers.filter((worker) => worker.state === "completed").length;
  return h("div.session.bar", {}, h("h3.cut.grow", {}, name), h("span.dim", {}, `${done}/${workers.length} done`));
}

function workerRow(worker, isChosen) {
  const took = worker.startedAt && duration(((Date.parse(worker.endedAt) || Date.now()) - Date.parse(worker.startedAt)) / 1000);
  return h("li", { key: worker.uid },
    h("a.worker", { class: toneOf(worker), href: linkTo(worker), "aria-current": isChosen, tabindex: isChosen ? null : -1 },
      h("span.dot"), h("strong.cut", {}, worker.name), h("span.figure.toned", {}, stateOf(worker)),
      h("span.under.cut.dim", {}, worker.detail && worker.detail !== worker.activity ? worker.detail : worker.task),
      h("span.figure.dim", {}, [worker.tokens && count(worker.tokens), took].filter(Boolean).join(" · "))));
}

function tabOf(worker) {
  const tab = shown.tabs[worker.gate?.id ?? worker.uid];
  return tab ?? (worker.gate ? "Gate" : "Output");
}

function showTab(worker, tab) {
  shown.tabs[worker.gate?.id ?? worker.uid] = tab;
  draw();
}

function detailView(worker) {
  const tab = tabOf(worker), tabs = [worker.gate && "Gate", "Output", "Diff", "Task"].filter(Boolean);
  const facts = [worker.agent ?? "command", worker.branch, worker.tokens && `${count(worker.tokens)} tokens`, worker.cost];
  const button = (action, label) => worker.can.includes(action) &&
    h("button", { key: action, disabled: !canAct() || state.busy.has(`workers/${worker.uid}/${action}`), onclick: () => confirmAndDo(worker, action) }, label);
  return h("section.card.detail", { key: worker.uid, class: toneOf(worker), "aria-label": "Chosen worker" },
    h("div.head", {},
      h("a.back", { href: "#workers" }, "‹ All workers"),
      h("div.bar.wrapping", {}, h("h2.wrap", {}, worker.id), h("span.chip", {}, stateOf(worker)), h("span.grow"),
        button("merge", "Merge"), button("restart", "Restart"), button("stop", "Stop")),
      h("p.dim.cut", {}, facts.filter(Boolean).join(" · ")),
      worker.detail !== (worker.activity ?? "") && h("p.reason.wrap", { key: "reason", class: worker.needsOperator && "toned" }, worker.detail),
      IN_ITS_PANE.includes(worker.attention) && h("p.dim.wrap", { key: "attach" }, "Answer it in its pane: ", h("code", {}, `ecc attach ${quoted(worker.id)}`)),
      worker.warning && h("p.wrap.needs.toned", { key: "warning" }, worker.warning)),
    h("nav", { "aria-label": "About this worker" }, tabs.map((name) =>
      h("button.tab", { key: name, "aria-current": name === tab, onclick: () => showTab(worker, name) }, name)),
      tab === "Output" && h("span.limit.cut.dim", {}, "The last 200 lines at most; ", h("code", {}, "ecc logs"), " has the rest")),
    h("pre.text", { key: `${tab} ${worker.gate?.id}`, id: tab.toLowerCase(), tabindex: 0, class: tab === "Task" && "prose" }, TABS[tab](worker)),
    worker.gate ? gateForm(worker, tab === "Gate") : worker.can.includes("send") ? sendForm(worker) : unsent(worker.id));
}

const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const faint = (text) => h("span.prose.dim", {}, text);

const TABS = {
  Output: (worker) => (state.output.uid !== worker.uid ? faint("Loading…") : state.output.text || faint("It has printed nothing yet.")),
  Diff: (worker) => fetched(`workers/${worker.uid}/diff`, (reply) => (reply.diff.lines.length ? diffLines(reply.diff) : faint("It has changed nothing yet."))),
  Gate: (worker) => fetched(`gates/${encodeURIComponent(worker.gate.id)}`, (reply) => [reply.lines.map((line) => h("span.prose", {}, line)), diffLines(reply.diff)]),
  Task: (worker) => [fetched(`workers/${worker.uid}/task`, (reply) => reply.task), worker.report && `\n\nReport\n${worker.report.summary}`, `\n\nWorktree\n${worker.worktree}`],
};

// What is slow or long is fetched while it is in view, and again every few seconds.
function fetched(path, present) {
  if (shown.fetched.path !== path) shown.fetched = { path, at: 0 };
  const entry = shown.fetched;
  if (Date.now() - entry.at > DIFF_SECONDS * 1000 && !state.lost && !document.hidden) {
    entry.at = Infinity;
    ask(path).then((reply) => ((entry.ok = true), present(reply)), (error) => ((entry.ok = false), faint(error.message))).then((view) => {
      Object.assign(entry, { view, at: Date.now() });
      draw();
    });
  }
  return entry.view ?? faint("Loading…");
}

function diffLines({ lines, note }) {
  let inHunk = false;
  const kindOf = (line) => {
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff --git"));
    return line.startsWith("diff --git") ? "file" : inHunk ? { "@": "hunk", "+": "added", "-": "removed" }[line[0]] : "dim";
  };
  const warning = note && h("span.prose.needs.toned", {}, note);
  return [warning, lines.map((line) => h("span", { class: kindOf(line) }, line || " ")), warning];
}

function sendForm({ id, uid }) {
  const send = () => submitDraft(id, `workers/${uid}/send`);
  return h("div.compose.bar", { key: "send" }, draftBox(id, "Send a message", send),
    h("button.primary", { disabled: !canAct() || !state.drafts[id], onclick: send }, "Send"));
}

function gateForm({ id, gate }, inView) {
  const path = `gates/${encodeURIComponent(gate.id)}`, revise = () => submitDraft(id, `${path}/revise`);
  const off = !canAct() || [...state.busy].some((busy) => busy.startsWith(path));
  const seen = inView && shown.fetched.path === path && shown.fetched.ok;
  const reject = async () => (await converse(`Reject ${gate.id}?`, h("p", {}, "The pipeline stops. Its work is kept."), "Reject")) && act(`${path}/reject`);
  return h("div.compose.bar.wrapping", { key: gate.id }, draftBox(id, "What should change?", revise),
    h("button", { disabled: off || !state.drafts[id], onclick: revise }, "Revise"),
    h("button", { disabled: off, onclick: reject }, "Reject"),
    h("button.primary", { disabled: off || !seen, title: !seen && "Look at the Gate tab first", onclick: () => act(`${path}/approve`) }, "Approve"));
}

const CONSEQUENCES = {
  stop: (worker) => h("p", {}, worker.isMerging ? "This calls off its merge. Its work is kept." : "Its processes are ended. Nothing is deleted, and it can be restarted."),
  restart: () => h("p", {}, "It starts again in its worktree. An agent goes on with its conversation."),
  merge: (worker) => [
    h("p", {}, `Its work, and what it builds on, lands once its check passes. Nothing is pushed.${worker.isRivalTry ? " This picks it over the other tries." : ""}`),
    h("label.bar", {}, h("input", { type: "checkbox", name: "squash" }), "As one commit"),
  ],
};

async function confirmAndDo(worker, action) {
  if (!canAct() || !worker?.can.includes(action)) return;
  const verb = action[0].toUpperCase() + action.slice(1);
  const answer = await converse(`${verb} ${worker.id}?`, CONSEQUENCES[action](worker), verb);
  if (answer) act(`workers/${worker.uid}/${action}`, { squash: Boolean(answer.squash) });
}
