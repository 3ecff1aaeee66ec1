import { basename } from "node:path"
import {
  CAVEAT,
  type Column,
  columnsOf,
  costFormat,
  definitionsOf,
  describeRun,
  describeSetup,
  describeTotals,
  failureOf,
  NOT_APPLICABLE,
  notesOn,
  runsInTotals
} from "../columns.js"
import type { Report, Row, Run, RunRow } from "../report.js"
import { counted, htmlOf, jsonOf, whole } from "../format.js"
import { CHARTS } from "./charts.js"
import type { CompactionData } from "./Compactions.js"
import { COLOURS, STYLE } from "./style.js"
import { uPlotElements } from "./uplot.js"
import { VIEWER } from "./viewer.js"

const each = <A>(items: ReadonlyArray<A>, render: (item: A, at: number) => string): string => items.map(render).join("")

const colourAt = (at: number): string => COLOURS[at % COLOURS.length]!

const note = (text: string): string => `<p class="note">${htmlOf(text)}</p>`

const table = (rows: ReadonlyArray<Row>, runs: number, report: Report): string => {
  const columns = columnsOf(report)
  const head = ({ outOf, title }: Column): string =>
    `<th>${title}${outOf?.(rows[0]!) ? ` <small>of ${whole(outOf(rows[0]!))}</small>` : ""}</th>`
  const cell = (row: Row, { bar, format, value }: Column): string => {
    const figure = value(row)
    if (figure === undefined) return `<td class="zero">${NOT_APPLICABLE}</td>`
    const percent = (100 * figure) / (Math.max(...rows.map((other) => value(other) ?? 0)) || 1)
    const drawn = bar ? `<span class="bar"><i style="width:${percent.toFixed(1)}%"></i></span>` : ""
    return `<td${figure === 0 ? ' class="zero"' : ""}>${format(figure)}${drawn}</td>`
  }
  const line = (row: Row, at: number): string =>
    `<tr style="--colour:${colourAt(at)}"><th class="name" scope="row">${htmlOf(row.strategy)}</th>
${each(columns, (column) => cell(row, column))}</tr>`
  return `<div class="scroll"><table><thead><tr><th>Strategy</th>${each(columns, head)}</tr></thead>
<tbody>${each(rows, line)}</tbody></table></div>${each(notesOn(rows, runs, report), note)}`
}

const failure = (text: string): string => `<p class="failure">${htmlOf(text)}</p>`

const failures = (rows: ReadonlyArray<Row>): string =>
  each(
    rows.flatMap((row) => failureOf(row) ?? []),
    failure
  )

const viewer = ({ rows }: Run, data: CompactionData): string => {
  const options = each(rows, ({ rewrites, strategy }, at) =>
    rewrites > 0 ? `<option value="${at}">${htmlOf(strategy)}</option>` : ""
  )
  if (options === "") return ""
  return `<details class="viewer"><summary>Before and after each compaction</summary>
<label>Strategy <select>${options}</select></label> <label>Compaction <select></select></label>
<div class="sides"><div class="before"><h3>Before <small></small></h3><div></div></div>
<div class="after"><h3>After, as the model saw it <small></small></h3><div></div></div></div>
<script type="application/json">${jsonOf(data)}</script></details>`
}

const runSection = (run: Run, index: number, report: Report, compactions: CompactionData): string => {
  const figure = (row: RunRow, at: number): string => {
    const { compactions, sizes } = row
    const colour = colourAt(at)
    const series = { budget: report.budget, colour, compactions, last: at === run.rows.length - 1, run: index, sizes }
    return `<figure style="--colour:${colour}"><figcaption><span class="name">${htmlOf(row.strategy)}</span>
<small>Bill ${costFormat(report)(row.bill)}${row.names > 0 ? `, ${counted(row.namesLost, "name")} lost` : ""}</small>
<small class="readout">${counted(compactions.length, "compaction")}</small></figcaption>
<div class="chart" role="img" aria-label="Tokens in each request" data-series='${JSON.stringify(series)}'></div></figure>`
  }
  return `<section><header><h2 title="${htmlOf(run.file)}">${htmlOf(basename(run.file))}</h2>
<p>${describeRun(run, report)}</p>
<span class="key">Tokens in each request<i class="budget"></i>Budget<i class="mark"></i>Compaction</span></header>
${run.rows[0]!.requests > 0 ? each(run.rows, figure) : ""}${failures(run.rows)}
<details${run.inTotals ? "" : " open"}><summary>All scores</summary>${table(run.rows, 1, report)}</details>
${viewer(run, compactions)}</section>`
}

const totalsSection = (report: Report): string =>
  `<section><header><h2>${describeTotals(report)}</h2></header>
${report.totals.length > 0 ? table(report.totals, runsInTotals(report), report) : ""}
${each(definitionsOf(report), note)}${failures(report.totals)}
${each(report.errors, ({ cause, file }) => failure(`Not read: ${file}: ${cause}`))}</section>`

/** One page that loads nothing. It quotes the transcripts around each compaction. The longest run comes first. */
export const pageOf = (report: Report, compactions: ReadonlyMap<Run, CompactionData>): string => {
  const runs = report.runs.toSorted((a, b) => b.tokens - a.tokens)
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Compaction replay</title>
${uPlotElements()}
<style>${STYLE}</style></head>
<body><main><h1>Compaction replay</h1>
<p>${htmlOf(describeSetup(report).join(" "))}</p><p>${CAVEAT}</p>
${totalsSection(report)}
${each(runs, (run, at) => runSection(run, at, report, compactions.get(run)!))}
</main><script>${CHARTS}${VIEWER}</script></body></html>
`
}
