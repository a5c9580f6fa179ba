async (source) => {
  try {
    mermaid.initialize({ startOnLoad: false, securityLevel: "strict", suppressErrorRendering: true });
    document.body.insertAdjacentHTML("beforeend", (await mermaid.render("diagram", source)).svg);
  } catch (error) {
    hypex.report(error);
  }
};
