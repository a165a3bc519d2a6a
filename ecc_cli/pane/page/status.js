// Every section of `ecc status`.

function panel(title, badge, figures, rows, ifNone) {
  return h("section.card.padded.stack", {},
    h("div.bar", {}, h("h2.grow", {}, title), badge && h("span.chip", { class: ["ok", "healthy"].includes(badge) ? "completed" : badge !== "missing" && "needs" }, badge)),
    h("dl.figures", {}, Object.entries(figures).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
    rows.length ? h("ul.rows", {}, rows.slice(0, 10).map(([first, second]) => h("li.bar", {}, h("span.cut.grow", { title: first }, first), h("span.dim.cut", {}, second)))) : h("p.dim", {}, ifNone));
}

function statusView() {
  const { readiness, activeSessions, skillRuns, installHealth, governance, workItems, githubCoordination: epics } = state.status;
  const runs = skillRuns.summary, stages = ["Available", "Claimed", "Ready", "Blocked", "Validated", "Published"];
  return h("div.stack", { key: "status" }, h("div.panels", {},
    panel("Readiness", readiness.status, {
      "Attention items": readiness.attentionCount, Workers: readiness.workersNeedingOperator, "Skill runs": readiness.failedSkillRuns,
      Installs: readiness.warningInstallations, Governance: readiness.pendingGovernanceEvents, "Work items": readiness.blockedWorkItems,
    }, readiness.workers.map((worker) => [worker.id, worker.attention]), "No worker needs you."),
    panel("Active sessions", null, { Active: activeSessions.activeCount },
      activeSessions.sessions.map((session) => [session.id, `${session.harness} · ${plural(session.workerCount, "worker")}`]), "None is active."),
    panel(`Skill runs, last ${skillRuns.windowSize}`, null,
      { Success: runs.successCount, Failure: runs.failureCount, Unknown: runs.unknownCount, "Success rate": runs.successRate === null ? "–" : `${runs.successRate}%` },
      skillRuns.recent.map((run) => [run.skillId, run.outcome]), "No skill has been used yet."),
    panel("Install health", installHealth.status, { Targets: installHealth.totalCount, Healthy: installHealth.healthyCount, Warning: installHealth.warningCount },
      installHealth.installations.map((install) => [install.targetRoot, install.status]), "ecc install adds the slash commands."),
    panel("Governance", null, { Pending: governance.pendingCount },
      governance.events.map((event) => [event.payload?.worker ?? event.sessionId ?? event.id, event.eventType]), "Nothing is pending."),
    panel("Work items", null, { Open: workItems.openCount, Blocked: workItems.blockedCount, Closed: workItems.closedCount },
      workItems.items.map((item) => [item.title, item.status]), "There are none."),
    panel("GitHub epics", epics.staleUntil && "stale", Object.fromEntries(stages.map((stage) => [stage, epics[`${stage.toLowerCase()}Count`]])),
      epics.recent.map((item) => [item.title, item.metadata?.coordination?.status ?? item.status]), "ecc epic list brings them in.")),
    h("p.dim.wrap", {}, `Store: ${state.status.dbPath}`));
}
