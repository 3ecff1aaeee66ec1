/** Scores another library with the walk that scores a strategy. */
import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { sameContent, sharedPrefix } from "../../src/internal/history/equal.js"
import type { Messages } from "../../src/internal/history/parts.js"
import { type Counter, counterOf } from "../../src/internal/measure/counter.js"
import { AroundSummaryCall, type Request, Summarizer, type Summary } from "../../src/internal/summary/service.js"
import { Eval } from "../../src/testing.js"
import { walk } from "../../src/testing/replay/replayRun.js"
import { Tokenizer } from "../../src/Tokenizer.js"
import type { Replayer } from "../runs.js"

export interface Setup {
  readonly budget: number
  /** The run's opening system messages, which these libraries keep apart from the conversation. */
  readonly system: Messages
  readonly counter: Counter
  /** The stand-in summary of `messages`, billed as one call that read `inputTokens`. */
  readonly summarize: (messages: Messages, inputTokens: number) => string
}

/** One conversation in a library. It takes the messages since the last request, and gives the next request. */
export type Peer = (setup: Setup) => (added: Messages) => Promise<Messages>

const standIn = Effect.runSync(Effect.provide(Summarizer, Eval.layerStandIn))

export const replayerOf = (peer: Peer): Replayer =>
  Effect.fnUntraced(function* (run, options) {
    const calls: Array<[Request, Summary]> = []
    const summarize: Setup["summarize"] = (messages, inputTokens) => {
      const request = { messages, prompt: "", instructions: "", focus: undefined, previous: undefined }
      const summary = Effect.runSync(standIn.summarize(request))
      calls.push([request, { ...summary, inputTokens }])
      return summary.text
    }
    const { content } = run.prompt
    const system = content.slice(
      0,
      content.findIndex(({ role }) => role !== "system")
    )
    const next = peer({ budget: options.budget, system, counter: counterOf(yield* Tokenizer), summarize })

    let known = system.length
    const act = Effect.fnUntraced(function* (history: Prompt.Prompt) {
      const added = history.content.slice(known)
      known = history.content.length
      const sent = [...system, ...(yield* Effect.promise(() => next(added)))]
      const bill = yield* AroundSummaryCall
      for (const [request, summary] of calls.splice(0)) yield* bill(request, 0, Effect.succeed(summary))
      const isSame = sent.length === known && sharedPrefix(sent, history.content, sameContent) === known
      known = sent.length
      return isSame ? history : Prompt.fromMessages(sent)
    })
    return yield* walk(run, act, options)
  })
