// Puts the page together.

const { title, notes, failed = [], findings, conversations, reactions } = JSON.parse(document.getElementById("data").textContent);
const stage = h("div");
const picker = h("select", { "aria-label": "Conversation", onchange: () => open(picker.selectedIndex) },
  conversations.map((conversation, index) => {
    const kinds = findings.filter((finding) => finding.conversation === index).map((finding) => finding.kind);
    const name = conversation.title === title ? "" : conversation.title;
    return h("option", `${index + 1}. ${[kinds.join(", "), name, counted(conversation.steps.length, "request")].filter(Boolean).join(" · ")}`);
  }));
let view;

function open(index) {
  picker.selectedIndex = index;
  view = conversationView(conversations[index]);
  stage.replaceChildren(view.element);
}

function showFault(finding) {
  open(finding.conversation);
  const isMarked = (entry) => entry.mark && finding.ids.includes(entry.id);
  const marked = conversations[finding.conversation].steps.findLast(
    (step) => step.request <= finding.request && [...step.sent, ...step.reply].some(isMarked));
  view.goTo(marked?.request ?? finding.request) ?? reveal(stage);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

const sections = [
  ["findings", "Findings", findings.map((finding) => findingCard(finding, () => showFault(finding)))],
  ["reactions", "Replies and reactions", reactions.map((table) => reactionsTable(table, table.title !== title))],
  ["conversation", "Conversation", conversations.length ? [stage] : [], conversations.length > 1 && picker],
].filter(([, , content]) => content.length);

document.title = `${title} · stopreason`;
document.body.append(
  h("nav", h("div",
    h("b.brand", "stopreason"),
    sections.map(([id, name]) => h("a", { href: `#${id}` }, name)),
    button("theme", "Light / dark", switchTheme))),
  h("main",
    h("header.top",
      h("h1", title),
      h(`span.pill.verdict.${findings.length ? "bad" : failed.length ? "warn" : "good"}`, findings.length ? counted(findings.length, "finding") : "No findings")),
    ...(notes.length ? [h("ul.notes", notes.map((note) => h("li", sentence(note))))] : []),
    sections.map(([id, name, content, control]) => h("section", { id }, h("header", h("h2", name), control), content))));
if (conversations.length) open(0);

addEventListener("beforeprint", () => view?.buildAll());
addEventListener("keydown", (event) => (event.ctrlKey || event.metaKey) && event.key === "f" && view?.buildAll());
