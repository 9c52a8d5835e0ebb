// The open requests, in the order in which they came, and the history.

import { call } from "./api.js";
import { Card } from "./card.js";
import { button, byId, commandNode, element, holdAnswers, moves, notes, pillLine, sentence, setText, when } from "./dom.js";

const PAGE = 50;

const cards = new Map();
// A closed request leaves a receipt of its card's size, until removing that can move no other card.
const receipts = new Map();
const historyRows = new Map();
let historyLength = PAGE;

export const overview = () => call(`requests?history=${historyLength}`);

export function show({ pending, history, more }, refresh) {
  const open = new Set(pending.map((request) => request.id));
  for (const [id, card] of cards) {
    if (!open.has(id) && !card.sending) close(id, card);
  }
  for (const request of pending) {
    if (!cards.has(request.id)) add(request, refresh);
    cards.get(request.id).update(request);
  }
  for (const entry of history) {
    if (receipts.has(entry.id)) fill(receipts.get(entry.id), entry);
  }
  for (const [id, receipt] of receipts) {
    const isAboveCard = receipt.node.matches(":has(~ .card)");
    if (!receipt.failure && (document.hidden || !isAboveCard)) dismiss(id);
  }
  const waiting = pending.filter((request) => request.waiting_seconds).length;
  const count = waiting ? `(${waiting})` : "";
  document.title = `${count} corral`.trim();
  setText(byId("pending-title"), waiting || !pending.length ? `Waiting for you ${count}`.trim() : "No command is waiting");
  byId("calm").hidden = cards.size + receipts.size > 0;
  showHistory(history);
  byId("older").hidden = !more;
  byId("older").onclick = () => {
    historyLength += 4 * PAGE;
    refresh();
  };
}

/** Bring a request into view. Returns what became of it, if it is no longer open. */
export async function reveal(id) {
  if (cards.has(id)) {
    cards.get(id).node.focus();
    holdAnswers();
    return "";
  }
  try {
    const { label, note, command } = await call(`requests/${encodeURIComponent(id)}`);
    return `That request (${command.slice(0, 80)}) is closed. ${label}${note && `: ${note}`}.`;
  } catch (error) {
    return error.status === 404 ? "That request is not known here. Requests are kept for a week." : error.message;
  }
}

function add(request, refresh) {
  const card = new Card(request, refresh);
  cards.set(request.id, card);
  byId("pending").append(card.node);
  moves.observe(card.node);
}

function close(id, card) {
  const node = element("article", "receipt");
  node.tabIndex = -1;
  node.style.minHeight = `${card.node.getBoundingClientRect().height}px`;
  const hadFocus = card.node.contains(document.activeElement);
  moves.unobserve(card.node);
  card.node.replaceWith(node);
  if (hadFocus) node.focus({ preventScroll: true });
  cards.delete(id);
  receipts.set(id, { node, failure: card.unreached ? "" : card.failure });
}

function fill(receipt, entry) {
  const shown = JSON.stringify(entry);
  if (receipt.shown === shown) return;
  receipt.shown = shown;
  const failure = Object.assign(element("p", "error", receipt.failure), { role: "alert" });
  receipt.node.replaceChildren(failure, ...described(entry), button("", "Dismiss", () => dismiss(entry.id)));
}

function dismiss(id) {
  receipts.get(id).node.remove();
  receipts.delete(id);
  holdAnswers();
}

function showHistory(entries) {
  byId("no-history").hidden = entries.length > 0;
  // Rows are reused, so that an unfolded command stays unfolded.
  const keys = entries.map((entry) => JSON.stringify(entry));
  if (keys.join() === [...historyRows.keys()].join()) return;
  const rows = keys.map((key, at) => [key, historyRows.get(key) ?? element("li", "", ...described(entries[at]))]);
  historyRows.clear();
  for (const [key, row] of rows) historyRows.set(key, row);
  byId("history").replaceChildren(...historyRows.values());
}

export function described(entry) {
  const given = entry.always ? "for good" : entry.for_an_hour && "for an hour";
  return [
    pillLine(entry.tone, entry.label, when(entry.time)),
    commandNode(entry.command, "part"),
    element("p", "files", entry.files),
    element("p", "", sentence(entry.note)),
    notes(`in ${entry.project}`, entry.by && `by ${entry.by}`, given, entry.reason && `“${entry.reason}”`, `from ${entry.asker}`),
  ];
}
