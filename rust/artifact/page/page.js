// The preview page. Whatever comes from the artifact goes into the page as text, never as markup.
const $ = (selector) => document.querySelector(selector);
const MAX_FAULTS = 10;

let state = {};
let frame;
let events;
let faults = new Set();
let noticeTimer;
// The older version that the user is looking at.
let chosen;
// What the frame and the Code tab hold.
let running;
let listed;
let sharing;

const latest = () => state.artifact.versions.at(-1);
const shown = () => state.artifact.versions.find(({ number }) => number === chosen) ?? latest();
const stamp = () => JSON.stringify(shown());

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function notify(text, isPassing) {
  clearTimeout(noticeTimer);
  Object.assign($("#notice"), { textContent: text ?? "", hidden: !text });
  if (isPassing) noticeTimer = setTimeout(notify, 4000);
}

async function ask(path, body) {
  // Under the page's own referrer policy, a POST would not name its origin.
  const response = await fetch(path, body === undefined ? {} : { method: "POST", body, referrerPolicy: "same-origin" });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const reporting = (act) => async () => {
  try {
    await act();
  } catch (error) {
    notify(error.message, true);
  }
};

function showTab(id) {
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const panel = $(`#${tab.getAttribute("aria-controls")}`);
    panel.hidden = panel.id !== id;
    tab.ariaSelected = !panel.hidden;
  }
  if (id === "code" && state.artifact) reporting(showCode)();
}

// A new frame each time, so that reloads stay out of the browser's history.
function run() {
  running = stamp();
  faults = new Set();
  $("#faults").hidden = true;
  frame?.remove();
  frame = $("template").content.firstElementChild.cloneNode();
  frame.src = `${state.run}/${shown().number}/frame`;
  if (state.installing) {
    notify(`Installing ${state.installing}. This happens once; from then on it works offline.`);
    frame.onload = () => notify((state.installing = null));
  }
  $("#preview").append(frame);
}

async function showCode() {
  const wanted = stamp();
  if (listed === wanted) return;
  const pieces = await (await ask(`${shown().number}/highlighted`)).json();
  if (wanted !== stamp()) return;
  listed = wanted;
  const nodes = new DocumentFragment();
  for (const [text, style] of pieces) {
    nodes.append(style ? element("span", { className: style.slice(1).split(".")[0] }, text) : text);
  }
  $(".source").replaceChildren(nodes);
  $(".numbers").textContent = $(".source").textContent.trimEnd().split("\n").map((_, index) => index + 1).join("\n");
}

const rollBack = (number) => reporting(async () => {
  await ask(`${number}/rollback`, "");
  look(undefined);
});

function look(number) {
  chosen = number;
  draw();
  showTab("preview");
}

function rowOf({ number, kind, saved_at, bytes }) {
  const actions = number === latest().number
    ? [element("span", { className: "latest" }, "current")]
    : [element("button", { onclick: () => look(number) }, "View"), element("button", { onclick: rollBack(number) }, "Roll back")];
  const saved = new Date(saved_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const size = bytes < 1000 ? `${bytes} B` : `${(bytes / 1000).toFixed(1)} KB`;
  const cells = [[`v${number}`], [kind], [saved], [size], actions];
  return element("tr", {}, ...cells.map((content) => element("td", {}, ...content)));
}

function draw() {
  const { artifact, problem } = state;
  $("[role=toolbar]").inert = !artifact;
  if (!artifact) {
    frame?.remove();
    running = undefined;
    return notify(problem);
  }
  const { number, kind } = shown();
  document.title = $("#title").textContent = artifact.title;
  $("#badge").textContent = `${kind} · v${number}`;
  $("#older").hidden = shown() === latest();
  $("#download").href = `${number}/source`;
  $("#open").href = `${state.run}/${number}`;
  $("tbody").replaceChildren(...artifact.versions.toReversed().map(rowOf));
  if (running !== stamp()) run();
  if (!$("#code").hidden) reporting(showCode)();
}

// A browser allows six connections to a server, so a hidden page gives its own up.
function listen() {
  events?.close();
  if (document.hidden && state.artifact) return;
  events = new EventSource("events");
  events.onerror = () => notify("Hypex has gone. :HypexArtifacts opens this artifact again.");
  events.onmessage = ({ data }) => {
    const before = state.artifact && latest().number;
    state = JSON.parse(data);
    if (state.artifact && latest().number !== before) chosen = undefined;
    notify();
    draw();
  };
}

addEventListener("message", ({ source, data }) => {
  if (source !== frame?.contentWindow || typeof data?.fault !== "string" || faults.size === MAX_FAULTS) return;
  const count = faults.size;
  if (faults.add(data.fault.slice(0, 2000)).size === count) return;
  $("#faults pre").textContent = [...faults].join("\n\n");
  Object.assign($("#fix"), { hidden: !data.isInSource, disabled: false });
  $("#faults").hidden = false;
});

const actions = {
  async copy() {
    await navigator.clipboard.writeText(await (await ask(`${shown().number}/source`)).text());
    notify("Copied the source.", true);
  },
  refresh() {
    showTab("preview");
    run();
  },
  async fullscreen() {
    showTab("preview");
    await $("#preview").requestFullscreen();
  },
  restore: () => rollBack(chosen)(),
  latest: () => look(undefined),
  dismiss: () => ($("#faults").hidden = true),
  async fix() {
    await ask(`${shown().number}/fix`, $("#faults pre").textContent);
    $("#fix").disabled = true;
    notify("Sent to the agent. Its answer is in Neovim.", true);
  },
  async share() {
    sharing = { hub: await (await ask("hub")).json(), number: shown().number };
    $("#terms").textContent = sharing.hub
      ? `This uploads version ${sharing.number} to ${sharing.hub}. Anyone with the link can see it, until it expires or you delete it.`
      : "A link needs a hub, which you or your team run with hypex-hub; :HypexAccount signs in to one. "
        + "Without it, you can pass on one HTML file that needs nothing else.";
    Object.assign($("#upload"), { hidden: !sharing.hub, disabled: false });
    $("#link").hidden = true;
    $("dialog").showModal();
  },
  async upload() {
    $("#upload").disabled = true;
    try {
      Object.assign($("#link"), { value: await (await ask(`${sharing.number}/share`, sharing.hub)).text(), hidden: false }).select();
      $("#terms").textContent = "It is shared. Your account's page can delete it.";
    } catch (error) {
      $("#terms").textContent = error.message;
    }
    $("#upload").hidden = true;
  },
  async file() {
    $("dialog").close();
    const href = URL.createObjectURL(await (await ask(`${sharing.number}/self-contained`)).blob());
    element("a", { href, download: `${state.artifact.id}.html` }).click();
  },
};

for (const [id, act] of Object.entries(actions)) $(`#${id}`).onclick = reporting(act);
for (const tab of document.querySelectorAll("[role=tab]")) tab.onclick = () => showTab(tab.getAttribute("aria-controls"));
document.addEventListener("visibilitychange", listen);
showTab("preview");
listen();
