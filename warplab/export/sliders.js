// Puts controls on each experiment's frames. A notebook's text is only ever set as text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

for (const experiment of document.querySelectorAll(".experiment[data-sliders]")) {
  const { name, controls, frames, printed, total } = JSON.parse(experiment.dataset.sliders);
  const inPrint = experiment.querySelectorAll(".frame");
  const width = experiment.querySelector(".frame img")?.style.width ?? "100%";
  const image = make("img");
  const stage = make("div", { className: "stage" });
  const status = make("p", { className: "moved" });
  status.setAttribute("role", "status");
  let shown = frames[0];

  const label = (frame, n) => controls[n].labels[frame.at[n]];
  const differing = (one, other) => [...controls.keys()].filter((n) => one.at[n] !== other.at[n]);
  const words = (frame, some) => some.map((n) => `${controls[n].name} = ${label(frame, n)}`).join(", ");

  function show(frame) {
    shown = frame;
    status.textContent = "";
    for (const row of rows) row.update();
    const original = inPrint[frames.indexOf(frame)];
    const source = frame.webp
      ? `data:image/webp;base64,${frame.webp}`
      : original?.querySelector("img")?.src;
    if (source) {
      Object.assign(image, { src: source, alt: `${name}: ${words(frame, [...controls.keys()])}` });
      image.style.width = width;
      if (!image.isConnected) stage.replaceChildren(image);
    } else if (original) {
      stage.replaceChildren(original.querySelector(".note").cloneNode(true));
    } else {
      const parts = frame.text.split("`").map((part, n) => (n % 2 ? make("code", {}, part) : part));
      stage.replaceChildren(make("div", { className: "note" }, make("b", {}, frame.title), " ", ...parts));
    }
  }

  // Of the frames with that position, the one that moves the fewest other controls, and least far.
  function move(axis, position) {
    const before = shown;
    const steps = (frame) => differing(frame, before).map((n) => Math.abs(frame.at[n] - before.at[n]));
    const cost = (frame) => steps(frame).reduce((sum, step) => sum + 1e9 + step, 0);
    show(frames.filter((frame) => frame.at[axis] === position).sort((a, b) => cost(a) - cost(b))[0]);
    const others = differing(shown, before).filter((n) => n !== axis);
    if (others.length) status.textContent = `Also moved: ${words(shown, others)}.`;
  }

  const rows = controls.map((control, axis) => {
    const positions = [...new Set(frames.map((frame) => frame.at[axis]))].sort((a, b) => a - b);
    const value = make("span", { className: "value" });
    const input = control.menu
      ? make("select", {}, ...positions.map((at, n) => make("option", { value: n }, control.labels[at])))
      : make("input", { type: "range", min: 0, max: positions.length - 1 });
    input.disabled = positions.length < 2;
    input.setAttribute("aria-label", control.name);
    input.addEventListener("input", () => move(axis, positions[input.value]));
    const title = make("span", {}, control.name.replaceAll("_", " "));
    const element = make("label", { className: control.typed ? "typed" : "" }, title, input);
    if (!control.menu) element.append(value);
    function update() {
      input.value = positions.indexOf(shown.at[axis]);
      input.setAttribute("aria-valuetext", (value.textContent = label(shown, axis)));
    }
    return { element, update };
  });

  const about = make("p", { className: "about" });
  if (frames.length < total) {
    about.append(`This page holds ${frames.length} of the ${total.toLocaleString("en")} settings. `);
    if (controls.length > 1) about.append("Moving one control may move others, to the nearest of them. ");
  }
  if (controls.some((control) => control.typed)) about.append("To type a text of your own, open the notebook.");
  const button = (frame, n) => {
    const text = n ? words(frame, differing(frame, frames[0])) : "Start";
    return make("button", { type: "button", onclick: () => show(frame) }, text);
  };
  // Folded, since such a setting may be what the reader is asked to find.
  const presets = make("details", { hidden: printed < 2 }, make("summary", {}, "Settings to try"));
  presets.append(make("p", { className: "presets" }, ...frames.slice(0, printed).map(button)));
  const panel = make("div", { className: "controls" }, ...rows.map((row) => row.element));
  experiment.prepend(make("div", { className: "sliders" }, panel, stage, status, presets, about));
  show(shown);
  experiment.classList.add("live");
}
