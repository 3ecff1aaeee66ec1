import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import { isRecord, keepOpening, kindOf, type Messages } from "../Edit.js"
import * as Options from "../internal/base/options.js"
import { isBlank } from "../internal/base/text.js"
import { isCompaction } from "../internal/history/cut.js"
import { note } from "../internal/history/marks.js"
import type { Message } from "../internal/history/parts.js"
import { isNote } from "../internal/history/pins.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import { type Strategy, strategyRule } from "../internal/strategy/Strategy.js"

const LABEL = "[Note from the application, written when this conversation was last compacted. It is not a request.]"

const effectRule = Options.rule("an Effect", Effect.isEffect)

/** Text that was cut with `slice` may hold half of a surrogate pair, which providers refuse. */
const noteOf = (text: string): Message | undefined =>
  isBlank(text) ? undefined : note("pin", `${LABEL}\n${text.toWellFormed()}`, { note: true })

/** The note follows the records and the leading pins, which change less often and so stay cached. */
const placed = (messages: Messages, fresh: Message | undefined): Messages => {
  const rest = messages.filter((message) => !isNote(message))
  if (fresh === undefined) return keepOpening(messages, rest)
  let at = rest.findLastIndex(isRecord) + 1
  while (at < rest.length - 1 && (rest[at]!.role === "system" || kindOf(rest[at]!) === "pin")) at++
  return rest.toSpliced(at, 0, fresh)
}

/**
 * Adds one note, such as a plan or the open files, whose text is computed afresh each time that the strategy compacts,
 * and is left alone in between. Blank text means no note. It counts toward the strategy's budget, and is neither logged
 * nor summarised.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Strategy } from "effect-compaction"
 *
 * const openFiles = new Set(["src/index.ts"])
 * Strategy.auto().pipe(Strategy.withNote(Effect.sync(() => [...openFiles].join("\n"))))
 * ```
 */
export const withNote: {
  <E2, R2>(text: Effect.Effect<string, E2, R2>): <E, R>(self: Strategy<E, R>) => Strategy<E | E2, R | R2>
  <E, R, E2, R2>(self: Strategy<E, R>, text: Effect.Effect<string, E2, R2>): Strategy<E | E2, R | R2>
} = dual(2, (self: Strategy<unknown, unknown>, text: Effect.Effect<string, unknown, unknown>) => {
  Options.check("Strategy.withNote", "self", self, strategyRule)
  Options.check("Strategy.withNote", "text", text, effectRule)
  const { isOver, mustRun } = self.trigger ?? {}

  return make(
    self.name,
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, { ceiling, meter, run }: StrategyContext) {
      const after = yield* run(self, prompt.content)
      if (!isCompaction(prompt.content, after)) return Prompt.fromMessages(after)
      const written = yield* text
      Options.check("Strategy.withNote", "the effect's result", written, Options.string)
      const fresh = noteOf(written)
      const noted = placed(after, fresh)
      yield* meter.counter.load(noted)
      // The strategy left room for the old note. If the new one needs more, it runs again with that in place.
      const isTooLarge =
        meter.counter.total(noted) > meter.counter.total(after) &&
        (meter.size(noted) > ceiling || mustRun?.(noted, meter) || (isOver?.(noted, meter) && !isOver(after, meter)))
      return Prompt.fromMessages(isTooLarge ? placed(yield* run(self, noted), fresh) : noted)
    }),
    { trigger: self }
  )
})
