/**
 * Replays a folder of transcripts under the built-in strategies, at each budget given:
 *
 *     npx tsx bench/replay.ts transcripts 32000 64000
 *
 * Totals are over the runs that exceed 1.25 times the budget, overall and by source: a file's name up to its first
 * hyphen. A replay shows what the model could have seen and what it would have cost, not whether the task would have
 * succeeded.
 */
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { Budget, ContextUsage, Strategy } from "../src/index.js"
import { Eval, Transcript } from "../src/testing.js"
import * as Tiktoken from "../src/tiktoken.js"

type Runs = Eval.Comparison["runs"]

const [folder, ...rest] = process.argv.slice(2)
const budgets = rest.map(Number)
if (
  folder === undefined ||
  budgets.length === 0 ||
  !budgets.every((budget) => Number.isInteger(budget) && budget > 0)
) {
  console.error("Usage: tsx bench/replay.ts <folder> <budget>...")
  process.exit(2)
}

const print = (title: string, runs: Runs): void => {
  const totals = Object.keys(runs[0]!.replays).map(
    (name) => [name, Eval.total(runs.map(({ replays }) => replays[name]!))] as const
  )
  const { names, requests, stepsRepeatingText } = totals[0]![1]
  console.log(`\n${title}: ${runs.length} runs, ${requests} requests, ${names} names, ${stepsRepeatingText} steps`)
  const rows = totals.map(([name, scores]) => [
    name,
    {
      "cost (M)": Number((scores.cost / 1e6).toFixed(2)),
      "names lost": scores.namesLost,
      "steps missing": scores.stepsMissingText,
      over: scores.overBudget,
      invalid: scores.invalid,
      rewrites: scores.rewrites,
      summaries: scores.summaryCalls,
      failures: scores.failures
    }
  ])
  console.table(Object.fromEntries(rows))
}

/** The runs longer than this, in order of name, go alternately to half A and half B. */
const LONG_RUN = 40_000

const main = Effect.gen(function* () {
  const results = new Map(budgets.map((budget) => [budget, [] as Array<Runs[number]>]))
  const long: Array<string> = []
  for (const name of readdirSync(folder).sort()) {
    if (!/\.jsonl?$/.test(name)) continue
    const { prompt } = yield* Transcript.parse(readFileSync(join(folder, name), "utf8"))
    const { usedTokens } = yield* ContextUsage.of(prompt)
    if (usedTokens > LONG_RUN) long.push(name)
    for (const [budget, runs] of results) {
      if (usedTokens <= 1.25 * budget) continue
      const lean = Strategy.auto({ budget: Budget.tokens(Math.floor(0.4 * budget)) })
      const strategies = { ...Eval.builtIns({ budget }), "auto at 0.4": lean }
      runs.push(...(yield* Eval.compare({ [name]: prompt }, strategies, { budget })).runs)
    }
  }
  for (const [budget, runs] of results) {
    if (runs.length === 0) console.log(`\nBudget ${budget}: no run exceeds 1.25 times the budget`)
    else print(`Budget ${budget}`, runs)
    const halfOf = (name: string): string => `half ${long.indexOf(name) % 2 === 0 ? "A" : "B"}`
    const sourceOf = (name: string): string => name.split("-")[0]!
    for (const groupOf of [halfOf, sourceOf]) {
      for (const group of new Set(runs.map(({ name }) => groupOf(name)))) {
        print(
          `Budget ${budget}, ${group}`,
          runs.filter(({ name }) => groupOf(name) === group)
        )
      }
    }
  }
})

await Effect.runPromise(Effect.provide(main, Tiktoken.layer))
const { system, user } = process.cpuUsage()
console.log("\nA replay shows what the model could have seen and what it would have cost, not whether the task would")
console.log(`have succeeded. CPU ${((system + user) / 1e6).toFixed(1)} s.`)
