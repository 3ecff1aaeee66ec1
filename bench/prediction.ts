/** How close the size predicted before each recorded request is to what the provider then reported. */
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Prompt, Response } from "@effect/ai"
import { Effect } from "effect"
import { ContextUsage, History } from "effect-compaction"
import { Transcript } from "effect-compaction/testing"

const [folder] = process.argv.slice(2)
if (folder === undefined) {
  console.error("Usage: tsx bench/prediction.ts <folder>")
  process.exit(2)
}

const errors: Array<number> = []
let unanchored = 0
for (const name of readdirSync(folder).filter((file) => /\.jsonl?$/.test(file))) {
  const { prompt, usage } = Effect.runSync(Transcript.parse(readFileSync(join(folder, name), "utf8")))
  let history = Prompt.empty
  let anchored = false
  for (const [at, message] of prompt.content.entries()) {
    const reported = usage.get(at)
    if (message.role !== "assistant" || !reported?.inputTokens) {
      history = Prompt.fromMessages([...history.content, message])
      continue
    }
    // A run's first request holds tool definitions that were not recorded, and has no anchor to show them.
    const { usedTokens } = Effect.runSync(ContextUsage.of(history))
    if (anchored) errors.push(Math.abs(usedTokens / reported.inputTokens - 1))
    else unanchored++
    const finish = Response.makePart("finish", { reason: "stop", usage: { ...reported, totalTokens: undefined } })
    const parts = message.content.map(({ options: _, type, ...part }) => Response.makePart(type, part as never))
    history = History.append(history, [...parts, finish])
    anchored = true
  }
}

errors.sort((a, b) => a - b)
const percentile = (share: number): string => `${(100 * errors[Math.floor(share * errors.length)]!).toFixed(2)}%`
console.log(`${errors.length} requests, leaving out the first of each of ${unanchored} runs`)
console.log(`Error: median ${percentile(0.5)}, 95th percentile ${percentile(0.95)}`)
console.log(`Within 1.3%: ${((100 * errors.filter((error) => error <= 0.013).length) / errors.length).toFixed(1)}%`)
