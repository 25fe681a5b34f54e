// Tokens, cache hits and cost by request. Each series is one path, however many requests there are.

const SERIES = [
  ["cache_read_input_tokens", "read", "Cache read"],
  ["cache_creation_input_tokens", "written", "Cache write"],
  ["input_tokens", "input", "Uncached input"],
  ["output_tokens", "output", "Output"],
];
const FEWEST_SLOTS = 12;
const MOST_MISSES = 5;

const tokensOf = (step, name) => step.usage?.[name] ?? 0;
const allTokens = (step) => sum(SERIES.map(([name]) => tokensOf(step, name)));

// The next round number, so that the axis reads well.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

// `layers` pairs a class with a value for each request. They are stacked.
function plot(name, layers, slots, format) {
  const heights = layers[0][1].map(() => 0);
  const top = ceiling(heights.reduce((most, _, at) => Math.max(most, sum(layers.map(([, values]) => values[at]))), 0));
  const gap = slots > 150 ? 0 : 0.12;
  const width = Math.max(1 - 2 * gap, slots / 700); // a pixel at least, so that no spike is lost
  const paths = layers.map(([classes, values]) => {
    const bars = values.map((value, at) => {
      heights[at] += (100 * value) / top;
      return value ? `M${at + gap} ${100 - heights[at]}h${width}v${(100 * value) / top}H${at + gap}z` : "";
    });
    return svg("path", { class: classes, d: bars.join("") });
  });
  const picture = svg("svg", { viewBox: `0 0 ${slots} 100`, preserveAspectRatio: "none", "aria-hidden": "true" }, paths);
  return h(`div.plot.${name}`, h("div.axis", h("span", format(top)), h("span", name)), picture);
}

function usageText(step) {
  const parts = SERIES.filter(([name]) => tokensOf(step, name));
  return [...parts.map(([name, , label]) => `${number(tokensOf(step, name))} ${label.toLowerCase()}`), dollars(step.cost)].join(" · ");
}

function cacheMisses(steps, goTo) {
  const missed = steps.filter((step) => step.cache_miss);
  const list = (some) => h("ul.misses", some.map((step) =>
    h("li", button("link", "Cache miss:", () => goTo(step)), " ", sentence(step.cache_miss))));
  const more = missed.slice(MOST_MISSES);
  return missed.length && [list(missed.slice(0, MOST_MISSES)), more.length && onDemand("more", `${number(more.length)} more`, () => list(more))];
}

function chart(steps, goTo) {
  if (!steps.some(allTokens)) return null;
  const slots = Math.max(steps.length, FEWEST_SLOTS);
  const total = (name) => sum(steps.map((step) => tokensOf(step, name)));
  const prompt = sum(steps.map(allTokens)) - total("output_tokens");
  const readout = h("p.readout", { "aria-live": "polite" }, "Point at a request, or use the arrow keys. Click or press Enter to go to it.");
  const cursor = h("div.cursor");
  let chosen = -1;
  const choose = (at) => {
    chosen = Math.min(Math.max(at, 0), steps.length - 1);
    Object.assign(cursor.style, { left: `${(100 * chosen) / slots}%`, width: `${100 / slots}%`, display: "block" });
    const step = steps[chosen];
    readout.textContent = `Request ${step.request}: ${step.usage ? usageText(step) : step.ending}${step.cache_miss && " · cache miss"}`;
  };
  const point = (event) => {
    const box = overlay.getBoundingClientRect();
    choose(Math.floor(((event.clientX - box.left) / box.width) * slots));
  };
  const onkeydown = (event) => {
    const at = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: steps.length }[event.key];
    if (at !== undefined) choose(at);
    else if (event.key === "Enter" && chosen >= 0) goTo(steps[chosen]);
    else return;
    event.preventDefault();
  };
  const onclick = (event) => (point(event), goTo(steps[chosen]));
  const placed = (element, at) => ((element.style.left = `${(100 * (at + 0.5)) / slots}%`), element);
  const every = steps.length <= 20 ? 1 : Math.ceil(ceiling(steps.length / 10));
  const overlay = h("div.overlay",
    { tabindex: 0, role: "group", "aria-label": "Tokens and cost by request", onpointermove: point, onclick, onkeydown },
    cursor,
    steps.map((step, at) => [
      step.cache_miss && placed(h("span.miss"), at),
      (at + 1) % every === 0 && placed(h("span.tick", number(step.request)), at),
    ]));
  const figure = (classes, label, value) => h("li", h(`span.swatch.${classes}`), `${label} `, h("b", value));
  return h("div.card.chart",
    h("ul.legend",
      SERIES.map(([name, classes, label]) => figure(classes, label, number(total(name)))),
      figure("cost", "Cost", dollars(sum(steps.map((step) => step.cost)))),
      prompt && h("li", "Cache hits ", h("b", `${Math.floor((100 * total("cache_read_input_tokens")) / prompt)}%`))),
    h("div.plots",
      plot("tokens", SERIES.map(([name, classes]) => [classes, steps.map((step) => tokensOf(step, name))]), slots, number),
      plot("dollars", [["cost", steps.map((step) => step.cost)]], slots, dollars),
      overlay),
    readout,
    cacheMisses(steps, goTo));
}
