// The task graph, the timeline, and tokens over time.

const NODE = { width: 176, height: 42, across: 232, down: 54, margin: 4 };
const LEGEND = { queued: "Queued", running: "Running", needs: "Needs you", completed: "Completed", failed: "Failed" };
const STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 604800];

const legend = () => h("div.bar.wrapping.legend", {}, Object.entries(LEGEND).map(([tone, name]) => h("span.bar", { class: tone }, h("span.dot"), name)));
const pictureWidth = () => byId("view").clientWidth - 48;
const inPlanOrder = (workers) => [...workers].sort((a, b) => a.depth - b.depth || a.position - b.position || a.uid.localeCompare(b.uid));
const sessionsByName = () => bySession(state.workers).sort(([a], [b]) => a.localeCompare(b));

function graphView() {
  if (!state.workers.length) return noWorkers();
  return h("div.stack", { key: "graph" }, conflictsCard(), sessionsByName().map(([name, workers]) =>
    h("section.card.padded.stack", { key: name }, h("div.bar.wrapping", {}, h("h2.grow.wrap", {}, name), legend()), h("div.picture", {}, graph(workers)))));
}

// By file, since ten workers in one file make 45 pairs.
function conflictsCard() {
  const files = new Map();
  for (const { workers, files: names } of state.conflicts) {
    for (const name of names) files.set(name, new Set([...(files.get(name) ?? []), ...workers]));
  }
  return h("section.card.padded.stack", { key: " conflicts" }, h("h2", {}, "Foreseen conflicts"),
    files.size
      ? h("ul.rows.clashes", {}, [...files].slice(0, 100).map(([name, workers]) =>
        h("li.wrap", {}, h("strong", {}, name), h("span.dim", {}, ` · ${[...workers].sort().join(", ")}`))))
      : h("p.dim", {}, "None. Uncommitted work is counted too."),
    files.size > 100 && h("p.dim", {}, `And ${files.size - 100} more files; see ecc conflicts.`));
}

// Those with dependencies stand in columns by depth, each as near its parents as there is room. The rest fill rows below.
function layOut(workers) {
  const known = new Set(workers.map((worker) => worker.uid)), places = new Map(), nextRow = [];
  const parents = (worker) => worker.dependsOn.filter((uid) => known.has(uid));
  const linked = new Set(workers.flatMap((worker) => (parents(worker).length ? [worker.uid, ...parents(worker)] : [])));
  const ordered = inPlanOrder(workers);
  for (const depth of new Set(ordered.filter((worker) => linked.has(worker.uid)).map((worker) => worker.depth))) {
    const wish = (worker) => Math.floor(sum(parents(worker), (uid) => places.get(uid).row) / (parents(worker).length || 1));
    const column = nextRow.push(0) - 1;
    for (const worker of ordered.filter((one) => linked.has(one.uid) && one.depth === depth).sort((a, b) => wish(a) - wish(b))) {
      const row = Math.max(wish(worker), nextRow[column]);
      nextRow[column] = row + 1;
      places.set(worker.uid, { worker, row, x: column * NODE.across });
    }
  }
  const top = Math.max(0, ...nextRow), pitch = NODE.width + 12, perRow = Math.max(1, Math.floor(pictureWidth() / pitch));
  ordered.filter((worker) => !linked.has(worker.uid)).forEach((worker, at) =>
    places.set(worker.uid, { worker, row: top + Math.floor(at / perRow), x: (at % perRow) * pitch }));
  for (const place of places.values()) Object.assign(place, { x: place.x + NODE.margin, y: place.row * NODE.down + NODE.margin });
  return places;
}

function graph(workers) {
  const places = layOut(workers), all = [...places.values()], middle = NODE.height / 2;
  const edges = all.flatMap((to) => to.worker.dependsOn.filter((uid) => places.has(uid)).map((uid) => {
    const from = places.get(uid), gap = NODE.across - NODE.width, bend = to.x - gap / 2, y = to.y + middle;
    return h("path.edge", { d: `M${from.x + NODE.width},${from.y + middle} H${to.x - gap} C${bend},${from.y + middle} ${bend},${y} ${to.x - 1},${y} m-6,-4 l6,4 l-6,4` });
  }));
  const nodes = all.map(({ worker, x, y }) => h("svg:a", { key: worker.uid, href: linkTo(worker), class: toneOf(worker) },
    h("title", {}, `${worker.name}: ${worker.detail || worker.state}`),
    h("rect.node", { x, y, width: NODE.width, height: NODE.height, rx: 7 }),
    h("text", { x: x + 10, y: y + 17, "font-weight": 600 }, shorten(worker.name, 21)),
    h("text.dim", { x: x + 10, y: y + 33 }, stateOf(worker))));
  const size = (axis, extent) => Math.max(...all.map((place) => place[axis])) + extent + NODE.margin;
  return h("svg", { width: size("x", NODE.width), height: size("y", NODE.height), "aria-label": "Task graph" }, h("g", {}, edges), nodes);
}

function timelineView() {
  if (!state.workers.length && !state.tokens.length) return noWorkers();
  return h("div.stack", { key: "timeline" },
    h("section.card.padded.stack", {}, h("div.bar", {}, h("h2.grow", {}, "Tokens over time"), h("span.dim", {}, `${count(sum(state.tokens, (one) => one[1]))} in 24 hours`)),
      state.tokens.length ? tokenChart() : h("p.dim", {}, "None yet. Tokens are counted for Claude Code, Codex, Gemini CLI and OpenCode.")),
    state.workers.length > 0 && h("section.card.padded.stack", {}, h("div.bar.wrapping", {}, h("h2.grow", {}, "Timeline"), legend()), h("div.picture", {}, timeline())));
}

// From a time in seconds to its x, and the rules and labels to draw.
function timeAxis(start, end, left, width, top, bottom) {
  const x = (at) => left + ((Math.max(at, start) - start) / (end - start)) * (width - left - 6);
  const step = STEPS.find((one) => x(start + one) - left > 85) ?? end - start;
  const shape = step >= 43200 ? { weekday: "short", hour: "2-digit" } : { hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined };
  const marks = [];
  for (let at = Math.ceil(start / step) * step; x(at) < width - 24; at += step) {
    marks.push(h("line.rule", { x1: x(at), x2: x(at), y1: top, y2: bottom }),
      h("text.dim", { x: x(at), y: top - 6, "text-anchor": "middle" }, new Date(at * 1000).toLocaleTimeString([], { ...shape, hourCycle: "h23" })));
  }
  return [x, h("g", {}, marks)];
}

function timeline() {
  const workers = sessionsByName().flatMap(([, members]) => inPlanOrder(members)), width = pictureWidth(), row = 22, top = 20;
  const changes = workers.flatMap((worker) => state.timeline[worker.uid] ?? []).map(([at]) => at);
  const isLive = workers.some((worker) => !worker.endedAt), now = Date.now() / 1000;
  const start = changes.reduce((a, b) => Math.min(a, b), now), last = isLive ? now : changes.reduce((a, b) => Math.max(a, b), start);
  const left = Math.min(220, width * 0.36), height = top + workers.length * row;
  const [x, axis] = timeAxis(start, Math.max(last + (last - start) * 0.02, start + 10), left, width, top, height);
  const rows = workers.map((worker, index) => {
    const phases = state.timeline[worker.uid] ?? [], y = top + index * row;
    return h("svg:a", { key: worker.uid, href: linkTo(worker) }, h("title", {}, worker.id),
      h("text", { x: 0, y: y + 15 }, shorten(left < 200 ? worker.name : worker.id, Math.floor(left / 7.2))),
      phases.map(([at, phase], next) => ["completed", "failed", "stopped"].includes(phase)
        ? h("circle.span", { class: phase, cx: x(at), cy: y + 11, r: 6 })
        : h("rect.span", { class: phase, x: x(at), y: y + 6, width: Math.max(1, x(phases[next + 1]?.[0] ?? now) - x(at)), height: 10, rx: 2 })));
  });
  return h("svg", { width, height, "aria-label": "Timeline" }, axis, rows);
}

function tokenChart() {
  const width = pictureWidth(), left = 46, top = 20, height = 140, end = Math.ceil(Date.now() / 60000) * 60;
  const start = Math.min(state.tokens[0][0], end - 1800);
  const step = STEPS.find((one) => one >= 60 && ((width - left) * one) / (end - start) >= 7), bars = new Map();
  for (const [at, tokens] of state.tokens) bars.set(at - (at % step), (bars.get(at - (at % step)) ?? 0) + tokens);
  const [x, axis] = timeAxis(start, end, left, width, top, height), most = Math.max(...bars.values());
  const tall = (tokens) => Math.max(1, ((height - top - 6) * tokens) / most);
  return h("svg", { width, height: height + 2, role: "img", "aria-label": "Tokens over time" }, axis,
    h("text.dim", { x: left - 8, y: top + 12, "text-anchor": "end" }, count(most)), h("text.dim", { x: left - 8, y: height, "text-anchor": "end" }, "0"),
    h("line.rule", { x1: left, x2: width, y1: height, y2: height }),
    [...bars].map(([at, tokens]) => h("rect.span.running", { x: x(at), y: height - tall(tokens), width: Math.max(1, Math.min(x(at + step), width) - x(at) - 2), height: tall(tokens), rx: 2 },
      h("title", {}, `${tokens.toLocaleString("en")} tokens in ${duration(step)}`))));
}
