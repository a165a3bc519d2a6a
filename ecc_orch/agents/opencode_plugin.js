// Runs inside OpenCode for one launch: tells ecc what it is doing, and fits ecc's permissions around the user's.
// OpenCode calls every export as a plugin, so there is only one.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";

const launch = process.env.ECC_OPENCODE_LAUNCH && JSON.parse(readFileSync(process.env.ECC_OPENCODE_LAUNCH, "utf8"));

// By tool argument. OpenCode's own rules would let an allowed command redirect its output there.
const WRITES_TO_GIT = {
  command: /(>\|?|--output=?)\s*\S*\.git(\/|["']?(\s|$))/,
  filePath: /(^|\/)\.git(\/|$)/,
  patchText: /^\*\*\* [\w ]+: (.*\/)?\.git(\/|$)/m,
};

const subagents = new Set();
const active = new Map(); // session id -> status, unless idle
const dialogs = new Map(); // request id -> request
let conversation, error, said, reported, resumed;

function follow({ type, properties: event }) {
  const session = event.sessionID ?? event.part?.sessionID;
  switch (type) {
    case "session.created":
    case "session.updated":
      if (event.info.parentID) subagents.add(event.info.id);
      break;
    case "session.status":
      if (event.status.type === "idle") {
        active.delete(session);
        for (const [id, dialog] of dialogs) if (dialog.sessionID === session) dialogs.delete(id);
      } else {
        if (!subagents.has(session) && !active.has(session)) [conversation, error, said] = [session];
        active.set(session, event.status);
      }
      break;
    case "session.error":
      if (session === conversation) error = event.error;
      break;
    case "message.part.updated":
      if (session === conversation && event.part.type === "text" && event.part.time?.end) said = event.part.text;
      // An error that it recovers from, as by compacting, is not how the turn ended.
      if (session === conversation && event.part.type === "step-start") error = undefined;
      break;
    case "permission.asked":
    case "question.asked":
      dialogs.set(event.id, event);
      break;
    case "permission.replied":
    case "question.replied":
    case "question.rejected":
      // A headless run's own output leaves out what its subagents were refused.
      if (launch.headless && event.reply === "reject")
        console.log(JSON.stringify({ type: "refused", request: dialogs.get(event.requestID) }));
      dialogs.delete(event.requestID);
  }
}

function report() {
  if (!conversation) return;
  const busy = active.has(conversation);
  const state = JSON.stringify({
    conversation,
    dialog: [...dialogs.values()].find((dialog) => dialog.questions || launch.asksPermission),
    retry: [...active.values()].find((status) => status.type === "retry"),
    busy,
    ...(busy ? {} : { background: active.size > 0, error, said }),
  });
  // Synchronously, so that reports arrive in order and the last is not lost at exit.
  if (state !== reported) spawnSync("/bin/sh", ["-c", launch.hook], { input: (reported = state) });
}

// The last matching rule wins, and "bash*" and "bash *" both match the tool "bash". So each spelling is a place in
// the order: ecc's guards, the user's rules, ecc's grants with the user's exceptions to them, then `ecc report`.
function withGrants(rules) {
  const result = { ...rules };
  for (const [tool, patterns] of Object.entries(launch.grants)) {
    const general = Object.keys(rules)
      .filter((key) => ["*", tool, `${tool}*`].includes(key))
      .map((key) => rules[key]["*"] ?? rules[key])
      .findLast((action) => typeof action === "string");
    if (general !== "ask") continue;
    const theirs = typeof rules[tool] === "object" ? Object.entries(rules[tool]) : [];
    const exceptions = theirs.slice(theirs.findIndex(([pattern]) => pattern === "*") + 1);
    result[`${tool} *`] = Object.fromEntries([...patterns.map((pattern) => [pattern, "allow"]), ...exceptions]);
  }
  result["bash *"] = { ...result["bash *"], "ecc report *": "allow" };
  return result;
}

function arrangePermissions(config) {
  const servers = launch.editing ? Object.keys(config.mcp ?? {}) : [];
  const guards = [...launch.guards, ...servers.map((name) => `${name.replace(/[^\w-]/g, "_")}_*`)];
  config.permission = withGrants({ ...Object.fromEntries(guards.map((key) => [key, "ask"])), ...config.permission });
  for (const agent of Object.values(config.agent ?? {}))
    if (Object.keys(agent.permission ?? {}).length) agent.permission = withGrants(agent.permission);
}

// The terminal interface ignores --prompt when it is given --session.
async function resume(client, { id, text }) {
  const { data } = await client.session.get({ path: { id } });
  await client.session.promptAsync({ path: { id }, body: { agent: data?.agent, parts: [{ type: "text", text }] } });
}

export const ecc = async ({ client }) => {
  if (!launch) return {};
  // Not awaited: OpenCode answers no request until its plugins have loaded.
  if (launch.resume) resumed ??= resume(client, launch.resume);
  return {
    config: async (config) => arrangePermissions(config),
    event: async ({ event }) => {
      follow(event);
      report();
    },
    // An OpenCode that the agent itself starts is not this worker.
    "shell.env": async (_, { env }) => {
      env.ECC_OPENCODE_LAUNCH = "";
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      if (!launch.editing || tool === "read") return;
      if (Object.entries(WRITES_TO_GIT).some(([name, pattern]) => pattern.test(args?.[name] ?? "")))
        throw new Error(launch.gitRefusal);
    },
  };
};
