// One conversation: its chart, and a step for each request and reply.

const FOLD = 600; // characters of a block that show before it is expanded
const FOLD_LINES = 10;
const PAGE = 50; // steps are built a page at a time, as they come near the screen or are linked to
const USUAL_ENDINGS = { end_turn: "good", tool_use: "plain", stop_sequence: "good", "no reply": "plain" };

function foldedText(text, classes) {
  const start = text.slice(0, FOLD).split("\n", FOLD_LINES).join("\n");
  const element = h(`div.text.${classes}`, text ? start : h("i", "empty"));
  if (start.length < text.length) {
    element.append("… ", button("link", `Show all ${number(text.length)} characters`, () => {
      element.textContent = text;
      element.tabIndex = -1;
      element.focus({ preventScroll: true });
    }));
  }
  return element;
}

function entryView(entry, step, follow) {
  const isLinked = entry.partner !== undefined;
  const where = entry.partner_request === step.request ? "" : ` in ${entry.partner_request}`;
  const link = entry.side === "call" ? `result${where} ↓` : `call${where} ↑`;
  return h(`div.entry.${entry.side ?? "prose"}.${entry.mark ? "marked" : ""}.${entry.error ? "failed" : ""}`,
    { id: entry.side && `block-${entry.key}`, "data-partner": entry.partner },
    h("div.about",
      step.is_history && entry.message !== undefined && h("span.id", `messages.${entry.message}`),
      h("span.kind", entry.kind),
      entry.name && h("b.mono", entry.name),
      entry.error && h("span.pill.warn", "error"),
      entry.id && h("span.id", entry.id),
      entry.mark && h("span.mark", entry.mark),
      isLinked && button("link.partner", link, () => follow(entry))),
    foldedText(entry.text, entry.side ? "mono" : entry.kind === "thinking" ? "thought" : ""));
}

function rawView(step, fields) {
  const request = [...step.raw.fields.map((index) => fields[index]), ...step.raw.messages].join("\n");
  return [
    h("h4", "Request: its settings, and the messages shown above"), h("pre", { tabindex: 0 }, request || "Not recorded"),
    h("h4", "Reply"), h("pre", { tabindex: 0 }, step.raw.reply || "None"),
  ];
}

function stepView(step, fields, isInterleaved, follow) {
  const origin = step.after === null ? "a new conversation" : step.after !== step.request - 1 && `after reply ${step.after}`;
  const remarks = [isInterleaved && origin, step.change].filter(Boolean).join("; ");
  const tone = Object.hasOwn(USUAL_ENDINGS, step.ending) ? USUAL_ENDINGS[step.ending] : /^\d|^error/.test(step.ending) ? "bad" : "warn";
  return h(`section.step.${step.faulty ? "faulty" : ""}`, { id: `request-${step.request}`, "aria-label": `Request ${step.request}` },
    h("div.number", number(step.request)),
    h("div.card",
      h("div.half",
        h("div.who", "Request"),
        h("div.entries", remarks && h("p.remark", remarks), step.sent.map((entry) => entryView(entry, step, follow)))),
      h("div.half.reply",
        h("div.who", "Reply"),
        h("div.entries",
          step.reply.map((entry) => entryView(entry, step, follow)),
          h("p.ending", h(`span.pill.${tone}`, step.ending), step.detail && h("span", step.detail), step.mark && h("span.mark", step.mark)),
          step.cache_miss && h("p.remark", sentence(step.cache_miss)))),
      onDemand("raw",
        [step.streamed ? "Raw events" : "Raw JSON", h("span.usage", [step.model, step.usage && usageText(step)].filter(Boolean).join(" · "))],
        () => rawView(step, fields))));
}

// Lights up a call's result, or a result's call.
function highlightPartner(event) {
  document.querySelector(".entry.lit")?.classList.remove("lit");
  const partner = event.target.closest("[data-partner]")?.dataset.partner;
  document.getElementById(`block-${partner}`)?.classList.add("lit");
}

function conversationView({ steps, fields }) {
  const isInterleaved = steps.some((step) => step.conversation !== steps[0].conversation);
  const positions = new Map(steps.map((step, at) => [step.request, at]));
  const pages = Array.from({ length: Math.ceil(steps.length / PAGE) }, () => h("div.page"));
  const build = (at) => {
    if (!pages[at] || pages[at].firstChild) return;
    pages[at].append(...steps.slice(at * PAGE, (at + 1) * PAGE).map((step) => stepView(step, fields, isInterleaved, follow)));
  };
  const stepElement = (request) => {
    const at = Math.floor(positions.get(request) / PAGE);
    [at - 1, at, at + 1].forEach(build);
    return document.getElementById(`request-${request}`);
  };
  const follow = (entry) => {
    stepElement(entry.partner_request);
    reveal(document.getElementById(`block-${entry.partner}`));
  };
  const goTo = (request) => {
    const element = stepElement(request);
    if (element) reveal(element.querySelector(".marked") ?? element);
    return element;
  };
  const watcher = new IntersectionObserver(
    (seen) => seen.filter((each) => each.isIntersecting).forEach((each) => build(pages.indexOf(each.target))),
    { rootMargin: "1500px" });
  pages.forEach((page) => watcher.observe(page));
  // The browser's own search and printing see only what is built.
  const buildAll = () => pages.forEach((_, at) => build(at));
  build(0);
  const element = h("div",
    chart(steps, (step) => goTo(step.request)),
    h("div.timeline", { onpointerover: highlightPartner, onfocusin: highlightPartner }, pages),
    !steps.length && h("p.remark", "No request was made."));
  return { element, goTo, buildAll };
}
