import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { editOf, pairUp, type Placed, replaceParts, unseenFrom } from "../Edit.js"
import * as Options from "../internal/base/options.js"
import { eachYielding } from "../internal/base/yielding.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { nearlyFull } from "./defaultTrigger.js"
import { asPlaceholder } from "./placeholder.js"

export interface ClearOptions {
  /** How many of the newest results stay. Results that the model has not seen always do. Default 3. */
  readonly keepPairs?: number | undefined
  /** Default `[tool result cleared]`. */
  readonly placeholder?: string | undefined
  /** Tools whose results are never cleared. */
  readonly excludeTools?: ReadonlyArray<string> | undefined
  /** Whether the old calls' arguments become `{}` too. Default false. */
  readonly clearToolInputs?: boolean | undefined
  /**
   * Do nothing unless this many tokens go, since any edit costs the provider's cache. By default, a trigger that
   * clearing cannot satisfy, such as one on messages, waits for 20 results or a fifth of the window.
   */
  readonly minClearTokens?: number | undefined
}

/** A trigger that still fires after clearing would have the prefix rewritten on every request, so a batch is awaited. */
const BATCH_RESULTS = 20
const BATCH_SHARE = 0.2

/**
 * Replaces all but the newest tool results with a placeholder, keeping ids, names and failure flags. It is due over
 * 0.85 of the window.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.clearToolResults({ keepPairs: 5, excludeTools: ["plan"], minClearTokens: 10_000 })
 * ```
 */
export const clearToolResults = (options: ClearOptions = {}): Strategy => {
  Options.checkOptions("Strategy.clearToolResults", options, {
    keepPairs: Options.integer(0),
    placeholder: Options.text,
    excludeTools: Options.names,
    clearToolInputs: Options.boolean,
    minClearTokens: Options.integer(0)
  })
  const { clearToolInputs = false, excludeTools = [], keepPairs = 3, minClearTokens } = options
  const { placeholder = "[tool result cleared]" } = options

  return make(
    "clearToolResults",
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
      const messages = prompt.content
      const { pairs } = pairUp(messages)
      const unseen = unseenFrom(messages)
      const edits: Array<Placed> = []
      let reclaimed = 0
      const add = (original: Placed, edit: Placed | undefined): void => {
        if (edit === undefined) return
        edits.push(edit)
        reclaimed += context.meter.counter.part(original.part) - context.meter.counter.part(edit.part)
      }
      yield* eachYielding(pairs.slice(0, Math.max(0, pairs.length - keepPairs)), ({ call, result }) => {
        if (result.at >= unseen || excludeTools.includes(call.part.name)) return
        add(result, asPlaceholder(result, placeholder, context))
        if (!clearToolInputs) return
        add(
          call,
          context.shorten(call, () => ({ ...call.part, params: {} }), { edit: "cleared" })
        )
      })
      if (edits.length === 0) return prompt
      const cleared = replaceParts(messages, edits)
      if (minClearTokens !== undefined) return reclaimed < minClearTokens ? prompt : Prompt.fromMessages(cleared)

      const { meter } = context
      yield* meter.counter.load(cleared)
      const waits =
        edits.filter(({ part }) => part.type === "tool-result").length < BATCH_RESULTS &&
        reclaimed < BATCH_SHARE * meter.window.tokens &&
        pairs.some(({ result }) => editOf(result.part) === "cleared") &&
        !meter.exceeds(messages, nearlyFull) &&
        context.staysDue(cleared)
      return waits ? prompt : Prompt.fromMessages(cleared)
    }),
    { trigger: nearlyFull, onlyIfSmaller: true }
  )
}
