/** Finds that a history never seen before is over its budget, and cuts it to half its tokens. */
import { trimMessages } from "@langchain/core/messages"
import { splitMessages } from "ai"
import { Tokenizer } from "../../../src/index.js"
import { cutTo, halfOf } from "../jobs.js"
import { coldPrepare } from "../ours.js"
import { aiMessage, langChainCounter, langChainMessage, memoCounter } from "../peers.js"
import { totalOf } from "../script.js"
import type { Settings } from "../settings.js"
import { once } from "../timing.js"
import { type Entrant, versus } from "../versus.js"

const ours: Entrant = {
  name: "slidingWindow",
  sampler: (lines, count) => {
    const trial = coldPrepare(lines, cutTo(halfOf(totalOf(lines, count))), Tokenizer.layer(count))
    return () => once(trial)
  }
}

/** It counts only what it keeps, and needs no trigger: a history that fits comes back whole. */
const split: Entrant = {
  name: "splitMessages",
  sampler: (lines, count) => {
    const [maxRecentTokens, countTokens] = [halfOf(totalOf(lines, count)), memoCounter(count)]
    return () =>
      once(() => {
        const messages = lines.map(aiMessage)
        return () => splitMessages({ messages, maxRecentTokens, countTokens })
      })
  }
}

const trim: Entrant = {
  name: "trimMessages",
  upTo: 10_000,
  sampler: (lines, count) => {
    const [maxTokens, tokenCounter] = [halfOf(totalOf(lines, count)), langChainCounter(count)]
    return () =>
      once(() => {
        const messages = lines.map(langChainMessage)
        return () => trimMessages(messages, { maxTokens, tokenCounter, strategy: "last", startOn: "human" })
      })
  }
}

/** The least that a cut can take if it is to report the size before: it counts each message, and does nothing else. */
const floor: Entrant = {
  name: "Floor",
  aside: true,
  sampler: (lines, count) => () => once(() => () => totalOf(lines, count))
}

export const run = (settings: Settings): Promise<void> =>
  versus("Cut to half the tokens, cold", "ms", [ours, split, trim, floor], settings)
