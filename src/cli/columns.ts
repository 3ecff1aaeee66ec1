/** The columns of the score table and the notes around it, for both the terminal and the page. */
import { LONG_RUN, type Report, type Row, type Run } from "./report.js"
import { counted, whole } from "./format.js"

export const CAVEAT =
  "A replay shows what the model could have seen and what it would have cost, not whether the task would have succeeded."

export interface Column {
  readonly title: string
  /** `undefined` in every row if the score does not apply to these runs. */
  readonly value: (row: Row) => number | undefined
  readonly format: (value: number) => string
  /** What the value is a share of. It is the same in every row. */
  readonly outOf?: (row: Row) => number
  /** Whether the page draws it as a bar too. */
  readonly bar?: boolean
}

export const NOT_APPLICABLE = "n/a"

const dollars = (cost: number): string => `$${cost.toFixed(cost < 1 ? 4 : 2)}`
const inputTokens = (cost: number): string => (cost < 1e6 ? whole(cost) : `${(cost / 1e6).toFixed(2)}M`)

export const costFormat = ({ model }: Report): Column["format"] => (model === undefined ? inputTokens : dollars)

const percent = (share: number): string => `${Math.round(100 * share)}%`

const hasProbes = ({ runs }: Report): boolean => runs.some(({ rows }) => rows[0]!.probedRuns > 0)
const hasTimes = ({ runs }: Report): boolean => runs.some(({ rows }) => rows[0]!.timedRuns > 0)

const loss = (title: string, lost: (row: Row) => number, outOf: (row: Row) => number): Column => ({
  title,
  value: (row) => (outOf(row) === 0 ? undefined : lost(row)),
  format: whole,
  outOf,
  bar: true
})

/** A score that no run of the report has the data for gets no column. */
export const columnsOf = (report: Report): ReadonlyArray<Column> => [
  { title: "Cost", value: (row) => row.cost, format: costFormat(report) },
  { title: "Bill", value: (row) => row.bill, format: costFormat(report), bar: true },
  ...(hasTimes(report)
    ? [{ title: "With expiry", value: (row: Row) => row.billWithExpiry, format: costFormat(report) }]
    : []),
  ...(hasProbes(report)
    ? [{ title: "Facts in view", value: (row: Row) => row.factsInView, format: percent, bar: true }]
    : []),
  loss(
    "Names lost",
    (row) => row.namesLost,
    (row) => row.names
  ),
  loss(
    "Steps missing text",
    (row) => row.stepsMissingText,
    (row) => row.stepsRepeatingText
  ),
  { title: "Over budget", value: (row) => row.overBudget, format: whole },
  { title: "Invalid", value: (row) => row.invalid, format: whole },
  { title: "Rewrites", value: (row) => row.rewrites, format: whole },
  { title: "Summaries", value: (row) => row.summaryCalls, format: whole }
]

export const failureOf = ({ error, failures, requests, strategy }: Row): string | undefined =>
  failures === 0
    ? undefined
    : `${strategy} failed on ${whole(failures)} of ${counted(requests, "request")}, scored as if it had done nothing: ${error}`

export const describeRun = ({ rows, tokens }: Run, { budget }: Report): string =>
  `${counted(tokens, "token")}, ${counted(rows[0]!.requests, "request")}${tokens <= budget ? ", within the budget" : ""}`

export const runsInTotals = ({ runs }: Report): number => runs.filter(({ inTotals }) => inTotals).length

export const describeTotals = (report: Report): string => {
  const { runs, totals } = report
  return totals[0] === undefined
    ? `No totals: they cover runs over ${LONG_RUN} times the budget, and there is none`
    : `Totals: ${whole(runsInTotals(report))} of ${counted(runs.length, "run")} over ${LONG_RUN} times the budget, ` +
        counted(totals[0].requests, "request")
}

export const describeSetup = ({ budget, model, prices, tokenizer, window }: Report): ReadonlyArray<string> => [
  `Budget ${counted(budget, "token")}${window === budget ? "" : ` in a window of ${whole(window)}`}, ` +
    (tokenizer === "estimator"
      ? "counted with the estimator (install js-tiktoken for o200k_base)."
      : "counted with o200k_base."),
  model === undefined
    ? `Cost is in input tokens: cache reads at ${prices.cacheRead}, cache writes at ${prices.cacheWrite}, ` +
      `summary output at ${prices.output}.`
    : `Cost is in dollars at the list prices of ${model}, without the recorded replies.`
]

/** Says which scores of a table do not apply and why, and which cover only some of its `runs`. */
export const notesOn = ([row]: ReadonlyArray<Row>, runs: number, report: Report): ReadonlyArray<string> => {
  if (row === undefined) return []
  const coverage = (title: string, covered: number, data: string): Array<string> => {
    if (covered === 0) return [`${title} does not apply: there are no ${data}.`]
    return covered < runs ? [`${title} covers ${whole(covered)} of ${whole(runs)} runs: those with ${data}.`] : []
  }
  const unused = (title: string, what: string): string => `${title} does not apply: no tool call uses ${what}.`
  return [
    ...(hasTimes(report) ? coverage("With expiry", row.timedRuns, "timestamps") : []),
    ...(hasProbes(report) ? coverage("Facts in view", row.probedRuns, "probes") : []),
    ...(row.names === 0 ? [unused("Names lost", "an earlier name")] : []),
    ...(row.stepsRepeatingText === 0
      ? [unused("Steps missing text", "an earlier line, so the bill has no re-reads")]
      : [])
  ]
}

export const definitionsOf = (report: Report): ReadonlyArray<string> => [
  "Bill: the cost, plus a re-read for each step missing text: that request from the cache, and 3,000 input tokens.",
  hasTimes(report)
    ? "With expiry: the bill, where a request over 5 minutes after the one before finds no cache."
    : "The bill with cache expiry does not apply: no run has timestamps.",
  hasProbes(report)
    ? "Facts in view: the share of the probes' evidence that a request holds, over the last tenth of a run."
    : "Facts in view does not apply without --probes.",
  "Names lost: identifiers and file names that the next tool call took from earlier, and that the request lacked.",
  "Steps missing text: tool calls that repeated an earlier line which the request lacked."
]
