// The page of ITM.explore. Words and documents only ever become text nodes, so markup in them is inert.

const VERBS = { must_link: "Join", cannot_link: "Part", drop_words: "Drop", remove: "Lift" };

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const spelled = ({ kind, words }) => `${VERBS[kind]} ${words.join(", ")}`;

// A topic's words are one stop for Tab, and the arrow keys move among them.
function moveWithArrows(event) {
  const words = [...event.currentTarget.children];
  const at = words.indexOf(event.target);
  const next = words[{ ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: words.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

function render({ model, el }) {
  const picked = new Set();
  const opened = new Set();
  let waitingFor = null;

  const alert = element("p", { role: "alert", class: "error" });
  const status = element("span", { role: "status", class: "quiet" });
  const [controls, body] = [element("div"), element("div")];
  const root = element(
    "div",
    // These keep Jupyter's own shortcuts and its mathematics out of the widget.
    { class: "textfx-explorer mathjax_ignore tex2jax_ignore", "data-lm-suppress-shortcuts": "true", onkeydown },
    element("div", { class: "controls" }, controls, status, alert),
    body,
  );
  el.append(root);

  function onkeydown(event) {
    event.stopPropagation();
    if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    const shortcut = [...root.querySelectorAll("[aria-keyshortcuts]")].find(
      (node) => node.getAttribute("aria-keyshortcuts") === event.key,
    );
    shortcut?.click();
  }

  function send(message) {
    if (waitingFor) return;
    waitingFor = message;
    root.setAttribute("aria-busy", "true");
    status.textContent = message.action === "refit" ? "Refitting…" : "";
    model.send(message);
  }

  function toggle(word) {
    if (!picked.delete(word)) picked.add(word);
    draw();
  }

  const button = (key, label, onclick, attributes = {}) =>
    element("button", { type: "button", "data-key": key, onclick, ...attributes }, label);

  const command = (label, shortcut, message) =>
    button(label, label, () => send(message()), { "aria-keyshortcuts": shortcut, title: `Shortcut: ${shortcut}` });

  const removable = (key, text, verb, onclick) =>
    button(key, `${text} ×`, onclick, { class: "chip", "aria-label": `${verb}: ${text}` });

  const line = (title, items, hint = "") =>
    (items.length || hint) &&
    element("div", { class: "line" }, element("b", {}, title), items.length ? items : element("span", { class: "quiet" }, hint));

  function typed(event) {
    if (event.key !== "Enter" || event.isComposing || !event.target.value.trim()) return;
    picked.add(event.target.value.trim());
    draw();
  }

  function remembered(key, summary, ...content) {
    const ontoggle = (event) => (event.target.open ? opened.add(key) : opened.delete(key));
    const attributes = opened.has(key) ? { open: "", ontoggle } : { ontoggle };
    return element("details", attributes, element("summary", { "data-key": key }, summary), ...content);
  }

  function topicCard(topic, number) {
    const hasMoved = percent(topic.share) !== percent(topic.share_before);
    const words = topic.words.map((word, rank) =>
      button(`word ${number} ${rank}`, word, () => toggle(word), {
        class: topic.gained.includes(word) ? "word gained" : "word",
        "aria-pressed": picked.has(word),
        "aria-description": topic.gained.includes(word) ? "new" : "",
        tabindex: rank ? -1 : 0,
      }),
    );
    return element(
      "section",
      {},
      element("b", {}, `Topic ${number} `),
      element("span", { class: "quiet" }, percent(topic.share), hasMoved && ` (was ${percent(topic.share_before)})`),
      element("div", { role: "toolbar", "aria-label": `Topic ${number}`, onkeydown: moveWithArrows }, words),
      topic.lost.length && element("div", { class: "quiet lost" }, `Lost: ${topic.lost.join(", ")}`),
      remembered(`documents ${number}`, "Documents", topic.documents.map((text) => element("blockquote", { dir: "auto" }, text))),
    );
  }

  function draw() {
    const page = model.get("page");
    const focused = root.contains(document.activeElement) && document.activeElement.dataset.key;
    const scrolled = body.querySelector(".topics")?.scrollTop ?? 0;
    const constrain = (kind, shortcut) => command(VERBS[kind], shortcut, () => ({ action: "add", kind, words: [...picked] }));
    const inForce = page.constraints.map((constraint, at) =>
      removable(`lift ${at}`, spelled(constraint) + (constraint.met ? "" : " (not met)"), "Lift", () =>
        send({ action: "add", kind: "remove", words: constraint.words }),
      ),
    );
    controls.replaceChildren(
      ...[
        element(
          "div",
          { class: "line" },
          element("input", { "data-key": "typed", "aria-label": "Another word", placeholder: "Another word", onkeydown: typed }),
          [constrain("must_link", "j"), constrain("cannot_link", "p"), constrain("drop_words", "d")],
          [command("Refit", "r", () => ({ action: "refit" })), command("Undo", "u", () => ({ action: "undo" }))],
        ),
        line("Picked", [...picked].map((word, at) => removable(`picked ${at}`, word, "Unpick", () => toggle(word))), "Choose words below."),
        line(
          "Waiting",
          page.pending.map((step, at) => removable(`waiting ${at}`, spelled(step), "Take back", () => send({ action: "withdraw", at }))),
          "Nothing waits for a refit.",
        ),
        line("In force", inForce),
      ].filter(Boolean),
    );
    body.replaceChildren(
      element("div", { class: "topics" }, page.topics.map(topicCard)),
      remembered("code", "Python that reproduces this model", element("pre", {}, page.code)),
    );
    body.querySelector(".topics").scrollTop = scrolled;
    if (focused) (root.querySelector(`[data-key="${focused}"]`) ?? root.querySelector('[data-key="Refit"]')).focus({ preventScroll: true });
  }

  function answered() {
    const page = model.get("page");
    if (waitingFor?.action === "add" && waitingFor.kind !== "remove" && !page.error) picked.clear();
    waitingFor = null;
    root.setAttribute("aria-busy", "false");
    alert.textContent = page.error;
    status.textContent = page.n_rounds ? `Refits: ${page.n_rounds}. Words marked + are new to their topic.` : "";
    draw();
  }

  model.on("change:page", answered);
  answered();
  return () => model.off("change:page", answered);
}

export default { render };
