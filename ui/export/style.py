"""The look of an exported page. On a screen it follows the reader's choice of light or dark."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #fff; --card: #f6f7f9; --line: #dfe3e8; --text: #1c2128; --quiet: #5d6673;
  --accent: #0f766e; --good: #15703a; --bad: #b42318; --wary: #8a5a00;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #11151a; --card: #1a2028; --line: #2e3742; --text: #e5e9ef; --quiet: #98a3b1;
    --accent: #4fd1c0; --good: #62d38a; --bad: #ff9187; --wary: #f0c060;
  }
}
body {
  max-width: 50rem; margin: 0 auto; padding: 2rem 1rem; overflow-wrap: anywhere;
  font: 16px/1.55 system-ui, sans-serif; color: var(--text); background: var(--page);
}
p { margin: .35rem 0; }
header h1 { margin: 0; font-size: 1.5rem; line-height: 1.25; }
body > article, footer { margin-top: 1.75rem; padding-top: 1.75rem; }
body > article, footer { border-top: 1px solid var(--line); }
footer, .meta, .label { color: var(--quiet); font-size: .8rem; font-weight: 400; }
.text { white-space: pre-wrap; }
.question { margin-bottom: .75rem; padding: .5rem 1rem; border-radius: .75rem; }
.question { background: var(--card); }
.step { margin-left: .3rem; padding: .4rem 0 .4rem 1rem; border-left: 2px solid var(--line); }
.step > h2, .call > h3 { margin: 0; font-size: .9rem; }
.thought { color: var(--quiet); font-style: italic; font-synthesis: none; }
.call { margin: .5rem 0; padding: .65rem .85rem; border: 1px solid var(--line); }
.call, pre { border-radius: .5rem; }
.nested { margin: .75rem 0; padding-left: .85rem; border-left: 3px solid var(--accent); }
.nested { font-size: .92rem; }
.badge { display: inline-block; white-space: nowrap; font-weight: 400; }
.badge { padding: .05rem .55rem; border: 1px solid; border-radius: 1rem; font-size: .75rem; }
.good { color: var(--good); }
.bad { color: var(--bad); }
.wary, .note { color: var(--wary); }
.decision:not(.bad), a { color: var(--accent); }
.decision, .note { font-size: .875rem; }
.label { margin: .5rem 0 .15rem; }
code, pre { font-family: ui-monospace, Menlo, Consolas, monospace; }
pre { margin: 0; padding: .5rem .75rem; background: var(--card); }
pre { font-size: .8rem; white-space: pre-wrap; }
.answer { margin-top: .75rem; }
.answer :is(h1, h2, h3) { font-size: 1.1rem; }
table { margin: .5rem 0; border-collapse: collapse; }
th, td { padding: .25rem .75rem; border: 1px solid var(--line); overflow-wrap: break-word; }
.decisions { width: 100%; margin-top: 1.25rem; font-size: .85rem; text-align: left; }
.decisions :is(th, td) { padding-left: 0; border-width: 0 0 1px; }
caption { text-align: left; font-size: 1rem; font-weight: 600; }
:target { outline: 2px solid var(--accent); scroll-margin: 3rem; }
@media screen {
  .step pre { max-height: 22rem; overflow-y: auto; }
  .answer { overflow-x: auto; }
}
@media screen and (max-width: 40rem) {
  .decisions { display: block; overflow-x: auto; white-space: nowrap; }
  .step { padding-left: .5rem; }
  .call { padding: .5rem; }
}
@page {
  margin: 15mm;
  @bottom-right { content: counter(page) " / " counter(pages); font: 8pt sans-serif; }
}
@media print {
  :root { color-scheme: light; font-size: 9.5pt; print-color-adjust: exact; }
  body { max-width: none; padding: 0 1px; font-size: 1rem; }
  h2, h3, .label, .meta { break-after: avoid; }
  tr { break-inside: avoid; }
  td { overflow-wrap: anywhere; }
}
"""
