import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { elide, isClientCall, partsOf, pendingCalls, type Placed, replaceParts, textOfPart, withText } from "../Edit.js"
import * as Options from "../internal/base/options.js"
import { eachYielding } from "../internal/base/yielding.js"
import { partMarkOf } from "../internal/history/marks.js"
import { charsOfMessage } from "../internal/history/messageFacts.js"
import type { Part } from "../internal/history/parts.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"

export interface ClampOptions {
  /** A part over either limit is clamped. At least one must be given. */
  readonly maxPartTokens?: number | undefined
  readonly maxPartChars?: number | undefined
  /** Default 2,000. */
  readonly keepHeadChars?: number | undefined
  /** Default 2,000. */
  readonly keepTailChars?: number | undefined
  /** Whether oversized call arguments become `{ "_clamped": "<head>…<tail>" }`. Default true. */
  readonly clampToolCallArgs?: boolean | undefined
  /** Tools whose arguments are never clamped. */
  readonly excludeTools?: ReadonlyArray<string> | undefined
}

/**
 * Cuts each runaway assistant text, and each runaway set of call arguments, to a head and a tail. It runs on every
 * request, and never touches user, system or tool-result content.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.clampOversized({ maxPartTokens: 50_000 })
 * ```
 */
export const clampOversized = (options: ClampOptions): Strategy => {
  const owner = "Strategy.clampOversized"
  Options.checkOptions(owner, options, {
    maxPartTokens: Options.integer(1),
    maxPartChars: Options.integer(1),
    keepHeadChars: Options.integer(0),
    keepTailChars: Options.integer(0),
    clampToolCallArgs: Options.boolean,
    excludeTools: Options.names
  })
  const limit = options?.maxPartTokens ?? options?.maxPartChars
  Options.check(owner, "maxPartTokens or maxPartChars", limit, Options.integer(1))
  const { clampToolCallArgs = true, excludeTools = [], keepHeadChars = 2000, keepTailChars = 2000 } = options
  const { maxPartChars = Infinity, maxPartTokens = Infinity } = options
  const kept = keepHeadChars + keepTailChars

  const clamp = (placed: Placed, context: StrategyContext): Placed | undefined => {
    const { part } = placed
    const isArguments = clampToolCallArgs && isClientCall(part) && !excludeTools.includes(part.name)
    if ((part.type !== "text" && !isArguments) || (partMarkOf(part).kept ?? Infinity) <= kept) return undefined
    const text = textOfPart(part)
    if (text.length <= kept) return undefined
    if (text.length <= maxPartChars && context.meter.counter.part(part) <= maxPartTokens) return undefined
    const cut = (marker: (removed: number) => string): string => elide(text, keepHeadChars, keepTailChars, marker)
    const rewrite = (pointer: string): Part =>
      withText(
        part,
        cut((removed) =>
          isArguments ? `…${pointer}` : `\n[clamped: removed ${removed} of ${text.length} characters]${pointer}\n`
        )
      )
    return context.shorten(placed, rewrite, { edit: "cut", kept })
  }

  return make(
    "clampOversized",
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
      const messages = prompt.content
      // A call that has not run yet needs its arguments.
      const pending = new Set<Part>(pendingCalls(messages).map(({ part }) => part))
      const edits: Array<Placed> = []
      yield* eachYielding(messages, (message, at) => {
        if (charsOfMessage(message) <= kept || message.role !== "assistant") return
        partsOf(message).forEach((part, index) => {
          const edit = pending.has(part) ? undefined : clamp({ at, index, part }, context)
          if (edit !== undefined) edits.push(edit)
        })
      })
      return Prompt.fromMessages(replaceParts(messages, edits))
    }),
    { onlyIfSmaller: true }
  )
}
