// Grants, lasting rules and unused approvals.

import { call } from "./api.js";
import { answering, byId, commandNode, element, holdAnswers, notes, pillLine, sentence, span, when } from "./dom.js";

const KINDS = { lasting: "Always", rule: "For an hour", plan: "Step of a plan", approval: "Approved once, unused" };

export async function show() {
  const { allowed } = await call("allowed");
  const nothing = element("li", "quiet", "There are no grants, lasting rules or unused approvals.");
  byId("allowances").replaceChildren(...(allowed.length ? allowed.map(row) : [nothing]));
  holdAnswers();
}

function row(entry) {
  const failure = Object.assign(element("p", "error"), { role: "alert" });
  const revoke = answering("small", entry.kind === "plan" ? "Revoke the plan" : "Revoke", async () => {
    try {
      await call(`allowed/${entry.id}/revoke`, {});
      revoke.textContent = "Revoked";
      revoke.disabled = true;
      failure.textContent = "";
    } catch (error) {
      failure.textContent = error.status ? `Not revoked: ${error.message}.` : error.message;
    }
  });
  const lasts = entry.time ? `since ${when(entry.time)}` : `${span(entry.expires_seconds)} left`;
  return element(
    "li",
    "",
    pillLine(entry.kind === "lasting" ? "warn" : "good", KINDS[entry.kind], lasts),
    entry.command ? commandNode(entry.command, "part") : element("p", "", entry.kind === "rule" ? sentence(entry.words) : entry.words),
    element("div", "line", notes(`in ${entry.project}`, `by ${entry.by}`), revoke),
    failure,
  );
}
