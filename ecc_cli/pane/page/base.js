"use strict";
// Elements, requests and wording. Whatever comes from the server reaches the page as a text node, never as markup.

const SVG_TAGS = new Set(["svg", "g", "rect", "path", "line", "text", "title", "circle", "svg:a"]);
const state = { access: null, workers: null, output: {}, lost: false, drafts: {}, busy: new Set() };

// Describes an element. A `key` keeps it the same element when its siblings change.
function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null };
  return { tag, attributes, children: children.flat(Infinity).filter((child) => child || child === 0) };
}

// Makes an element's children match, changing as little as it can, so scroll, focus and typed text stay.
function patch(parent, wanted) {
  const keyed = new Map([...parent.childNodes].filter((node) => node.key).map((node) => [node.key, node]));
  const unkeyed = [...parent.childNodes].filter((node) => !node.key);
  const nodes = wanted.filter((one) => one || one === 0).map((one) => {
    const key = one.attributes?.key;
    const at = key ? -1 : unkeyed.findIndex((node) => node.tag === one.tag);
    return update((key ? keyed.get(key) : at >= 0 && unkeyed.splice(at, 1)[0]) || create(one), one);
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, at) => parent.childNodes[at] === node || parent.insertBefore(node, parent.childNodes[at] ?? null));
}

function create({ tag, attributes }) {
  if (!tag) return document.createTextNode("");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  return Object.assign(node, { tag, key: attributes.key, given: {} });
}

function update(node, wanted) {
  if (!wanted.tag) {
    if (node.data !== String(wanted)) node.data = wanted;
    return node;
  }
  const { key, value, ...attributes } = wanted.attributes;
  for (const name of Object.keys({ ...node.given, ...attributes })) {
    const given = attributes[name];
    // A handler that returned false would cancel its event.
    if (name.startsWith("on")) node[name] = given ? (event) => void given(event) : null;
    else if (given === node.given[name]) continue;
    else if (given == null || given === false) node.removeAttribute(name);
    else node.setAttribute(name, given === true ? "true" : given);
  }
  node.given = attributes;
  patch(node, wanted.children);
  if (value !== undefined && node.value !== value) node.value = value;
  return node;
}

const byId = (id) => document.getElementById(id);
const token = () => new URLSearchParams(location.search).get("token") || localStorage.token || "";
const canAct = () => Boolean(state.access?.hasToken && !state.access.readOnly && !state.lost);

async function ask(path, body) {
  const options = { headers: { authorization: `Bearer ${token()}` } };
  const reply = await fetch(`/api/${path}`, body ? { ...options, method: "POST", body: JSON.stringify(body) } : options)
    .then((response) => response.json())
    .catch(() => ({ error: "The server did not answer" }));
  if (!reply.ok) throw new Error([reply.error, reply.hint].filter(Boolean).join(" — "));
  return reply;
}

// Resolves to whether it was done. Its button is off meanwhile.
async function act(path, body = {}) {
  if (!canAct() || state.busy.has(path)) return false;
  state.busy.add(path);
  draw();
  try {
    const { message, setback } = await ask(path, body);
    if (message) notify(message, "completed");
    if (setback) notify(setback, "failed");
    return true;
  } catch (error) {
    notify(error.message, "failed");
    return false;
  } finally {
    state.busy.delete(path);
    draw();
  }
}

let notices = [];

// A failure stays until it is dismissed.
function notify(text, tone) {
  const notice = { text, tone, key: String(Math.random()) };
  const show = (kept) => {
    notices = kept.slice(-4);
    patch(byId("notices"), notices.map((one) =>
      h("div.notice.card.bar", { key: one.key, class: one.tone }, h("span.grow.wrap", {}, one.text),
        h("button.quiet", { "aria-label": "Dismiss", onclick: () => show(notices.filter((n) => n !== one)) }, "✕"))));
  };
  show([...notices, notice]);
  if (tone !== "failed") setTimeout(() => show(notices.filter((one) => one !== notice)), 5000);
}

// Resolves to the form's values, or to null if it is called off. Cancel has the focus unless the content asks for it, so
// that no key of ordinary typing agrees.
function converse(title, content, verb) {
  const dialog = byId("dialog"), agree = () => (dialog.agreed = true);
  dialog.replaceChildren();
  patch(dialog, [h("form.stack", { method: "dialog" }, h("h2.wrap", {}, title), content,
    h("div.bar", {}, h("span.grow.dim", {}, verb && "Ctrl+Enter confirms"),
      h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, verb ? "Cancel" : "Close"),
      verb && h("button.primary", { type: "submit", onclick: agree }, verb)))]);
  dialog.agreed = false;
  dialog.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.preventDefault(), agree(), dialog.close();
  };
  dialog.showModal();
  document.activeElement.select?.();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.agreed ? Object.fromEntries(new FormData(dialog.firstChild)) : null);
  });
}

const count = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const shorten = (text, width) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);
const sum = (list, part) => list.reduce((total, one) => total + (part(one) || 0), 0);

function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(seconds))}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

function toneOf(worker) {
  if (["failed", "interrupted"].includes(worker.state)) return "failed";
  return worker.needsOperator ? "needs" : worker.state === "starting" ? "running" : worker.state;
}

const stateOf = (worker) => worker.attention ?? (worker.landed ? "merged" : worker.activity ?? worker.state);
const linkTo = (worker) => `#workers/${worker.uid}`;

function empty(title, advice, ...commands) {
  return h("div.card.empty", {}, h("h2", {}, title), h("p.dim", {}, advice), commands.map((line) => h("code", {}, line)));
}

const noWorkers = () =>
  empty("No workers yet", "Start some in a repository. They appear here at once.", 'ecc run --agent claude "add a login route"');

function bySession(workers) {
  const sessions = new Map();
  for (const worker of workers) sessions.set(worker.session, [...(sessions.get(worker.session) ?? []), worker]);
  return [...sessions];
}
