import type * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { type CompactionError, GuaranteeError } from "../internal/base/errors.js"
import * as Options from "../internal/base/options.js"
import { textOf } from "../internal/base/text.js"
import { sameContent, sameOptions } from "../internal/history/equal.js"
import { type Messages, partsOf, textOfPart } from "../internal/history/parts.js"
import { compact } from "../internal/turn/prepare.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import * as TestHistory from "./TestHistory.js"

export interface GuaranteeOptions {
  /** Default: `runs` histories from `TestHistory.random`. */
  readonly histories?: ReadonlyArray<Prompt.Prompt> | undefined
  /** Default 100. */
  readonly runs?: number | undefined
  /** Whether a second run must change nothing, as for a strategy that needs no model. Default false. */
  readonly idempotent?: boolean | undefined
}

const textsOf = (messages: Messages): Array<string> => messages.flatMap(partsOf).map(textOfPart)
/** In structured arguments and results, JSON has written it as an escape. */
const LONE_SURROGATE = /\p{Cs}|(?<!\\)\\ud[89a-f]/u
const hasLoneSurrogate = (messages: Messages): boolean => textsOf(messages).some((text) => LONE_SURROGATE.test(text))

/** The guarantees that cost too much to check on every request. */
const problemWith = (before: Messages, snapshot: string, after: Messages): string | undefined => {
  if (textOf(before) !== snapshot) return "it mutated its input"
  if (hasLoneSurrogate(after) && !hasLoneSurrogate(before)) return "it cut text inside a code point"
  const [had, has] = [new Set(before), new Set(after)]
  const copies = after.filter((message) => !had.has(message))
  const gone = before.filter((message) => !has.has(message))
  const copied = copies.some((copy) =>
    gone.some((original) => sameContent(copy, original) && sameOptions(copy, original))
  )
  return copied ? "it copied a message that it did not change" : undefined
}

/**
 * Runs a strategy on many histories, and fails with a `GuaranteeError` that names the first on which it breaks a
 * guarantee. Besides what the runner enforces, it checks for mutation, needless copies and split code points.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Strategy } from "effect-compaction"
 * import { assertGuarantees } from "effect-compaction/testing"
 *
 * await Effect.runPromise(assertGuarantees(Strategy.clearToolResults(), { idempotent: true }))
 * ```
 */
export const assertGuarantees = <E, R>(
  strategy: Strategy<E, R>,
  options: GuaranteeOptions = {}
): Effect.Effect<void, E | CompactionError, R> => {
  Options.checkOptions("assertGuarantees", options, {
    histories: Options.listOf(Options.object),
    runs: Options.integer(1),
    idempotent: Options.boolean
  })
  const check = Effect.fnUntraced(function* (history: Prompt.Prompt, index: number) {
    const where = options.histories ? `history ${index}` : `TestHistory.random(${index})`
    const located = (name: string, guarantee: string) =>
      new GuaranteeError({ strategy: name, guarantee: `${guarantee}, on ${where}` })
    const broken = (guarantee: string) => Effect.fail(located(strategy.name, guarantee))
    const run = (prompt: Prompt.Prompt) =>
      Effect.mapError(compact(prompt, strategy), (error) =>
        error instanceof GuaranteeError ? located(error.strategy, error.guarantee) : error
      )
    const snapshot = textOf(history.content)
    const result = yield* run(history)
    const problem = problemWith(history.content, snapshot, result.content)
    if (problem !== undefined) return yield* broken(problem)
    if (options.idempotent && (yield* run(result)) !== result) return yield* broken("a second run changed the history")
  })
  return Effect.suspend(() => {
    const histories =
      options.histories ?? Array.from({ length: options.runs ?? 100 }, (_, seed) => TestHistory.random(seed))
    return Effect.forEach(histories, check, { discard: true })
  })
}
