#pragma once

#include <string_view>

namespace lightbench::daemon::report {

inline constexpr std::string_view page_head = R"html(
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { margin: 0 auto; padding: 1.5rem 1.5rem 4rem; max-width: 76rem; color: #1f2933; background: #fff;
       font: 15px/1.45 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: .5rem 0 1rem; font-size: 1.7rem; }
h2 { margin: 2.5rem 0 .5rem; padding-top: 1rem; border-top: 1px solid #d5d9df; font-size: 1.25rem; }
h3 { margin: 1.25rem 0 .25rem; font-size: 1rem; }
a { color: #005a9c; }
nav { display: flex; flex-wrap: wrap; gap: .25rem 1.5rem; }
small { display: block; color: #56606b; font-size: .78rem; }
blockquote { margin: .75rem 0; padding-left: .75rem; border-left: 3px solid #d5d9df; white-space: pre-wrap; }
summary { margin: .4rem 0; color: #005a9c; cursor: pointer; }
.note, .facts { margin: .5rem 0; color: #56606b; font-size: .87rem; }
.notice { margin: .75rem 0; padding: .6rem .9rem; border-left: 4px solid; border-radius: 3px; }
.notice ul { margin: .25rem 0 0; }
.badge { margin-right: .6rem; padding: .1rem .55rem; border-radius: 1rem; background: #e1f3e8; color: #14532d; }
.simulated { background: #fff4d6; color: #5f4300; }
.bad { background: #fde7e7; color: #8a1c1c; }
.scrolls { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem 1.1rem .35rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #e8eaee; }
th { font-size: .82rem; color: #56606b; vertical-align: bottom; border-color: #aab1ba; }
.numbers :is(th, td):not(:first-child) { text-align: right; }
.numbers td:not(:first-child) { white-space: nowrap; }
.summary, .gallery { width: 100%; }
.numbers.summary :is(th, td):nth-child(2) { text-align: left; }
.records { font-size: .9rem; }
figure { margin: 0; }
figcaption { font-size: .85rem; }
.gallery td { padding-top: .6rem; }
.gallery td:first-child { min-width: 6.5rem; max-width: 12rem; }
.gallery img { display: block; width: 120px; image-rendering: pixelated; outline: 1px solid #d5d9df; }
.samples { display: flex; flex-wrap: wrap; gap: .75rem 2rem; margin-top: 1rem; }
.samples img { width: 110px; }
.confusion span { display: block; min-width: 2.2rem; padding: 0 .4rem; border-radius: 3px; }
.confusion .none { color: #8a939e; }
.beside { display: flex; flex-wrap: wrap; gap: 0 3rem; }
.figures { display: flex; gap: 8px; }
.frames { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 1rem; }
.frames figure, .frames img { display: block; width: 190px; image-rendering: pixelated; }
.residuals { display: flex; flex-wrap: wrap; gap: 1rem 2rem; margin-top: .5rem; }
.residuals figure { max-width: 368px; }
.residuals .figures img { width: 180px; min-width: 0; image-rendering: pixelated; outline: 1px solid #d5d9df; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 370px), 1fr)); gap: 1rem .75rem;
         margin-top: 1.25rem; }
.chart > svg, .plot { display: block; width: 100%; height: auto; }
.grid > svg { max-width: 100%; height: auto; }
.downloads { display: flex; justify-content: end; gap: .6rem; padding-right: 1rem; font-size: .78rem; }
:is(section, .grid) > .downloads { justify-content: start; margin-top: .25rem; }
.bar { white-space: nowrap; }
.bar img { width: 6rem; height: .7rem; margin: 0 .35rem; outline: 1px solid #d5d9df; }
.map { display: grid; grid-template-columns: auto 1fr; gap: .25rem; align-content: start; font-size: .8rem; }
.map > :is(b, .across, figcaption, .downloads) { grid-column: 2; }
.map > img { width: 100%; aspect-ratio: 1; image-rendering: pixelated; }
.map > div { display: flex; justify-content: space-between; }
.map > .up { grid-row: 2; writing-mode: vertical-rl; transform: rotate(180deg); }
@media print { tr, figure, svg { break-inside: avoid; } nav, .downloads { display: none; } }
</style>
)html";

}  // namespace lightbench::daemon::report
