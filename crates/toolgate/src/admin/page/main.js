// The frame of the page: which view shows, keeping it live, the theme, and asking for the token.

import { api, ApiError, explain, hasToken, setToken, tokenEvents } from "./api.js";
import { billView } from "./bill.js";
import { byId, fill, h } from "./dom.js";
import { moment } from "./format.js";
import { overviewView } from "./overview.js";
import { requestsView } from "./requests.js";
import { settingsView } from "./settings.js";
import { toolsView } from "./tools.js";
import { trialView } from "./trial.js";

const POLL_MS = 2000;
const THEME_KEY = "toolgate-theme";

// Views stay in the page while hidden, so that what was typed in one is still there on return.
const overview = overviewView();
const views = new Map([
  ["#overview", overview],
  ["#bill", billView()],
  ["#requests", requestsView()],
  ["#tools", toolsView()],
  ["#test", trialView()],
  ["#settings", settingsView()],
]);
const current = () => views.get(location.hash.split("?")[0]) ?? overview;
const [live, trouble, signIn] = [byId("live"), byId("trouble"), byId("sign-in")];
const token = /** @type {HTMLInputElement} */ (byId("token"));
let isPaused = false;

function showState() {
  const state = !signIn.hidden ? "Locked" : isPaused ? "Paused" : trouble.hidden ? "Live" : "Offline";
  live.textContent = live.dataset.state = state;
  byId("views").hidden = !signIn.hidden;
}

/** @param {import("./api.js").Health} health Faults that requests survive, and that would otherwise go unseen. */
function showHealth({ store, refused_reload: refused }) {
  /** @type {(fault: string, ...more: import("./dom.js").Child[]) => HTMLElement} */
  const notice = (fault, ...more) => h("div", "notice bad", h("strong", {}, `${fault} `), more);
  fill(
    byId("health"),
    store.fault !== null &&
      store.kind === "redis" &&
      notice(
        store.is_unavailable ? "Redis cannot be reached." : "Redis takes no changes.",
        `Requests go on from this replica’s memory, so a conversation that moves between replicas may miss the cache. Totals lack the other replicas’ latest figures. The cause: ${store.fault}`,
      ),
    store.fault !== null &&
      store.kind === "file" &&
      notice(
        "State is not being saved.",
        `Requests go on from memory, but the bill and conversations will not outlast a restart. ${store.location}: ${store.fault}`,
      ),
    store.set_aside !== null &&
      notice(
        "The state file was damaged.",
        `A new one was begun, so the bill starts again and resumed conversations may miss the cache. The old one is ${store.set_aside}`,
      ),
    refused &&
      notice(
        `The config was refused at ${moment(refused.time)}.`,
        "The old one keeps serving, but the next start may fail until this is corrected.",
        h("pre", {}, refused.problems),
      ),
  );
}

async function refresh() {
  try {
    await Promise.all([current().refresh?.(), api("health").then(showHealth)]);
    trouble.hidden = signIn.hidden = true;
  } catch (error) {
    trouble.hidden = error instanceof ApiError && error.fault.code === "invalid_token";
    const message = `${explain(error)} What is shown may be out of date.`;
    if (trouble.textContent !== message) trouble.textContent = message;
  }
  showState();
}

async function poll() {
  if (!isPaused && !document.hidden && signIn.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

function navigate() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const view of views.values()) view.element.hidden = view !== current();
  for (const link of document.querySelectorAll(".top nav a")) {
    const isCurrent = views.get(link.getAttribute("href") ?? "") === current();
    link.ariaCurrent = isCurrent ? "page" : null;
    if (isCurrent) document.title = `${link.textContent} · Toolgate`;
  }
  scrollTo(0, 0);
  refresh();
}

tokenEvents.addEventListener("refused", () => {
  signIn.hidden = false;
  byId("token-error").textContent = hasToken() ? "The gateway did not accept that token." : "";
  showState();
  token.focus();
});

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(token.value);
  token.value = "";
  refresh();
});

live.addEventListener("click", () => {
  isPaused = !isPaused;
  showState();
});

const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
const root = document.documentElement;
byId("theme").addEventListener("click", () => {
  const next = (root.dataset.theme || systemTheme()) === "dark" ? "light" : "dark";
  // A choice that matches the system goes back to following it.
  root.dataset.theme = next === systemTheme() ? "" : next;
  localStorage.setItem(THEME_KEY, root.dataset.theme);
});
root.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";

byId("skip").addEventListener("click", () => byId("main").focus());
byId("views").append(...[...views.values()].map(({ element }) => element));
addEventListener("hashchange", navigate);
navigate();
setTimeout(poll, POLL_MS);
