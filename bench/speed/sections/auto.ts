/** `auto` on a history of a million tokens, against one round trip of that history through JSON. */
import * as Layer from "effect/Layer"
import { Budget, History, Strategy, Tokenizer } from "../../../src/index.js"
import * as Exact from "../../../src/tiktoken.js"
import { coldPrepare } from "../ours.js"
import { type Line, promptOf, scriptOf, totalOf } from "../script.js"
import type { Settings } from "../settings.js"
import { figure, longestStall, table, times, timeTrials } from "../timing.js"

export const run = async ({ only, text }: Settings): Promise<void> => {
  const lines: Array<Line> = []
  for (let tokens = 0; tokens < 1e6; tokens += totalOf(lines.slice(-10), Tokenizer.estimate))
    lines.push(...scriptOf(text, 10))
  const encoded = History.encode(promptOf(lines))
  const roundTrip = () => () => JSON.parse(JSON.stringify(encoded))

  const columns = ["Counter", "Budget", "auto (ms)", "JSON (ms)", "Ratio", "Longest stall (ms)"]
  const row = table(`auto on a million tokens in ${lines.length} messages`, columns)
  for (const [counter, layer] of Object.entries({ estimator: Layer.empty, exact: Exact.layer })) {
    for (const budget of only.test(counter) ? [64_000, 166_000, 850_000] : []) {
      const trial = coldPrepare(lines, Strategy.auto({ budget: Budget.tokens(budget) }), layer)
      const [ours, json] = await timeTrials([trial, roundTrip], 3000)
      row(counter, budget, figure(ours!), figure(json!), times(ours! / json!), figure(await longestStall(trial)))
    }
  }
}
