import {
  CAVEAT,
  columnsOf,
  definitionsOf,
  describeRun,
  describeSetup,
  describeTotals,
  failureOf,
  NOT_APPLICABLE,
  notesOn,
  runsInTotals
} from "./columns.js"
import type { Report, Row } from "./report.js"
import { printable, whole } from "./format.js"

const table = (rows: ReadonlyArray<Row>, runs: number, report: Report): ReadonlyArray<string> => {
  const names = ["Strategy", ...rows.map(({ strategy }) => printable(strategy))]
  const figures = columnsOf(report).map(({ format, outOf, title, value }) => [
    title,
    ...rows.map((row) => {
      const figure = value(row)
      return figure === undefined ? NOT_APPLICABLE : format(figure) + (outOf ? ` / ${whole(outOf(row))}` : "")
    })
  ])
  const aligned = [names, ...figures].map((cells) => {
    const width = Math.max(...cells.map(({ length }) => length))
    return cells.map((cell) => (cells === names ? cell.padEnd(width) : cell.padStart(width)))
  })
  const lines = names.map((_, at) => aligned.map((cells) => cells[at]).join("  "))
  return [...lines, ...notesOn(rows, runs, report), ...rows.flatMap((row) => failureOf(row) ?? [])].map(
    (line) => `  ${line}`
  )
}

/** The report for a terminal. The totals come last, where they stay in view. */
export const textOfReport = (report: Report): string => {
  const { runs, totals } = report
  const blocks = [
    ...runs.map((run) => [`${run.file}: ${describeRun(run, report)}`, ...table(run.rows, 1, report)]),
    ...(runs.length > 1
      ? [[describeTotals(report), ...(totals.length > 0 ? table(totals, runsInTotals(report), report) : [])]]
      : []),
    [...describeSetup(report), ...definitionsOf(report), CAVEAT]
  ]
  return `${blocks.map((lines) => lines.map(printable).join("\n")).join("\n\n")}\n`
}
