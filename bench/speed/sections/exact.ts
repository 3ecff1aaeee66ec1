/** The exact tokenizer: against js-tiktoken, and what a cut or a clearing adds to counting once. */
import { Tiktoken } from "js-tiktoken/lite"
import o200k from "js-tiktoken/ranks/o200k_base"
import { Tokenizer } from "../../../src/index.js"
import * as Exact from "../../../src/tiktoken.js"
import { clearOver, cutTo, halfOf } from "../jobs.js"
import { coldPrepare } from "../ours.js"
import { type Count, scriptOf, totalOf } from "../script.js"
import type { Settings } from "../settings.js"
import { figure, table, times, timeTrials, type Trial } from "../timing.js"

export const run = async ({ sizes = [100, 1000, 10_000, 100_000], text }: Settings): Promise<void> => {
  const encoder = new Tiktoken(o200k)
  const plain: Count = (piece) => encoder.encode(piece, [], []).length
  const counters = { ours: [Exact.count, Exact.layer], "js-tiktoken": [plain, Tokenizer.layer(plain)] } as const

  const row = table("With an exact tokenizer, cold", ["Counter", "Messages", "Counting once (ms)", "Cut", "Clear"])
  for (const [name, [count, layer]] of Object.entries(counters)) {
    for (const size of sizes.filter((size) => count !== plain || size <= 1000)) {
      const lines = scriptOf(text, size)
      const half = halfOf(totalOf(lines, Exact.count))
      const edits = [cutTo(half), clearOver(half)].map((strategy) => coldPrepare(lines, strategy, layer))
      const [counting, ...others] = await timeTrials([() => () => totalOf(lines, count), ...edits], 4000)
      row(name, size, figure(counting!), ...others.map((ms) => times(ms / counting!)))
    }
  }

  // Ours remembers recent words, so each trial takes the next text.
  const fresh = () => Array.from({ length: 500 }, () => text(1000))
  const counting =
    (count: Count): Trial =>
    () => {
      const unseen = fresh()
      return () => unseen.forEach((piece) => count(piece))
    }
  const [ours, theirs] = await timeTrials([counting(Exact.count), counting(plain)], 4000)
  const equal = fresh().filter((piece) => Exact.count(piece) === plain(piece)).length
  table("Exact counting of 500 texts of 1,000 characters (ms)", ["Ours", "js-tiktoken", "Lead", "Equal counts"])(
    figure(ours!),
    figure(theirs!),
    times(theirs! / ours!),
    equal
  )
}
