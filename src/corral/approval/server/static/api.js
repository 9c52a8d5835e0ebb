// Calls to the server.

const NO_ANSWER = "The server did not answer. Try again.";

export async function call(path, body, token = localStorage.token) {
  let response, reply;
  try {
    response = await fetch(`api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(body ? 120000 : 20000),
    });
    reply = await response.json();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}
