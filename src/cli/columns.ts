/** What the terminal and the page both say. */
import { LONG_RUN, type Report, type Row, type Run } from "./report.js"
import { counted, whole } from "./text.js"

export const CAVEAT =
  "A replay shows what the model could have seen and what it would have cost, not whether the task would have succeeded."

export interface Column {
  readonly title: string
  readonly value: (row: Row) => number
  readonly format: (value: number) => string
  /** What the value is a share of. It is the same in every row. */
  readonly outOf?: (row: Row) => number
}

const dollars = (cost: number): string => `$${cost.toFixed(cost < 1 ? 4 : 2)}`
const inputTokens = (cost: number): string => (cost < 1e6 ? whole(cost) : `${(cost / 1e6).toFixed(2)}M`)

export const costFormat = ({ model }: Report): Column["format"] => (model === undefined ? inputTokens : dollars)

export const columnsOf = (report: Report): ReadonlyArray<Column> => [
  { title: "Cost", value: (row) => row.cost, format: costFormat(report) },
  { title: "Names lost", value: (row) => row.namesLost, format: whole, outOf: (row) => row.names },
  {
    title: "Steps missing text",
    value: (row) => row.stepsMissingText,
    format: whole,
    outOf: (row) => row.stepsRepeatingText
  },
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

export const describeTotals = ({ runs, totals }: Report): string => {
  const long = runs.filter(({ inTotals }) => inTotals).length
  return totals[0] === undefined
    ? `No totals: they cover runs over ${LONG_RUN} times the budget, and there is none`
    : `Totals: ${whole(long)} of ${counted(runs.length, "run")} over ${LONG_RUN} times the budget, ` +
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

export const DEFINITIONS = [
  "Names lost: identifiers and file names that the next tool call took from earlier, and that the request lacked.",
  "Steps missing text: tool calls that repeated an earlier line which the request lacked."
]
