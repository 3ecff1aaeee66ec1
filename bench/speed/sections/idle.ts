/** A turn with nothing to do: the history has grown by one tool step since the last call. */
import * as Prompt from "@effect/ai/Prompt"
import { FakeListChatModel } from "@langchain/core/utils/testing"
import { Agent, type Message, Model } from "@strands-agents/sdk"
import { mapToolResults } from "ai"
import * as Effect from "effect/Effect"
import { summarizationMiddleware } from "langchain"
import { Compaction, Strategy } from "../../../src/index.js"
import { runtimeWith } from "../ours.js"
import { aiMessage, langChainCounter, langChainMessage, memoCounter, strandsMessage } from "../peers.js"
import { type Line, messageOf, promptOf, stepOf, withResponse } from "../script.js"
import type { Settings } from "../settings.js"
import type { Text } from "../text.js"
import { median } from "../timing.js"
import { type Entrant, versus } from "../versus.js"

/** A sample is the median of some turns, which add a tenth to the history at most. */
const stepsFor = (text: Text, size: number): Array<Array<Line>> =>
  Array.from({ length: Math.min(size / 20, 100) }, () => stepOf(text))

const ours = (text: Text, strategy: Strategy.Strategy, anchored: boolean): Entrant => ({
  name: strategy.name,
  sampler: (lines, count) => {
    const [runtime, steps] = [runtimeWith(count), stepsFor(text, lines.length)]
    const base = promptOf(lines)
    const turns = Effect.gen(function* () {
      const taken: Array<number> = []
      let prompt = yield* Compaction.prepare(base, strategy)
      for (const [call, result] of steps) {
        const { content } = anchored ? withResponse(prompt, call!, 240 * prompt.content.length) : prompt
        const grown = Prompt.fromMessages(content.concat((anchored ? [result!] : [call!, result!]).map(messageOf)))
        const start = performance.now()
        prompt = yield* Compaction.prepare(grown, strategy)
        taken.push(performance.now() - start)
        if (prompt !== grown) throw new Error("The turn was not idle")
      }
      return median(taken)
    })
    return () => runtime.runPromise(turns)
  }
})

const peerTurns = <M>(
  text: Text,
  lines: ReadonlyArray<Line>,
  convert: (line: Line) => M,
  turn: (messages: Array<M>) => unknown
) => {
  const [base, steps] = [lines.map((line) => convert(line)), stepsFor(text, lines.length)]
  return async (): Promise<number> => {
    const taken: Array<number> = []
    let messages = base
    await turn(messages)
    for (const step of steps) {
      messages = messages.concat(step.map((line) => convert(line)))
      const start = performance.now()
      await turn(messages)
      taken.push(performance.now() - start)
    }
    return median(taken)
  }
}

const langChain = (text: Text): Entrant => ({
  name: "LangChain",
  sampler: (lines, count) => {
    const model = new FakeListChatModel({ responses: [] })
    const options = { model, trigger: { tokens: 1e9 }, tokenCounter: langChainCounter(count) }
    // Its option type comes out as `never` under `exactOptionalPropertyTypes`.
    const { beforeModel } = summarizationMiddleware(options as never)
    const hook = beforeModel as unknown as (state: object, runtime: object) => Promise<unknown>
    return peerTurns(text, lines, langChainMessage, (messages) => hook({ messages }, { context: {} }))
  }
})

/** The estimate that a Strands agent makes before each request. It has no public entry. */
const strands = (text: Text, anchored: boolean, memo: boolean): Entrant => ({
  name: memo ? "Strands, memo" : "Strands, stock",
  sampler: (lines, count) => {
    const counter = memoCounter(count)
    const model = memo ? { countTokens: async (messages: Array<Message>) => counter(messages) } : Model.prototype
    const { _estimateInputTokens: estimate } = Agent.prototype as unknown as Record<
      string,
      (options: object) => unknown
    >
    const convert = (line: Line) => strandsMessage(line, anchored ? 1000 : undefined)
    return peerTurns(text, lines, convert, (messages) => estimate!.call({ messages, model }, {}))
  },
  // Its own counter is not the one that the others use.
  aside: !memo
})

const walk = (text: Text): Entrant => ({
  name: "mapToolResults",
  aside: true,
  sampler: (lines) => peerTurns(text, lines, aiMessage, (messages) => mapToolResults(messages, () => undefined))
})

/** The least that a turn can take if it is to notice an edit: it compares each pointer, and counts the new step. */
const floor = (text: Text): Entrant => ({
  name: "Floor",
  aside: true,
  sampler: (lines, count) => {
    const counter = memoCounter(count)
    let last: ReadonlyArray<object> = []
    return peerTurns(text, lines, aiMessage, (messages) => {
      const [seen, end] = [last, Math.min(last.length, messages.length)]
      let at = 0
      while (at < end && Object.is(seen[at], messages[at])) at++
      last = messages
      return counter(messages.slice(at))
    })
  }
})

export const run = async (settings: Settings): Promise<void> => {
  const { text } = settings
  for (const anchored of [false, true]) {
    await versus(
      `A turn with nothing to do, ${anchored ? "with" : "without"} usage anchors`,
      "µs",
      [
        ours(text, Strategy.slidingWindow(), anchored),
        { ...ours(text, Strategy.auto(), anchored), aside: true },
        langChain(text),
        strands(text, anchored, true),
        strands(text, anchored, false),
        walk(text),
        floor(text)
      ],
      settings
    )
  }
}
