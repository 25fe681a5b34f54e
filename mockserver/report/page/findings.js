// The findings, and the table of replies and reactions.

function evidenceTable(lines) {
  const row = ([place, kind, text, mark]) =>
    h(`tr.${mark ? "marked" : ""}.${kind ? "" : "aside"}`,
      h("th", { scope: "row" }, place), h("td.kind", kind), h("td", text, mark && h("span.mark", mark)));
  return h("div.evidence", h("table", h("tbody", lines.map(row))));
}

function snippet(source) {
  const code = h("pre", { tabindex: 0 }, source);
  const copy = button("copy", "Copy", async () => {
    getSelection().selectAllChildren(code);
    copy.textContent = await navigator.clipboard?.writeText(source).then(() => "Copied", () => "") || "Selected";
  });
  return h("div.snippet", code, copy);
}

function findingCard(finding, showConversation) {
  const fact = (name, content, classes = "") => content && [h("dt", name), h(`dd.${classes}`, content)];
  const [headline, ...rest] = finding.message.split("\n");
  return h("article.card.finding",
    h("header",
      h("h3", h("span.pill.bad", finding.kind), " ", sentence(headline)),
      finding.conversation != null && button("link", "Open the conversation", showConversation)),
    rest.length && h("pre", rest.join("\n")),
    finding.evidence.length && evidenceTable(finding.evidence),
    h("dl",
      fact(`API ${finding.status ?? "error"}`, finding.api_error, "mono"),
      fact("Your code", finding.location, "mono"),
      ...finding.notes.map((note) => fact("Note", sentence(note))),
      fact("Fix", finding.fix && sentence(finding.fix), "fix"),
      fact("Seen in", finding.tests?.join("\n"), "mono"),
      fact("Reproduce", finding.reproduce && snippet(finding.reproduce)),
      fact("Test", finding.test && onDemand("test", "A test to paste", () => snippet(finding.test)))));
}

function outcomeTone(outcome) {
  if (/^(crash|never stopped|hung|sent an? )/.test(outcome)) return "bad";
  if (/^raised/.test(outcome)) return "warn";
  return /^(answered|continued|retried)/.test(outcome) ? "good" : "plain";
}

function reactionsTable({ title, rows }, isTitled) {
  const byReply = new Map();
  for (const row of rows) byReply.set(row.reply, [...(byReply.get(row.reply) ?? []), row]);
  const outcome = ({ outcome, runs }) => h(`span.pill.${outcomeTone(outcome)}`, outcome, h("small", ` ×${number(runs)}`));
  const table = (replies) => h("table.reactions",
    h("thead", h("tr", h("th", "When the reply was"), h("th", "your loop"))),
    h("tbody", replies.map(([reply, group]) => h("tr", h("th", { scope: "row" }, reply), h("td", group.map(outcome))))));
  const replies = [...byReply];
  const half = Math.ceil(replies.length / 2);
  const columns = half > 5 ? [replies.slice(0, half), replies.slice(half)] : [replies];
  return h("div.card", isTitled && h("h3", title), h("div.columns", columns.map(table)));
}
