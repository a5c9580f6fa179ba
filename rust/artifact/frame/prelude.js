// Runs in the sandbox before the artifact does. It has no rights that the artifact lacks.
{
  const describe = (error) => String(error?.message ?? error);
  const report = (message, isInSource = true) => parent.postMessage({ fault: describe(message), isInSource }, "*");
  window.hypex = { report };

  addEventListener("error", ({ message, lineno, filename }) =>
    report(lineno > 1 && filename === location.href ? `${message} (line ${lineno})` : message));
  addEventListener("unhandledrejection", ({ reason }) => report(`Unhandled rejection: ${describe(reason)}`));
  addEventListener("securitypolicyviolation", ({ blockedURI, effectiveDirective }) => {
    if (effectiveDirective !== "form-action") report(`Blocked ${blockedURI}: an artifact has no network.`);
  });

  // Without an origin there is no storage, and models use it all the time.
  for (const name of ["localStorage", "sessionStorage"]) {
    const items = new Map();
    const value = {
      getItem: (key) => items.get(String(key)) ?? null,
      setItem: (key, item) => void items.set(String(key), String(item)),
      removeItem: (key) => void items.delete(String(key)),
      clear: () => items.clear(),
      key: (index) => [...items.keys()][index] ?? null,
      get length() { return items.size; },
    };
    Object.defineProperty(window, name, { value });
  }

  // The page would block the frame's leaving, and show an empty one in its place.
  addEventListener("click", (event) => {
    const target = event.target.closest?.("a[href]")?.getAttribute("href");
    if (target == null || event.defaultPrevented || /^javascript:/i.test(target)) return;
    event.preventDefault();
    if (target.startsWith("#")) location.hash = target;
  });
  addEventListener("submit", (event) => event.target.method === "dialog" || event.preventDefault());

  // For browsers that have no header to turn it off.
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
}
