// Runs the compiled artifact as a CommonJS module, and shows the component that it stands for.
({ modules, code, offered }) => {
  const loaded = {};
  const evaluate = (source) => {
    const module = { exports: {} };
    const result = new Function("module", "exports", "require", source)(module, module.exports, require);
    return [module.exports, result];
  };
  const require = (name) => {
    if (name.endsWith(".css")) return {};
    if (!Object.hasOwn(modules, name)) throw new Error(`Cannot import "${name}". There are only ${offered.join(", ")}.`);
    return (loaded[name] ??= evaluate(modules[name])[0]);
  };
  try {
    const [React, client] = [require("react"), require("react-dom/client")];
    // Models often leave the imports out.
    const hooks = Object.entries(React).filter(([name]) => name.startsWith("use"));
    Object.assign(window, { React, ReactDOM: { ...require("react-dom"), ...client } }, Object.fromEntries(hooks));

    const names = [...code.matchAll(/^(?:function|class|const|let|var) ([A-Z]\w*)/gm)].map(([, name]) => name);
    const [exported, declared] = evaluate(`${code}\n;return { ${names.join()} };`);
    if (/\bcreateRoot\b/.test(code)) return;
    const functions = (values) => Object.values(values).filter((value) => typeof value === "function");
    const component = exported.default ?? declared.App ?? functions(exported).at(-1) ?? functions(declared).at(-1);
    if (!component) throw new Error("There is no component to show. Export one as the default.");
    const root = client.createRoot(document.getElementById("root"), { onUncaughtError: (error) => hypex.report(error) });
    root.render(React.isValidElement(component) ? component : React.createElement(component));
  } catch (error) {
    hypex.report(error);
  }
};
