// HTML forgives what a viewer of the downloaded file would not.
(source) => {
  const error = new DOMParser().parseFromString(source.trim(), "image/svg+xml").querySelector("parsererror");
  if (error) hypex.report((error.querySelector("div") ?? error).textContent.trim());
};
