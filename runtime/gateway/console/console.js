// The reviewers' page. All that a job or a proposer chose reaches the document through `shown`, as
// text. What is signed is the payload that this script has itself hashed and shown.

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const problem = document.getElementById("problem");

const largestShownFile = 1 << 20;
const largestOpenInput = 4096;
const mostOpenFiles = 100;
const mostListedFiles = 500;
const refreshInterval = 5000;

// --- Making elements

// Characters that hide or reorder text are shown by their numbers.
const unseen = /((?![\n\t])[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;

function shown(text) {
  return String(text).split(unseen).map((part, index) => {
    if (index % 2 === 0) return part;
    const mark = document.createElement("mark");
    mark.textContent = `\\u{${part.codePointAt(0).toString(16)}}`;
    return mark;
  });
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(Infinity)) {
    if (child === undefined || child === false || child === "") continue;
    for (const node of child instanceof Node ? [child] : shown(child)) made.append(node);
  }
  return made;
}

const heading = (text) => element("h1", { tabIndex: -1 }, text);
const note = (text) => element("p", { className: "faint" }, text);
const block = (text) => element("pre", {}, text);
const section = (title, ...content) => [element("h2", {}, title), content];
const time = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
const words = (list) => list.map((word) => (/^[\w/.=:,@%+-]+$/.test(word) ? word : JSON.stringify(word))).join(" ");

function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value !== undefined && value !== "");
  return element("dl", {}, given.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

// A column whose name is in `long` may wrap.
function table(columns, rows, long) {
  const cell = (value, index) => {
    const made = element("td", { className: long.includes(columns[index]) ? "long" : "" }, element("span", {}, value));
    made.dataset.column = columns[index];
    return made;
  };
  return element("table", {},
    element("thead", {}, element("tr", {}, columns.map((name) => element("th", { scope: "col" }, name)))),
    element("tbody", {}, rows.map((row) => element("tr", {}, row.map(cell)))));
}

function report(error) {
  problem.replaceChildren(...shown(error.message));
}

function button(label, action, className = "") {
  const made = element("button", { type: "button", className }, label);
  made.onclick = async () => {
    problem.replaceChildren();
    made.disabled = true;
    await action().catch(report);
    made.disabled = false;
  };
  return made;
}

// --- Bytes

const utf8 = (text) => new TextEncoder().encode(text);
const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const toBase64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));

async function digestOf(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return "sha256:" + Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// --- The gateway

async function fetchFrom(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: "Bearer " + sessionStorage.token, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error.message), { status: response.status });
}

const call = async (path, body) => (await fetchFrom(path, body)).json();

// --- The signing key, which no script can read out of the browser

function inKeyStore(mode, use) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("policygate");
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("keys", mode);
      const request = use(transaction.objectStore("keys"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    };
  });
}

const storedKey = () => inKeyStore("readonly", (store) => store.get("signing"));

async function makeKey() {
  const pair = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
  await inKeyStore("readwrite", (store) => store.put(pair, "signing"));
  navigator.storage.persist();
}

async function publicPem(pair) {
  const encoded = toBase64(await crypto.subtle.exportKey("spki", pair.publicKey));
  return `-----BEGIN PUBLIC KEY-----\n${encoded}\n-----END PUBLIC KEY-----\n`;
}

// DSSE signs the payload's type and length with it.
async function signRequest(pair, payload) {
  const type = "application/vnd.policyc.request.v1+json";
  const message = await new Blob([utf8(`DSSEv1 ${type.length} ${type} ${payload.length} `), payload]).arrayBuffer();
  return toBase64(await crypto.subtle.sign("Ed25519", pair.privateKey, message));
}

// --- Views

function signInView() {
  const token = element("input", { type: "password", required: true, autocomplete: "current-password" });
  const form = element("form", { className: "actions" }, element("label", {}, "Reviewer's token", token),
    element("button", { className: "primary" }, "Sign in"));
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.token = token.value.trim();
    call("v1/approvals").then(show, (error) => {
      sessionStorage.clear();
      report(error);
    });
  };
  return [heading("Sign in"), form, note("The token is kept until you close this tab.")];
}

async function keyView() {
  const pair = await storedKey();
  const renew = async () => {
    if (pair && !confirm("The key that this browser has now will be lost.")) return;
    await makeKey();
    await show();
  };
  if (!pair) {
    return [heading("Signing key"), element("p", {}, "This browser has no key yet. It needs one to approve a job."),
      button("Make a key", renew, "primary")];
  }
  return [heading("Signing key"),
    element("p", {}, "The private half never leaves this browser. Give the public half to the operator, who saves it as a file and trusts it for your role:"),
    Object.assign(block(await publicPem(pair)), { id: "public-key" }),
    block("policyrun trust add YOU.pub --role ROLE"),
    button("Replace the key", renew)];
}

function stateOf(job) {
  if (job.state === "finished") {
    return element("span", { className: job.accepted ? "good" : "bad" }, job.accepted ? "accepted" : "not accepted");
  }
  return element("span", { className: isUnderWay(job) ? "busy" : "bad" }, job.state);
}

const isUnderWay = (job) => ["waiting", "queued", "running"].includes(job.state);
const jobLink = (job) => element("a", { href: `#${job.state === "waiting" ? "approval" : "job"}/${job.job_id}` }, job.job_id.slice(0, 8));
const proposerOf = (job) => (job.caller === job.tenant ? job.caller : `${job.caller} of ${job.tenant}`);

async function waitingView() {
  const { approvals } = await call("v1/approvals");
  if (approvals.length === 0) return [heading("Waiting"), note("No job is waiting.")];
  const rows = approvals.map((job) => [jobLink(job), job.policy, proposerOf(job), job.is_session ? "session" : "job", time(job.expires)]);
  return [heading(`Waiting (${approvals.length})`), table(["Job", "Policy", "From", "Kind", "Expires"], rows, ["Policy", "From"])];
}

async function jobsView(state, after) {
  const query = Object.entries({ state, after }).filter(([, value]) => value);
  const { jobs, next } = await call("v1/jobs?" + new URLSearchParams(query));
  const states = ["", "waiting", "queued", "running", "finished", "rejected", "expired", "cancelled", "uncertain"];
  const filter = element("select", { onchange: () => (location.hash = "jobs/" + filter.value) },
    states.map((value) => element("option", { value, selected: value === state }, value || "all")));
  const rows = jobs.map((job) => [jobLink(job), stateOf(job), job.policy, proposerOf(job), job.is_session ? "session" : "job", job.denials || "–", time(job.created)]);
  return [heading("Jobs and sessions"), element("div", { className: "actions" }, element("label", {}, "State", filter)),
    rows.length === 0 ? note("There is none.") : table(["Job", "State", "Policy", "From", "Kind", "Denials", "Proposed"], rows, ["Policy", "From"]),
    element("div", { className: "actions" },
      after && element("a", { href: "#jobs/" + state }, "Newest"),
      next && element("a", { href: `#jobs/${state}/${next}` }, "Older"))];
}

function resultSections({ verdicts, termination, denials, findings, untrusted }) {
  const colours = { pass: "good", fail: "bad", skipped: "faint" };
  const coloured = Object.entries(verdicts).map(([name, verdict]) => [name, element("span", { className: colours[verdict] }, verdict)]);
  return [section("Verdicts", facts({ ...Object.fromEntries(coloured), ended: termination.detail || termination.reason })),
    denials.length > 0 && section("Denials", table(["What", "Call", "Rule", "Count"], denials.map((it) => [it.what, it.call, it.rule, it.count]), ["What", "Call", "Rule"])),
    findings.length > 0 && section("Findings", block(findings.join("\n"))),
    untrusted.outputs.length > 0 && section("Outputs", table(["Name", "Bytes"], untrusted.outputs.map((it) => [it.name, it.size_bytes]), ["Name"])),
    untrusted.stdout && section("Standard output, written by the job", block(untrusted.stdout)),
    untrusted.stderr && section("Standard error, written by the job", block(untrusted.stderr))];
}

async function stepsSection(id) {
  const { steps } = await call(`v1/sessions/${id}/steps`).catch((error) => {
    if (error.status === 404) return {};
    throw error;
  });
  if (!steps) return [];
  const rows = steps.map((step) => [step.number, step.kind, words(step.words ?? []), [step.end, step.exit_code ?? ""].join(" "),
    (step.denials ?? []).map((it) => it.what).join(", ") || "–"]);
  return section("Steps", rows.length === 0 ? note("It has taken none.") : table(["Step", "Kind", "Start of it", "End", "Denials"], rows, ["Start of it", "Denials"]));
}

async function jobView(id) {
  const job = await call("v1/jobs/" + id);
  const stop = async () => {
    await call(`v1/jobs/${id}/cancel`, {});
    await show();
  };
  return [heading("Job " + id.slice(0, 8)),
    facts({ State: stateOf({ ...job, accepted: job.result?.accepted }), Why: job.detail, Missing: job.approval?.missing, Policy: job.policy, Proposed: time(job.created), Id: id, "Caller's id": job.correlation_id }),
    isUnderWay(job) && element("div", { className: "actions" }, button("Stop", stop), job.state === "waiting" && element("a", { href: "#approval/" + id }, "Review")),
    await stepsSection(id), job.result && resultSections(job.result)];
}

// Fails unless the bytes are those that the request lists.
async function contentOf(id, path, file, frozen) {
  if (file.size_bytes > largestShownFile) return note("It is too large to show here.");
  const url = `v1/approvals/${id}/files/` + path.split("/").map(encodeURIComponent).join("/");
  const bytes = frozen ? fromBase64(frozen.base64) : await (await fetchFrom(url)).arrayBuffer();
  if ((await digestOf(bytes)) !== file.digest) throw new Error(`${path} is not the file that the request lists`);
  try {
    // After a backslash, a carriage return changes what a shell does, so there it is marked.
    return block(new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes).replace(/(?<!\\)\r\n/g, "\n"));
  } catch {
    return element("p", { className: "bad" }, "It is not text, so it cannot be shown.");
  }
}

// Those that `startsOpen` are loaded before the view appears, and the rest when they are opened.
async function fileList(id, prefix, listed, startsOpen, frozenFiles = []) {
  const files = listed.filter((file) => !file.folder);
  const items = [];
  let opened = 0;
  for (const file of files.slice(0, mostListedFiles)) {
    const path = prefix + file.name;
    const name = element("code", {}, words([path]));
    if (file.link_target !== undefined) {
      items.push(element("p", {}, name, " is a link to ", words([file.link_target])));
      continue;
    }
    const item = element("details", {}, element("summary", {}, name, element("span", { className: "faint" }, ` ${file.size_bytes} bytes`, file.executable && ", executable")));
    const load = async () => item.append(await contentOf(id, path, file, frozenFiles.find((it) => it.name === file.name)));
    if (startsOpen(file) && opened++ < mostOpenFiles) {
      await load();
      item.open = true;
    } else {
      item.addEventListener("toggle", () => load().catch(report), { once: true });
    }
    items.push(item);
  }
  if (files.length > mostListedFiles) {
    items.push(element("p", { className: "bad" }, `${files.length - mostListedFiles} more files are not listed here.`));
  }
  return items.length > 0 ? items : note("There is none.");
}

async function approvalView(id) {
  const waiting = await call("v1/approvals/" + id);
  const payload = fromBase64(waiting.request.payload);
  const bundleBytes = fromBase64(waiting.bundle.payload);
  const [request, bundle] = [payload, bundleBytes].map((bytes) => JSON.parse(new TextDecoder().decode(bytes)));
  if (request.job_id !== id || request.bundle_digest !== (await digestOf(bundleBytes))) {
    throw new Error("the gateway's request is not this job's, or not for this bundle");
  }
  const digest = await digestOf(payload);
  const decide = async (decision) => {
    await call("v1/approvals/" + id, decision);
    location.hash = "job/" + id;
  };
  const approve = async () => {
    const pair = await storedKey();
    if (!pair) throw new Error("This browser has no signing key yet. Make one under Key.");
    await decide({ request_digest: digest, key: await publicPem(pair), signature: await signRequest(pair, payload) });
  };
  const reason = element("input", { maxLength: 500 });
  const isSmall = (file) => file.size_bytes <= largestOpenInput;
  const inputs = [];
  for (const [name, files] of Object.entries(request.inputs)) {
    inputs.push(section("Input " + name, await fileList(id, `in/${name}/`, files, isSmall)));
  }
  const code = await fileList(id, "code/", request.code, () => true, bundle.process.code);
  const standardInput = request.stdin ? section("Standard input", await fileList(id, "", [request.stdin], isSmall)) : [];
  const listed = [request.code, Object.values(request.inputs), request.stdin ?? []].flat(2).filter((file) => file.digest);
  const unshown = listed.length - [code, inputs, standardInput].flat(Infinity).filter((item) => item.querySelector("pre")).length;
  return [heading(`Approve job ${id.slice(0, 8)}?`),
    facts({ From: request.requester, Policy: `${request.policy_name}, version ${request.policy_version}`, Purpose: bundle.purpose, Expires: time(request.expires), Missing: waiting.approval?.missing, Digest: digest }),
    request.reason && section("The proposer's reason (untrusted)", block(request.reason)),
    section("Command", request.session ? element("p", { className: "bad" }, "It opens a session: the proposer can then run anything that the policy allows, with no further approval.") : block(words(request.command))),
    section("Unusual in the grants", waiting.unusual ? block(waiting.unusual) : note("Nothing."),
      element("details", {}, element("summary", {}, "All that the policy grants"), block(waiting.terms))),
    section("Code", code), inputs, standardInput,
    section("Your decision",
      unshown > 0 && element("p", { className: "bad" }, `Files whose text is not open above: ${unshown}. Any of them may be code.`),
      element("div", { className: "actions" }, button("Approve and sign", approve, "primary")),
      element("div", { className: "actions" }, element("label", {}, "Reason to reject", reason), button("Reject", () => decide({ reject: reason.value }))))];
}

// --- Going between views

const views = new Map([
  ["waiting", waitingView],
  ["jobs", (state = "", after = "") => jobsView(state, after)],
  ["key", keyView],
  ["job", jobView],
  ["approval", approvalView],
]);

let latestShow = 0;

// A link from elsewhere chooses the fragment, and its parts go into paths.
function currentView() {
  const [name, ...parts] = location.hash.slice(1).split("/");
  return views.has(name) && parts.every((part) => /^[a-z0-9]*$/.test(part)) ? [name, parts] : ["waiting", []];
}

async function show(event) {
  const isRefresh = event === "refresh";
  const number = ++latestShow;
  const [name, parts] = currentView();
  const isSignedIn = Boolean(sessionStorage.token);
  nav.hidden = !isSignedIn;
  if (!isRefresh) {
    problem.replaceChildren();
    // No button of the last view may stay while the next one loads.
    main.replaceChildren(note("Loading…"));
  }
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.hash === "#" + name ? "page" : null;
  try {
    if (!isSecureContext) throw new Error("This page needs HTTPS, or an address on this machine.");
    const view = element("div", {}, isSignedIn ? await views.get(name)(...parts) : signInView());
    if (number !== latestShow || (isRefresh && view.textContent === main.textContent)) return;
    const focused = isRefresh && document.activeElement.getAttribute("href");
    main.replaceChildren(view);
    if (!isRefresh) (main.querySelector("input[type=password]") ?? main.querySelector("h1")).focus();
    [...main.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  } catch (error) {
    if (number !== latestShow) return;
    if (!isRefresh) main.replaceChildren(parts.length === 1 && name === "approval" ? element("a", { href: "#job/" + parts[0] }, "See the job") : "");
    report(error);
  }
}

document.getElementById("sign-out").onclick = () => {
  sessionStorage.clear();
  show();
};
addEventListener("hashchange", show);
// The approval view never changes under the reader's eyes.
setInterval(() => {
  const isLive = ["waiting", "jobs", "job"].includes(currentView()[0]);
  const isInUse = document.activeElement.matches("select, button");
  if (isLive && sessionStorage.token && !document.hidden && !isInUse && main.querySelector("h1")) show("refresh");
}, refreshInterval);
show();
