"""The HTML report's style sheet."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #fff; --mat: #f3f5f8; --rule: #dfe3ea; --ink: #181d26; --faint: #5d6776;
  --accent: #2563d9; --wash: #d6e3fc; --notice: #fff6e0; --notice-edge: #d99a00; --alarm: #b42323;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151b; --mat: #1b2029; --rule: #2c3340; --ink: #e7eaf0; --faint: #9aa5b5;
    --accent: #74a5ff; --wash: #24395f; --notice: #2b2411; --alarm: #ff9191;
  }
}
* { box-sizing: border-box; }
body {
  margin: 0 auto; padding: 40px 24px 64px; max-width: 1168px;
  background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", "Noto Sans", "Liberation Sans", sans-serif;
  font-variant-numeric: tabular-nums;
}
h1 { margin: 0; font-size: 26px; line-height: 1.25; overflow-wrap: anywhere; }
h2 { margin: 44px 0 14px; font-size: 19px; }
h3 { margin: 0; font-size: 14px; overflow-wrap: anywhere; }
p { margin: 4px 0 0; }
small, .faint, th { color: var(--faint); font-weight: 400; }
small { font-size: 13px; }
h2 small, h3 small { margin-left: 6px; unicode-bidi: isolate; }
nav { display: flex; flex-wrap: wrap; gap: 8px; margin: 16px 0; }
nav a { padding: 3px 12px; border-radius: 14px; background: var(--mat); color: var(--accent);
  font-size: 14px; text-decoration: none; }
code { font: 13px ui-monospace, "SF Mono", Consolas, "DejaVu Sans Mono", monospace; }
.notice {
  margin-top: 12px; padding: 9px 14px; border-left: 3px solid var(--notice-edge);
  border-radius: 4px; background: var(--notice); overflow-wrap: anywhere;
}

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: 6px 20px 6px 0; text-align: left; border-bottom: 1px solid var(--rule); }
th { font-size: 13px; }
td { overflow-wrap: anywhere; }
td:first-child { min-width: 9em; }
td:last-child { min-width: 16em; padding-right: 0; }
.number { text-align: right; white-space: nowrap; }
.kind { color: var(--accent); white-space: nowrap; }

.balance { display: grid; max-width: 760px;
  grid-template-columns: fit-content(40%) auto auto 1fr; gap: 5px 16px;
  align-items: center; font-size: 14px; overflow-wrap: anywhere; }
.balance i { height: 12px; min-width: 2px; border-radius: 2px; background: var(--accent); }
summary { margin: 10px 0; color: var(--accent); cursor: pointer; }

.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)); gap: 14px; }
.chart { min-width: 0; padding: 12px 14px; border: 1px solid var(--rule); border-radius: 8px; }
.bins { display: flex; gap: 1px; height: 84px; margin-top: 8px;
  border-bottom: 1px solid var(--rule); }
.bins span { display: flex; flex: 1; align-items: end; }
.bins span:hover { background: var(--wash); }
.bins i { flex: 1; border-radius: 2px 2px 0 0; background: var(--accent); }
.ends, .row { display: flex; justify-content: space-between; gap: 8px; font-size: 13px; }
.ends { margin-top: 3px; color: var(--faint); }
.row { margin-top: 3px; padding: 0 6px; border-radius: 3px;
  background: linear-gradient(to right, var(--wash) var(--share), transparent 0); }
.row span:first-child, figcaption > * {
  overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

.groups { display: flex; flex-wrap: wrap; gap: 20px 28px; }
.group { max-width: 100%; }
.group h3 { width: 0; min-width: 100%; margin-bottom: 6px; }
.tiles { display: flex; flex-wrap: wrap; gap: 12px; }
figure { margin: 0; width: var(--side); max-width: 100%; }
figcaption > * { display: block; font-size: 13px; }
figcaption { margin-top: 3px; line-height: 1.35; }
.mat { display: flex; align-items: center; justify-content: center; aspect-ratio: 1;
  overflow: hidden; border-radius: 6px; background: var(--mat);
  box-shadow: 0 0 0 1px var(--rule); }
.picture { position: relative; }
.picture img { display: block; width: 100%; height: 100%; }
.small img { image-rendering: pixelated; }
.problem { padding: 8px; color: var(--alarm); font-size: 12px; }
.box { position: absolute; border: 2px solid var(--colour); }
.box:hover { z-index: 1; }
.box span { position: absolute; left: -2px; bottom: 100%; padding: 0 3px; white-space: nowrap;
  background: var(--colour); color: #000; font-size: 11px; line-height: 15px; }
.box.top span { top: -2px; bottom: auto; }
.box.right span { right: -2px; left: auto; }
footer { margin-top: 56px; color: var(--faint); font-size: 13px; }
"""
