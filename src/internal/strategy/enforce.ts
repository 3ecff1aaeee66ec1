import * as Effect from "effect/Effect"
import { GuaranteeError } from "../base/errors.js"
import { runYielding, yieldIfMany } from "../base/yielding.js"
import { isCompaction } from "../history/cut.js"
import { sharedSuffix } from "../history/equal.js"
import { GUARANTEES } from "../history/guarantees.js"
import { pinKeyOf } from "../history/messageFacts.js"
import { bodyStart, type Message, type Messages } from "../history/parts.js"
import { withoutReplacedPins } from "../history/pins.js"
import { restoreIdentity, restorePins, restoreSystem } from "../history/restore.js"
import { keepOpening } from "../history/validate.js"
import { carryPins } from "../providers/nativeBoundary.js"

/** `Prompt.fromMessages` takes anything, such as the `undefined` of an index out of range. */
const hasContent = (message: Message | undefined): boolean =>
  message?.role === "system" ? typeof message.content === "string" : Array.isArray(message?.content)

const opensOnReplacedPin = (before: Messages, after: Messages): boolean => {
  const first = before[bodyStart(before)]
  return first !== undefined && pinKeyOf(first) !== undefined && !after.includes(first)
}

/**
 * The one check that every edit passes. What can be put back is, and anything else is a `GuaranteeError`. The result is
 * `before` itself if nothing changed.
 */
export const enforce = Effect.fnUntraced(function* (strategy: string, before: Messages, edited: Messages) {
  const isUnchanged = (messages: Messages): boolean =>
    messages.length === before.length && sharedSuffix(before, messages) === before.length
  if (isUnchanged(edited)) return before
  if (!edited.every(hasContent)) return yield* new GuaranteeError({ strategy, guarantee: "it did not return a Prompt" })

  const own = yield* runYielding(() => restoreIdentity(before, edited.slice()))
  const restored = restorePins(before, restoreSystem(before, own))
  const current = isCompaction(before, restored) ? withoutReplacedPins(restored) : restored
  // A pin that was replaced may have been all that opened the conversation.
  const after = carryPins(opensOnReplacedPin(before, current) ? keepOpening(before, current) : current)
  if (isUnchanged(after)) return before
  for (const check of GUARANTEES) {
    const guarantee = check(before, after)
    if (guarantee !== undefined) return yield* new GuaranteeError({ strategy, guarantee })
    yield* yieldIfMany(after)
  }
  return after
})

/**
 * Whether an edit that added these tokens made things larger. A counter of words sees nothing in a megabyte of spaces,
 * so it is not believed when that much text has gone.
 */
export const isLarger = (addedTokens: number, removedChars: () => number): boolean =>
  addedTokens > 0 && removedChars() < 1000
