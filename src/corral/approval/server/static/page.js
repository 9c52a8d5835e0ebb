// Signing in, polling, and switching between the views.

import * as activity from "./activity.js";
import * as allowed from "./allowed.js";
import { call } from "./api.js";
import { byId, holdAnswers, moves, setText } from "./dom.js";
import * as requests from "./requests.js";

const POLL_MS = 1000;
const OLD_LINK = "That link is not valid, or no longer: corral serve prints a new one at each start.";
const VIEWS = { activity, allowed };

// The request that a notification's link names.
let linked = new URLSearchParams(location.search).get("request");
let refreshes = 0;

const isRefusal = (error) => error.status === 401 || error.status === 403;
const isToken = (text) => /^[ -~]+$/.test(text ?? "");

async function signIn(linkOrToken) {
  const token = linkOrToken.trim().split("#").pop();
  history.replaceState(null, "", location.pathname + location.search);
  // An old link must not replace a token that works.
  const check = () => call("requests?history=1", null, token).then(() => false, isRefusal);
  const isOld = !isToken(token) || (isToken(localStorage.token) && (await check()));
  if (!isOld) localStorage.setItem("token", token);
  setText(byId("link-note"), isOld ? OLD_LINK : "");
  await refresh();
}

async function refresh() {
  const turn = ++refreshes;
  if (!isToken(localStorage.token)) return setStatus("locked", "Locked");
  try {
    const overview = await requests.overview();
    if (turn !== refreshes) return;
    setStatus("live", "Live");
    requests.show(overview, refresh);
    if (linked) setText(byId("link-note"), await requests.reveal(linked));
    linked = null;
  } catch (error) {
    if (turn !== refreshes) return;
    if (!isRefusal(error)) return setStatus("away", error.status ? error.message : "Reconnecting");
    localStorage.removeItem("token");
    setText(byId("link-note"), OLD_LINK);
    setStatus("locked", "Locked");
  }
}

function setStatus(state, words) {
  const isBack = state === "live" && document.body.dataset.status === "away";
  document.body.dataset.status = state;
  setText(byId("status"), words);
  byId("sign-in").hidden = state !== "locked";
  if (state !== "away") byId("main").hidden = state === "locked";
  if (isBack) switchTo(document.querySelector("nav [aria-current=true]").dataset.view);
}

async function switchTo(name) {
  for (const tab of document.querySelectorAll("nav button")) {
    tab.ariaCurrent = String(tab.dataset.view === name);
    byId(tab.dataset.view).hidden = tab.dataset.view !== name;
  }
  setText(byId("link-note"), "");
  await VIEWS[name]?.show().catch((error) => setText(byId("link-note"), error.message));
}

const signInFromLink = () => location.hash.length > 1 && signIn(location.hash);

for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => switchTo(tab.dataset.view);
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value);
  event.target.reset();
};
addEventListener("hashchange", signInFromLink);
document.addEventListener("visibilitychange", () => refresh().then(holdAnswers));
moves.observe(byId("link-note"));
await signInFromLink();

for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
