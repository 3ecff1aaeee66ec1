/** Finds that a history never seen before is over its budget, and clears all but three tool results. */
import { FakeListChatModel } from "@langchain/core/utils/testing"
import { mapToolResults } from "ai"
import { ClearToolUsesEdit } from "langchain"
import { Tokenizer } from "../../../src/index.js"
import { clearOver, halfOf } from "../jobs.js"
import { coldPrepare } from "../ours.js"
import { aiMessage, langChainCounter, langChainMessage } from "../peers.js"
import { totalOf } from "../script.js"
import type { Settings } from "../settings.js"
import { once } from "../timing.js"
import { type Entrant, versus } from "../versus.js"

const ours: Entrant = {
  name: "clearToolResults",
  sampler: (lines, count) => {
    const trial = coldPrepare(lines, clearOver(halfOf(totalOf(lines, count))), Tokenizer.layer(count))
    return () => once(trial)
  }
}

const langChain: Entrant = {
  name: "ClearToolUsesEdit",
  upTo: 10_000,
  sampler: (lines, count) => {
    const edit = new ClearToolUsesEdit({ trigger: { tokens: halfOf(totalOf(lines, count)) }, keep: { messages: 3 } })
    const [model, countTokens] = [new FakeListChatModel({ responses: [] }), langChainCounter(count)]
    return () =>
      once(() => {
        const messages = lines.map(langChainMessage)
        return () => edit.apply({ messages, model, countTokens })
      })
  }
}

const CLEARED = { type: "text", value: "[cleared]" } as const

const map: Entrant = {
  name: "mapToolResults",
  aside: true,
  sampler: (lines) => () =>
    once(() => {
      const messages = lines.map(aiMessage)
      return () => mapToolResults(messages, ({ exchangesFromEnd }) => (exchangesFromEnd < 3 ? undefined : CLEARED))
    })
}

export const run = (settings: Settings): Promise<void> =>
  versus("Clear tool results, cold", "ms", [ours, langChain, map], settings)
