import { CAVEAT, columnsOf, DEFINITIONS, describeRun, describeSetup, describeTotals, failureOf } from "./columns.js"
import type { Report, Row } from "./report.js"
import { printable, whole } from "./text.js"

const table = (rows: ReadonlyArray<Row>, report: Report): ReadonlyArray<string> => {
  const names = ["Strategy", ...rows.map(({ strategy }) => printable(strategy))]
  const figures = columnsOf(report).map(({ format, outOf, title, value }) => [
    title,
    ...rows.map((row) => format(value(row)) + (outOf ? ` / ${whole(outOf(row))}` : ""))
  ])
  const aligned = [names, ...figures].map((cells) => {
    const width = Math.max(...cells.map(({ length }) => length))
    return cells.map((cell) => (cells === names ? cell.padEnd(width) : cell.padStart(width)))
  })
  const lines = names.map((_, at) => aligned.map((cells) => cells[at]).join("  "))
  return [...lines, ...rows.flatMap((row) => failureOf(row) ?? [])].map((line) => `  ${line}`)
}

/** The report for a terminal. The totals come last, where they stay in view. */
export const textOfReport = (report: Report): string => {
  const { runs, totals } = report
  const blocks = [
    ...runs.map((run) => [`${run.file}: ${describeRun(run, report)}`, ...table(run.rows, report)]),
    ...(runs.length > 1 ? [[describeTotals(report), ...(totals.length > 0 ? table(totals, report) : [])]] : []),
    [...describeSetup(report), ...DEFINITIONS, CAVEAT]
  ]
  return `${blocks.map((lines) => lines.map(printable).join("\n")).join("\n\n")}\n`
}
