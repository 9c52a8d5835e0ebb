// Building the page. Whatever comes from the server is set as text, never as markup.

// After anything has moved, a tap that was meant for the old layout must not answer.
const SETTLE_MS = 700;
const LINES_SHOWN = 10;
const CHARACTERS_SHOWN = 600;

export const byId = (id) => document.getElementById(id);
export const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export function button(className, label, onclick) {
  return Object.assign(element("button", className, label), { type: "button", onclick });
}

/** A button that answers, revokes or undoes something, and so waits for the layout to settle. */
export function answering(className, label, onclick) {
  const node = button(className, label, onclick);
  node.dataset.answers = "";
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

let settling;

export function holdAnswers() {
  // Not `disabled`, which would take the keyboard's focus away.
  const hold = (held) => {
    for (const node of document.querySelectorAll("[data-answers]")) node.ariaDisabled = held;
  };
  hold("true");
  clearTimeout(settling);
  settling = setTimeout(hold, SETTLE_MS, null);
}

addEventListener("click", (event) => event.target.closest("[aria-disabled]") && event.stopPropagation(), true);
// A key that is held down would work its way through a confirmation.
addEventListener("keydown", (event) => event.repeat && event.target.matches("button") && event.key === "Enter" && event.preventDefault());
export const moves = new ResizeObserver(holdAnswers);

/** A command. Of a long one it shows the start and the end, either of which may be the part that matters. */
export function commandNode(text, className = "command") {
  const lines = text.split("\n");
  const half = (from, to) => lines.slice(from, to).join("\n");
  const node = element("pre", className, text);
  if (lines.length <= LINES_SHOWN + 2 && text.length <= CHARACTERS_SHOWN * 1.2) return node;
  const start = half(0, LINES_SHOWN / 2).slice(0, CHARACTERS_SHOWN / 2);
  const end = half(-LINES_SHOWN / 2).slice(-CHARACTERS_SHOWN / 2);
  const size = lines.length > LINES_SHOWN ? plural(lines.length, "line") : plural(text.length, "character");
  const more = button("unfold", `Show all ${size}`, () => {
    node.replaceChildren(text);
    node.classList.add("scrolls");
    node.tabIndex = 0;
    node.focus({ preventScroll: true });
  });
  node.replaceChildren(start, more, end);
  return node;
}

export function diffNode(diff) {
  const lineNode = (line) => {
    const kind = /^(\+\+\+ |--- |@@|diff )/.test(line) ? "place" : { "+": "added", "-": "removed" }[line[0]];
    return element("span", kind ? `diff-${kind}` : "", `${line}\n`);
  };
  const node = element("pre", "diff");
  for (const line of diff.trimEnd().split("\n")) node.append(lineNode(line));
  return node;
}

export function span(seconds) {
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function when(time) {
  const date = new Date(typeof time === "number" ? time * 1000 : time);
  return date.toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

export function pillLine(tone, label, aside) {
  return element("div", "line", element("span", `pill ${tone}`, label), element("span", "quiet", aside));
}

export const notes = (...parts) => element("p", "quiet", parts.filter(Boolean).join(" · "));
