"""The look of an exported page. It follows the reader's choice of light or dark."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #fff; --card: #f6f7f9; --line: #dfe3e8; --text: #1c2128; --quiet: #5d6673;
  --accent: #0f766e; --good: #15703a; --bad: #b42318; --wary: #8a5a00;
}
@media (prefers-color-scheme: dark) {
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
.thought { color: var(--quiet); font-style: italic; }
.call { margin: .5rem 0; padding: .65rem .85rem; border: 1px solid var(--line); }
.call, pre { border-radius: .5rem; }
.nested { margin: .75rem 0; padding-left: .85rem; border-left: 3px solid var(--accent); }
.nested { font-size: .92rem; }
.badge { padding: .05rem .55rem; border: 1px solid; border-radius: 1rem; font-size: .75rem; }
.good { color: var(--good); }
.bad { color: var(--bad); }
.wary, .note { color: var(--wary); }
.decision { color: var(--accent); }
.decision, .note { font-size: .875rem; }
.label { margin: .5rem 0 .15rem; }
summary { cursor: pointer; }
code, pre { font-family: ui-monospace, Menlo, Consolas, monospace; }
pre { margin: 0; padding: .5rem .75rem; background: var(--card); }
pre { font-size: .8rem; white-space: pre-wrap; }
.answer { margin-top: .75rem; }
.answer :is(h1, h2, h3) { font-size: 1.1rem; }
table { margin: .5rem 0; border-collapse: collapse; }
th, td { padding: .25rem .75rem; border: 1px solid var(--line); }
"""
