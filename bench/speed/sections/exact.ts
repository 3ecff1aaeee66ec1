/** The exact tokenizer: against js-tiktoken, and what a cut or a clearing adds to counting once. */
import { Tiktoken } from "js-tiktoken/lite"
import o200k from "js-tiktoken/ranks/o200k_base"
import * as Exact from "../../../src/tiktoken.js"
import { clearOver, cutTo, halfOf } from "../jobs.js"
import { coldPrepare } from "../ours.js"
import { type Count, scriptOf, totalOf } from "../script.js"
import type { Settings } from "../settings.js"
import { figure, table, times, timeTrials, type Trial } from "../timing.js"

export const run = async ({ sizes = [100, 1000, 10_000, 100_000], text }: Settings): Promise<void> => {
  const row = table("With the exact tokenizer, cold", ["Messages", "Counting once (ms)", "Cut", "Clear"])
  for (const size of sizes) {
    const lines = scriptOf(text, size)
    const half = halfOf(totalOf(lines, Exact.count))
    const edits = [cutTo(half), clearOver(half)].map((strategy) => coldPrepare(lines, strategy, Exact.layer))
    const [counting, ...others] = await timeTrials([() => () => totalOf(lines, Exact.count), ...edits], 4000)
    row(size, figure(counting!), ...others.map((ms) => times(ms / counting!)))
  }

  const encoder = new Tiktoken(o200k)
  const plain: Count = (piece) => encoder.encode(piece, [], []).length
  const pieces = Array.from({ length: 500 }, () => text(1000))
  // Neither keeps a cache, so text is unseen however often it is counted.
  const counting =
    (count: Count): Trial =>
    () =>
    () =>
      pieces.forEach((piece) => count(piece))
  const [ours, theirs] = await timeTrials([counting(Exact.count), counting(plain)], 4000)
  const equal = pieces.filter((piece) => Exact.count(piece) === plain(piece)).length
  table("Exact counting of 500 texts of 1,000 characters (ms)", ["Ours", "js-tiktoken", "Lead", "Equal counts"])(
    figure(ours!),
    figure(theirs!),
    times(theirs! / ours!),
    equal
  )
}
