// One request. Its card is built once and keeps its size, so that nothing moves while a person aims at it.

import { call } from "./api.js";
import { byId, commandNode, diffNode, element, holdAnswers, plural, sentence, setText, span } from "./dom.js";

const NAMES_SHOWN = 6;
const FINDINGS_SHOWN = 3;
const URGENT_SECONDS = 20;

export class Card {
  /** `refresh` is awaited after each answer. */
  constructor(request, refresh) {
    this.node = byId("card").content.firstElementChild.cloneNode(true);
    this.node.dataset.id = request.id;
    this.refresh = refresh;
    this.longestWait = 1;
    // Why this page's last answer failed.
    this.failure = "";
    this.describe(request);
    this.listen(request);
  }

  part(name) {
    return this.node.querySelector(`.${name}`);
  }

  describe(request) {
    const risks = new Set(request.findings.map((finding) => finding.risk));
    const risk = ["destructive", "outward"].find((name) => risks.has(name)) ?? "needs approval";
    this.node.dataset.risk = this.part("risk").textContent = risk;
    if (request.further) this.part("headline").textContent = `A yes covers all its further ${request.further.kind}`;
    this.part("reach").textContent = request.reach.replaceAll("`", "");
    this.part("what").append(commandNode(request.command));
    this.part("place").append("in ", element("code", "", request.folder), ` · ${request.asker}`);
    this.part("findings").append(...folded(request.parts.map(findingNode), FINDINGS_SHOWN, "reason"));
    const facts = {
      "Reason given": request.reason,
      "Caught in": request.process,
      Conversation: request.conversation,
      Request: `${request.id}, policy ${request.policy}${request.remote ? ", from a runner" : ""}`,
    };
    for (const [name, value] of Object.entries(facts)) {
      if (value) this.part("facts").append(element("dt", "", name), element("dd", "", value));
    }
    this.part("dry-run").hidden = !request.diff;
    this.part("dry-run").append(diffNode(request.diff));
    this.part("hour").hidden = !request.grantable;
    this.part("always").hidden = !request.always.length;
  }

  listen({ id, sha256, grants, always }) {
    const approve = (more) => this.send(`requests/${id}/approve`, { sha256, ...more });
    const confirm = (opener, words, rules, label, more) => {
      this.part("confirm-words").textContent = words;
      this.part("confirm-rules").replaceChildren(...rules.map((rule) => element("li", "", rule)));
      this.part("confirmed").textContent = label;
      this.part("confirmed").onclick = () => approve(more);
      this.show(this.part("confirm"), opener);
    };
    this.part("approve").onclick = () => approve();
    this.part("reject").onclick = ({ target }) => this.show(this.part("why"), target);
    this.part("hour").onclick = ({ target }) => {
      const words = "Approve it, and for an hour allow in this workspace, whatever the targets:";
      confirm(target, words, grants.map(sentence), "Allow for an hour", { for_an_hour: true });
    };
    this.part("always").onclick = ({ target }) => {
      const words = "Approve it, and from now on allow in this project:";
      const subjects = always.map((rule) => rule.subject);
      confirm(target, words, always.map((rule) => rule.words), "Always allow", { always: subjects });
    };
    for (const back of this.node.querySelectorAll(".back")) back.onclick = () => this.show(null);
    this.node.addEventListener("keydown", ({ key }) => key === "Escape" && this.part("choose").hidden && this.show(null));
    this.part("why").onsubmit = (event) => {
      event.preventDefault();
      this.send(`requests/${id}/reject`, { reason: event.target.reason.value });
    };
  }

  /** Replace the buttons by a second step, or with null bring them back. */
  show(step, opener = this.opener) {
    this.opener = opener;
    for (const each of this.node.querySelectorAll(".step")) each.hidden = each !== step;
    this.part("choose").hidden = Boolean(step);
    (step?.querySelector("input, button") ?? opener).focus({ preventScroll: true });
    holdAnswers();
  }

  async send(path, body) {
    if (this.sending) return;
    this.sending = true;
    this.node.classList.add("busy");
    try {
      await call(path, body);
      this.failure = "";
    } catch (error) {
      const answer = path.endsWith("reject") ? "rejection" : "approval";
      this.failure = error.status ? `Your ${answer} did not count: ${error.message}.` : error.message;
      this.unreached = !error.status;
    }
    setText(this.part("error"), this.failure);
    this.sending = false;
    this.node.classList.remove("busy");
    await this.refresh();
  }

  update(request) {
    const waiting = request.waiting_seconds;
    if (this.unreached) this.failure = "";
    setText(this.part("error"), this.failure);
    // The button under a finger is about to mean something else.
    if (this.node.classList.contains("idle") !== !waiting) holdAnswers();
    this.node.classList.toggle("idle", !waiting);
    this.node.classList.toggle("urgent", waiting > 0 && waiting <= URGENT_SECONDS);
    this.longestWait = Math.max(this.longestWait, waiting);
    this.part("meter-fill").style.width = `${(100 * waiting) / this.longestWait}%`;
    const clock = `${Math.floor(waiting / 60)}:${String(waiting % 60).padStart(2, "0")}`;
    setText(this.part("countdown"), waiting ? `Waiting ${clock}` : "Did not run");
    const state = waiting
      ? "The command is waiting, and goes ahead as soon as you approve."
      : `Approving starts nothing. It lets the command run once if it is tried again. Open for ${span(request.expires_seconds)}.`;
    setText(this.part("state"), state);
    const covers = request.further ? `all its ${request.further.kind}` : "";
    const label = waiting ? `Approve ${covers || "once"}` : `Approve ${covers ? `${covers} on retry` : "a retry"}`;
    setText(this.part("approve"), request.signatures ? `Sign ${covers && `for ${covers} `}as ${request.signs_as}` : label);
    this.updateSigning(request);
  }

  updateSigning({ id, signatures, signs_as, signed_by }) {
    const words = [`Needs ${signatures}.`];
    if (signed_by.length) words.push(`Signed by ${signed_by.join(", ")}.`);
    if (!signs_as) words.push("To sign, run");
    const signing = words.join(" ");
    if (!signatures || signing === this.signing) return;
    this.signing = signing;
    const command = signs_as ? [] : [" ", element("code", "", `corral approve ${id} --key KEY`)];
    this.part("signing").replaceChildren(signing, ...command);
    this.part("approve").hidden = !signs_as;
  }
}

function findingNode({ command, reason, names, unlisted, hint }) {
  const row = ([name, why]) => element("li", "", element("code", "", name), element("span", "", why));
  const list = (rows) => rows.length > 0 && element("ul", "losses", ...rows.map(row));
  const rest = names.slice(NAMES_SHOWN);
  const more = `${(rest.length + unlisted).toLocaleString("en")} more`;
  const unnamed = unlisted > 0 && element("p", "quiet", `and ${plural(unlisted, "file")} that the request does not name`);
  return element(
    "section",
    "finding",
    command && commandNode(command, "part"),
    element("h3", "", sentence(reason)),
    list(names.slice(0, NAMES_SHOWN)),
    rest.length > 0 && element("details", "", element("summary", "", more), element("div", "scrolls", list(rest), unnamed)),
    hint && element("p", "quiet", `Safer: ${hint}`),
  );
}

function folded(nodes, shown, noun) {
  if (nodes.length <= shown + 1) return nodes;
  const summary = element("summary", "", plural(nodes.length - shown, `more ${noun}`));
  return [...nodes.slice(0, shown), element("details", "", summary, element("div", "findings", ...nodes.slice(shown)))];
}
