/** Running the library as an application does: on a runtime that was built once. */
import * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Prompt from "@effect/ai/Prompt"
import type * as Response from "@effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Stream from "effect/Stream"
import { Compaction, ContextWindowResolver, type Strategy, Tokenizer } from "../../src/index.js"
import { type Count, type Line, promptOf } from "./script.js"
import type { Trial } from "./timing.js"

/** A window that no history here fills. */
export const ROOMY = ContextWindowResolver.layerFallback(1e9)

export const runtimeWith = (count: Count) => ManagedRuntime.make(Layer.merge(Tokenizer.layer(count), ROOMY))

/** `prepare` on messages that it has never seen, with a strategy that must change them. */
export const coldPrepare = (
  lines: ReadonlyArray<Line>,
  strategy: Strategy.Strategy,
  tokenizer: Layer.Layer<never>
): Trial => {
  const runtime = ManagedRuntime.make(Layer.merge(tokenizer, ROOMY))
  return () => {
    const prompt = promptOf(lines)
    return async () => {
      if ((await runtime.runPromise(Compaction.prepare(prompt, strategy))) === prompt)
        throw new Error("Nothing changed")
    }
  }
}

/** A model that answers at once. It reports the usage that `inputTokens` gives, if any. */
export const modelLayer = (
  reply: () => string,
  inputTokens?: (prompt: Prompt.Prompt) => number,
  wait: (prompt: Prompt.Prompt) => Effect.Effect<void> = () => Effect.void
): Layer.Layer<LanguageModel.LanguageModel> => {
  const finish = (prompt: Prompt.Prompt): Response.FinishPartEncoded => ({
    type: "finish",
    reason: "stop",
    usage: { inputTokens: inputTokens?.(prompt), outputTokens: inputTokens && 60, totalTokens: undefined }
  })
  return Layer.effect(
    LanguageModel.LanguageModel,
    LanguageModel.make({
      generateText: ({ prompt }) => Effect.map(wait(prompt), () => [{ type: "text", text: reply() }, finish(prompt)]),
      streamText: ({ prompt }) =>
        Stream.fromIterable<Response.StreamPartEncoded>([
          { type: "text-start", id: "0" },
          { type: "text-delta", id: "0", delta: reply() },
          { type: "text-end", id: "0" },
          finish(prompt)
        ])
    })
  )
}

/** A provider's count, at no cost. */
export const roughUsage = (prompt: Prompt.Prompt): number => 240 * prompt.content.length
