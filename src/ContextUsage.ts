/** How full the context window is. */
import type * as Prompt from "@effect/ai/Prompt"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { contextOf } from "./internal/history/transcript.js"
import { type ContextUsage, CurrentMeter, Meter } from "./internal/measure/Meter.js"
import { learntIn } from "./internal/measure/window.js"
import { definitionsOf, type HasTools } from "./internal/providers/toolDefinitions.js"

export type { ContextUsage }

/**
 * Measures any prompt, with the figure that triggers and warnings use. Pass the toolkit to count its definitions.
 * Inside a strategy it measures the request under way as it would be with this prompt, tools included.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { ContextUsage } from "effect-compaction"
 *
 * const percent = Effect.map(ContextUsage.of(Prompt.make("Hello")), ({ fraction }) => Math.round(fraction * 100))
 * ```
 */
export const of = (
  prompt: Prompt.Prompt,
  options?: { readonly toolkit?: HasTools | undefined }
): Effect.Effect<ContextUsage> =>
  Effect.flatMap(Effect.context<never>(), (context) => {
    const history = prompt.content.slice()
    const messages = contextOf(history)
    const { origin = messages, request = { limits: learntIn(history).limits } } =
      Context.get(context, CurrentMeter) ?? {}
    const meter = new Meter(context, origin, { ...request, ...(options?.toolkit && { tools: definitionsOf(options) }) })
    return Effect.map(meter.load(messages), () => meter.usage(messages))
  })
