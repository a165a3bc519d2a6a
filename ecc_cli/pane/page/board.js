// Work items and epics, in lanes.

const LANES = { ready: ["Ready", "queued"], running: ["In progress", "running"], blocked: ["Blocked", "needs"], done: ["Done", "completed"] };
const isEpic = (item) => item.source === "github-epic";
const pathOf = (item) => `work-items/${encodeURIComponent(item.id)}`;

function boardView() {
  const { items, kanban, totalCount } = state.board;
  if (!totalCount) {
    return empty("No work items yet", "Bring them in from GitHub, or add your own.", "ecc work-items sync-github", "ecc epic list", 'ecc work-items upsert --title "Review the contract"');
  }
  return h("div.stack", { key: "board" },
    h("div.lanes", {}, Object.entries(LANES).map(([lane, [name, tone]]) => h("section.lane", { "aria-label": name },
      h("h2.bar", { class: tone }, h("span.dot"), name, h("span.dim", {}, kanban[lane])),
      h("ul", {}, items.filter((item) => item.kanbanState === lane).map(itemCard)),
      !kanban[lane] && h("p.dim", {}, "Nothing here.")))),
    totalCount > items.length && h("p.dim", {}, `These are the ${items.length} that changed last, of ${totalCount}.`));
}

function itemCard(item) {
  const tasks = item.metadata.coordination?.tasks, progress = Array.isArray(tasks) && tasks.length > 0 && `${tasks.filter((task) => task?.done).length}/${tasks.length} tasks`;
  const facts = [isEpic(item) ? item.metadata.coordination?.status : item.status, progress, item.priority !== "normal" && item.priority, item.owner];
  return h("li.card.item", { key: item.id, "data-item": item.id, tabindex: -1 },
    h("strong.wrap", {}, /^https?:\/\//i.test(item.url) ? h("a", { href: item.url, target: "_blank", rel: "noreferrer" }, shorten(item.title, 300)) : shorten(item.title, 300)),
    h("p.dim.wrap", {}, facts.filter(Boolean).join(" · ")),
    h("div.bar", {}, h("span.chip.cut", { class: isEpic(item) && "running" }, isEpic(item) ? "epic" : shorten(item.source, 16)), h("span.grow"),
      !item.owner && item.kanbanState !== "done" && h("button", { key: "claim", "data-of": item.id, disabled: !canAct(), onclick: () => claim(item) }, "Claim"),
      !isEpic(item) && h("button", { key: "move", "data-of": item.id, disabled: !canAct(), onclick: () => move(item) }, "Move")));
}

// A card that changes lane is made anew.
function followCard(gone) {
  const card = [...document.querySelectorAll("[data-item]")].find((one) => one.dataset.item === gone.dataset.of);
  (card?.querySelector("button:last-child") ?? card)?.focus({ preventScroll: true });
}

async function move(item) {
  const choices = Object.entries(LANES).map(([lane, [name]]) => h("label.bar", {},
    h("input", { type: "radio", name: "lane", value: lane, checked: lane === item.kanbanState, autofocus: lane === item.kanbanState }), name));
  const given = await converse(`Move ${shorten(item.title, 100)}?`, choices, "Move");
  if (given && given.lane !== item.kanbanState) act(`${pathOf(item)}/move`, given);
}

async function claim(item) {
  const name = h("label.bar", {}, "Owner", h("input.grow", { name: "owner", autofocus: true, value: localStorage.owner ?? state.access.user }));
  const given = await converse(`Claim ${shorten(item.title, 100)}?`, isEpic(item) ? h("p", {}, "It is claimed on GitHub in your name, with a comment there.") : name, "Claim");
  if (given?.owner) localStorage.owner = given.owner;
  if (given) act(`${pathOf(item)}/claim`, { ...given, as: "human" });
}
