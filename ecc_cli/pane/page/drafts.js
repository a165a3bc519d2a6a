// Words that are not sent yet. They are kept by the worker's name, so they outlive a reload, a gate and a run.

const outbox = {};

function draftBox(name, placeholder, submit) {
  const remember = (event) => setDraft(name, event.target.value);
  const onEnter = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && (event.preventDefault(), submit());
  return h("textarea", { id: "draft", rows: 1, placeholder, "aria-label": placeholder, value: state.drafts[name] ?? "",
    disabled: !state.access.hasToken || state.access.readOnly, oninput: remember, onkeydown: onEnter });
}

// In place of a box that has gone.
function unsent(name) {
  return state.drafts[name] && h("div.compose.bar", { key: "unsent" },
    h("p.grow.prose.reason", {}, h("span.dim", {}, "Not sent: "), state.drafts[name]),
    h("button", { onclick: () => setDraft(name, "") }, "Discard"));
}

function setDraft(name, text) {
  if (text) state.drafts[name] = text;
  else delete state.drafts[name];
  sessionStorage.drafts = JSON.stringify(state.drafts);
  draw();
}

// The box is free at once. Messages go in order, and one that fails comes back with those behind it.
async function submitDraft(name, path) {
  const text = state.drafts[name];
  if (!text?.trim() || !canAct()) return;
  setDraft(name, "");
  const waiting = (outbox[path] ??= []);
  if (waiting.push(text) > 1) return;
  while (waiting.length && (await act(path, { text: waiting[0] }))) waiting.shift();
  if (waiting.length) setDraft(name, [...waiting.splice(0), state.drafts[name]].filter(Boolean).join("\n"));
}
