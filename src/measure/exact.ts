import * as Effect from "effect/Effect"
import type { TiktokenBPE } from "js-tiktoken/lite"
import { pacedWhile } from "../base/pace.js"
import { countByMachine } from "./tokens/byMachine.js"
import { countByPattern } from "./tokens/byPattern.js"
import { cached } from "./tokens/cache.js"
import { makeMerger } from "./tokens/merge.js"
import { O200K_PATTERN } from "./tokens/o200k.js"
import { readRanks } from "./tokens/ranks.js"
import type { Count } from "./counter.js"

const loaded = new WeakMap<TiktokenBPE, Count>()

/** A function that does a little more of the loading at each call, and returns false once nothing is left. */
const loader = (encoding: TiktokenBPE): (() => boolean) => {
  const { bpe_ranks: source, pat_str: pattern } = encoding
  const steps = readRanks(source)
  return () => {
    if (loaded.has(encoding)) return false
    const step = steps.next()
    if (step.done) {
      const countPiece = cached(makeMerger(step.value))
      loaded.set(encoding, pattern === O200K_PATTERN ? countByMachine(countPiece) : countByPattern(pattern, countPiece))
    }
    return !step.done
  }
}

const loadNow = (encoding: TiktokenBPE): Count => {
  const load = loader(encoding)
  while (load()) continue
  return loaded.get(encoding)!
}

/** Reads one of js-tiktoken's rank files while other fibers run, so that the first count does not have to. */
export const loadEncoding = (encoding: TiktokenBPE): Effect.Effect<void> =>
  Effect.suspend(() => pacedWhile(loader(encoding)))

/**
 * A token counter for one of js-tiktoken's rank files, which it reads on first use if need be. It takes linear time and
 * treats special tokens as plain text.
 */
export const makeExactCounter = (encoding: TiktokenBPE): Count => {
  let count: Count | undefined
  return (text) => (count ??= loadNow(encoding))(text)
}
