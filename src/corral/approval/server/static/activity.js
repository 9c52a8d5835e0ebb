// Each project's conversations and steps, what was refused or missed, and undo and rewind.

import { call } from "./api.js";
import { answering, button, byId, commandNode, diffNode, element, holdAnswers, notes, pillLine, plural, sentence, when } from "./dom.js";
import { described } from "./requests.js";

const PAGE = 30;
const STATES = {
  undone: "Undone",
  rewound: "Rewound",
  evicted: "Evicted",
  running: "Still running",
  interrupted: "Interrupted",
};

let project = null;
let length = PAGE;

/** `report` is what an undo or rewind has just done. */
export async function show(report) {
  const { projects } = await call("projects");
  if (!projects.length) return byId("activity").replaceChildren(element("p", "quiet", "Nothing has run under corral yet."));
  if (!projects.some(({ key }) => key === project)) project = projects[0].key;
  const { steps, refused, missed, more } = await call(`projects/${project}?steps=${length}`);
  const older = button("plain", "Show older", () => {
    length += 3 * PAGE;
    reload();
  });
  const stopped = [...missed.map((entry) => element("li", "", ...described(entry))), ...refused.map(refusalRow)];
  const conversations = [...Map.groupBy(steps, (step) => step.conversation)].map(([name, own]) =>
    section(name ? `Conversation ${name}` : "Outside any conversation", own.map(stepRow)),
  );
  const nothing = !steps.length && element("p", "quiet", "No step has changed anything here.");
  byId("activity").replaceChildren(
    chooser(projects),
    report ?? "",
    element("div", "columns", element("div", "", ...conversations, nothing, more && older), stopped.length > 0 && section("Refused or missed", stopped)),
  );
  report?.focus();
}

const reload = () => show().catch((error) => (byId("link-note").textContent = error.message));
const section = (title, rows) => element("section", "", element("h2", "section-title", title), element("ol", "rows", ...rows));

function chooser(projects) {
  const select = element("select", "", ...projects.map(({ key, name }) => new Option(name, key, false, key === project)));
  select.onchange = async () => {
    [project, length] = [select.value, PAGE];
    await reload();
    byId("activity").querySelector("select").focus();
  };
  return element("label", "chooser quiet", "Project", select);
}

function refusalRow({ time, command, refusal, conversation }) {
  const where = conversation && `conversation ${conversation}`;
  return element("li", "", pillLine("bad", "Refused", when(time)), commandNode(command, "part"), notes(sentence(refusal), where));
}

function stepRow(step) {
  const path = `projects/${project}/steps/${step.id}`;
  const panel = element("div", "step");
  const open = (build) => async ({ target }) => {
    const close = () => {
      panel.replaceChildren();
      target.focus();
    };
    panel.onkeydown = ({ key }) => void (key === "Escape" && close());
    panel.replaceChildren(element("p", "quiet", "Working…"));
    panel.replaceChildren(...(await build(close).catch((error) => [failure(error)])));
    panel.querySelector("button")?.focus({ preventScroll: true });
    holdAnswers();
  };
  const diff = async (close) => [diffNode((await call(`${path}/diff`)).diff || "No file differs."), button("small", "Close", close)];
  const change = ({ path, change, from }) =>
    element("li", "", element("code", "", from ? `${from} → ${path}` : path), element("span", change, change));
  const unshown = step.change_count - step.changes.length;
  const label = STATES[step.state] ?? (step.undoes ? "Took a step back" : plural(step.change_count, "change"));
  return element(
    "li",
    "",
    pillLine(step.state in STATES ? "neutral" : "good", label, `${when(step.time)} · ${step.id}`),
    commandNode(step.command, "part"),
    step.change_count > 0 && element("ul", "losses", ...step.changes.map(change)),
    notes(unshown > 0 && `and ${unshown.toLocaleString("en")} more`, step.background && "in the background", ...step.git),
    ...step.unasked.map((what) => element("p", "warn", `Passed without a question: ${what}`)),
    ...step.outward.map((what) => element("p", "warn", `Cannot be taken back: ${what}`)),
    element(
      "div",
      "actions",
      button("small", "Diff", open(diff)),
      button("small", "Undo…", open((close) => preview(`${path}/undo`, "Undo", "Preview. Undo would give back what this step lost:", close))),
      button("small", "Rewind…", open((close) => preview(`${path}/rewind`, "Rewind", "Preview. Rewind would take back this step and all later ones, in every conversation:", close))),
    ),
    panel,
  );
}

async function preview(path, label, words, close) {
  const { lines, complete, plan } = await call(path, {});
  const actions = element("div", "actions", button("", "Back", close));
  const confirm = answering("danger", label, async () => {
    confirm.disabled = true;
    try {
      const done = await call(path, { confirm: plan });
      const headline = done.complete ? `${label} done.` : `${label} incomplete: not everything is back.`;
      const report = element("div", "step report", element("h3", done.complete ? "good" : "bad", headline), diffNode(done.lines.join("\n")));
      await show(Object.assign(report, { tabIndex: -1 }));
    } catch (error) {
      actions.after(failure(error));
    }
  });
  if (lines.length) actions.append(confirm);
  const warning = element("p", "warn", !complete && "Not everything can be put back.");
  return [element("p", "", words), diffNode(lines.join("\n") || "There is nothing to take back."), warning, actions];
}

const failure = (error) => Object.assign(element("p", "error", sentence(error.message)), { role: "alert" });
