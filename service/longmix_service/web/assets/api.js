// The public API. The key stays in its field: it is never stored, and never put in an address.

import { byId } from "./dom.js";

export const key = () => byId("key").value.trim();

/** A problem document, as an error. */
export class Problem extends Error {
  constructor({ detail, code, position }) {
    super(code === "unauthorized" ? "This service needs a valid API key. Enter one at the top of the page." : detail);
    this.position = position;
  }
}

export function address(path, query = {}) {
  const url = new URL(`v1/${path}`, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== ""));
  return url.href;
}

export async function request(path, { query, json, headers = {}, ...options } = {}) {
  if (key()) headers.Authorization = `Bearer ${key()}`;
  if (json) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(json);
  }
  const response = await fetch(address(path, query), { headers, ...options }).catch((error) => {
    throw options.signal?.aborted ? error : new Error(`The request did not reach the service: ${error.message}.`);
  });
  if (response.ok) return response;
  // A proxy in between may answer with something other than a problem document.
  throw new Problem(await response.json().catch(() => ({ detail: `The service answered ${response.status}.` })));
}

export const requestJson = async (path, options) => (await request(path, options)).json();
