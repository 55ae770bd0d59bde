// The admin API: its types, and requests that carry the token. Paths are relative, so a reverse proxy may add a prefix.

/** @typedef {{stage: string, saved: number}} Stage */
/** @typedef {{group: string, kept: boolean, why: string}} RoutingVerdict */
/**
 * @typedef {Record<"time" | "requests" | "tokens_received" | "tokens_saved" | "whole_actual" | "whole_baseline",
 *   number>} Step
 */

/** @typedef {Record<"actual" | "baseline" | "left_out", number> & {unit: string, model: string | null}} Whole */
/** @typedef {{whole: Whole, unit: string, requests: number, unreported: number}} Bill */
/** @typedef {{is_current: boolean, from: string, to: string}} Run */
/** @typedef {Bill & Run & {level: string, calls: number, hidden_calls: number}} Projection */
/** @typedef {{time: number, id: string, call: import("./why.js").Call | null}} Evidence */
/** @typedef {"memory" | "file" | "redis"} StoreKind */
/** @typedef {{kind: StoreKind, is_unavailable: boolean} & Record<"location" | "fault" | "set_aside", string | null>} StoreStatus */
/** @typedef {{store: StoreStatus, refused_reload: {time: number, problems: string} | null}} Health */

/**
 * @typedef {object} Overview
 * @property {string} version
 * @property {string} listen
 * @property {boolean} dry_run
 * @property {boolean} needs_key
 * @property {boolean} shared
 * @property {StoreKind} store
 * @property {Record<string, number> & {reduction: number | null, cache_hit_rate: number | null}} totals
 * @property {Bill} bill
 * @property {Projection[]} shadow
 * @property {(Record<"group" | "from" | "to" | "cause", string> & {time: number, is_raise: boolean,
 *   evidence: Evidence[]})[]} level_changes
 * @property {(import("./why.js").Call & {time: number, group: string, request: {id: string, number: number}})[]} bad_calls
 * @property {Stage[]} stages
 * @property {Step[]} history
 * @property {{name: string, level: string, lowered: boolean, error_rate: number, error_threshold: number | null}[]} groups
 * @property {{tracked: number, pruned: number, disclosing: number, disclosed_tools: number}} conversations
 * @property {{group: string, kept: number, dropped: number}[]} routing
 */

/**
 * @typedef {object} PlacedTool
 * @property {string} name
 * @property {string} place
 * @property {string} reason
 * @property {number} turn
 * @property {number | null} score
 * @property {number} tokens
 * @property {number} compressed_tokens
 * @property {Exclusion | null} [excluded_by]
 */

/** @typedef {{rule: "threshold" | "token_budget" | "top_k", limit: number, cut_off: number | null}} Exclusion */
/** @typedef {{element: HTMLElement, refresh?: () => Promise<void>}} View */
/** @typedef {{code: string, message: string, line?: number, column?: number, problems?: {path: string, message: string}[]}} Fault */

const TOKEN_KEY = "toolgate-token";
const PATIENCE_MS = 60_000;

/** Fires `refused` when the gateway wants a token, or another one. */
export const tokenEvents = new EventTarget();

export class ApiError extends Error {
  /** @param {Fault} fault */
  constructor(fault) {
    super(fault.message);
    this.fault = fault;
  }
}

/**
 * What went wrong, as a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^(the|that|settings|cannot) /, (word) => word[0].toUpperCase() + word.slice(1));
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string} token */
export function setToken(token) {
  // A header is bytes, and the gateway compares them with the token's UTF-8.
  sessionStorage.setItem(TOKEN_KEY, String.fromCharCode(...new TextEncoder().encode(token.trim())));
}

/**
 * @template T
 * @param {string} path Below `api/`.
 * @param {string} [method]
 * @param {unknown} [body]
 * @returns {Promise<T>}
 */
export const api = async (path, method, body) => (await fetchApi(path, method, body)).json();

/**
 * A successful response, or else an `ApiError`.
 * @param {string} path
 * @param {string} [method]
 * @param {unknown} [body]
 */
export async function fetchApi(path, method = "GET", body) {
  const headers = new Headers(body === undefined ? {} : { "content-type": "application/json" });
  if (hasToken()) headers.set("authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new ApiError({ code: "unreachable", message: "The gateway does not answer." });
  });
  if (response.ok) return response;
  if (response.status === 401) tokenEvents.dispatchEvent(new Event("refused"));
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(answer.error ?? { code: "unknown", message: `The gateway answered ${response.status}.` });
}
