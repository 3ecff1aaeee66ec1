/** How full the context window is. */
import type * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { startSlice } from "../base/pace.js"
import { reread } from "../history/fold.js"
import type { Messages } from "../history/parts.js"
import { definitionsOf, type HasTools } from "../providers/tools.js"
import { Meter } from "./meter.js"

export interface ContextUsage {
  readonly usedTokens: number
  readonly windowTokens: number
  readonly fraction: number
  /** False when the window is only the fallback. */
  readonly resolved: boolean
}

/** @internal */
export const read = (meter: Meter, messages: Messages): ContextUsage => {
  const usedTokens = meter.size(messages)
  const { resolved, tokens: windowTokens } = meter.window
  return { usedTokens, windowTokens, fraction: usedTokens / windowTokens, resolved }
}

/**
 * Measures any prompt, with the figure that triggers and warnings use. Pass the toolkit to count its definitions.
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
    reread(prompt.content)
    const meter = new Meter(context, prompt.content, { tools: options?.toolkit && definitionsOf(options) })
    startSlice()
    return Effect.map(meter.countAhead(false), () => read(meter, prompt.content))
  })
