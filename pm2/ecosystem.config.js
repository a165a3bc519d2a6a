// Keeps ecc's supervisor, control pane and MCP server running under PM2:  pm2 start pm2/ecosystem.config.js
//
// ECC_BIN   the ecc to run, as a path or a name. Default: the first on the PATH that is not the Node ECC.
// ECC_HOME  the state folder to supervise. Default: the same as ecc's.
// ECC_PANE_PORT, ECC_MCP_PORT  Default: 8765 and 18801.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

function isNodeScript(file) {
  return /^#!.*[/ ]node(\s|$)/.test(fs.readFileSync(file, "latin1").split("\n", 1)[0]);
}

function findEcc() {
  const name = process.env.ECC_BIN || "ecc";
  const folders = name.includes("/") ? ["."] : (process.env.PATH || "").split(path.delimiter);
  const found = folders.map((folder) => path.resolve(folder, name)).find((f) => isProgram(f) && !isNodeScript(f));
  if (!found) {
    console.error(`error: cannot find ecc-orchestrator's command as ${name}`);
    console.error("hint: set ECC_BIN to its path; the Node ECC has the same name, and is passed over");
    process.exit(1);
  }
  return found;
}

// The supervisor starts in another folder. It expands ~ itself.
const home = process.env.ECC_HOME;
const env = home ? { ECC_HOME: home.startsWith("~") ? home : path.resolve(home) } : {};

// A git hook or tmux window that inherited PM2's channel would break any Node program in it.
const withoutChannel = 'unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE; exec "$@"';

function app(name, command, settings) {
  return {
    name,
    // ecc's first line names its own interpreter. It is an argument because PM2 splits a script's path at spaces.
    script: "/bin/sh",
    args: ["-c", withoutChannel, "sh", findEcc(), ...command],
    interpreter: "none",
    cwd: os.homedir(),
    env,
    // Signal that process alone: the tmux server and the workers must outlive it.
    treekill: false,
    exp_backoff_restart_delay: 100,
    ...settings,
  };
}

// A server prints its token, and other users can read PM2's own logs.
function server(name, command, port) {
  const logs = path.resolve(process.env.PM2_HOME || path.join(os.homedir(), ".pm2"), "ecc-private");
  fs.mkdirSync(logs, { recursive: true, mode: 0o700 });
  return app(name, port ? [...command, "--port", port] : command, { out_file: path.join(logs, `${name}.log`) });
}

module.exports = {
  apps: [
    app("ecc-supervisor", ["supervisor", "run", "--take-over"]),
    server("ecc-control-pane", ["control-pane", "--no-open"], process.env.ECC_PANE_PORT),
    server("ecc-mcp", ["mcp"], process.env.ECC_MCP_PORT),
  ],
};
