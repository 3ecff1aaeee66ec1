/** The limits that a conversation learns from its provider, and when each is trusted enough to keep. */
import { ContextOverflowError } from "../base/errors.js"
import type { Messages } from "../history/parts.js"
import { bytesOf, bytesWithoutOldFiles, fixedBytesOf } from "../measure/bytes.js"
import type { Meter } from "../measure/Meter.js"
import type { Learnt } from "../measure/window.js"
import type { Overflow } from "../providers/overflow.js"
import { usageOf } from "../providers/response.js"
import { noteLimit } from "./Conversation.js"
import type { Request } from "./request.js"
import { NEAR_LIMIT, UNDER_LIMIT } from "./runStrategy.js"
import type { Turn } from "./turnTypes.js"

export interface LearnedLimit {
  readonly unit: Overflow["unit"]
  /** The model whose window it is. */
  readonly model: string | undefined
  /** The figure to keep. */
  readonly limit: number
  /** The provider's own figure. Without one the limit is a guess, which only an accepted request bears out. */
  readonly stated: number | undefined
  /** The size to compact to before trying again. */
  readonly ceiling: number
  /** Whether what may not be removed is too large by itself. */
  readonly isHopeless: boolean
}

/** A guess leaves this much room over what may not be removed. */
const HEADROOM = 1.1

/** The last size that was accepted, unless the refused request dwarfs it, and enough for what must stay. */
const guess = (size: number, accepted: number, fixed: number): number =>
  Math.floor(Math.max(1, size / 2, accepted < size ? accepted : 0, HEADROOM * fixed))

const inTokens = ({ limit: stated, used }: Overflow, meter: Meter, refused: Messages) => {
  const size = meter.size(refused)
  const limit = stated ?? guess(size, meter.anchorIn(refused)?.anchor.input ?? 0, meter.fixedTokens(refused))
  // Our count may be well under the provider's, so cut by the provider's proportions.
  const inOurTokens = Math.min(size, limit * Math.min(1, size / (used ?? size)))
  return { limit, ceiling: Math.floor(UNDER_LIMIT * inOurTokens), isHopeless: stated === undefined && limit >= size }
}

const inBytes = ({ limit: stated }: Overflow, meter: Meter, refused: Messages) => {
  const [size, fixed, anchored] = [bytesOf(refused), fixedBytesOf(refused), meter.anchorIn(refused)]
  // When the new message is most of the request, old files may give way to it, but not the conversation's text.
  const least = fixed > size / 2 ? bytesWithoutOldFiles(refused) : fixed
  const accepted = anchored?.intact ? bytesOf(refused.slice(0, anchored.at)) : 0
  const limit = stated === undefined ? guess(size, accepted, least) : Math.floor(NEAR_LIMIT * Math.min(stated, size))
  return { limit, ceiling: UNDER_LIMIT * limit, isHopeless: stated === undefined ? limit >= size : fixed > stated }
}

export const limitFrom = (overflow: Overflow, meter: Meter, refused: Messages): LearnedLimit => ({
  ...(overflow.unit === "tokens" ? inTokens : inBytes)(overflow, meter, refused),
  unit: overflow.unit,
  model: meter.window.model,
  stated: overflow.limit
})

export const overflowError = (learned: LearnedLimit, meter: Meter, messages: Messages): ContextOverflowError => {
  const usedTokens = meter.size(messages)
  const sizes = { usedTokens, ...meter.fixedSizes(messages) }
  return new ContextOverflowError(
    learned.unit === "tokens"
      ? { ...sizes, limitTokens: learned.stated ?? Math.min(learned.limit, usedTokens - 1) }
      : { ...sizes, limitTokens: meter.window.tokens, bytes: { used: bytesOf(messages), limit: learned.stated } }
  )
}

/** What the conversation would know if it kept these limits. */
export const learntWith = (learnt: Learnt, limits: ReadonlyArray<LearnedLimit>): Learnt =>
  limits.reduce(
    (known, { limit, model, unit }) =>
      unit === "bytes"
        ? { ...known, maxBytes: limit }
        : { ...known, limits: { ...known.limits, [model ?? ""]: limit } },
    learnt
  )

/** Makes limits the conversation's own. A guess is never lower than a request that was `accepted`. */
export const keepLimits = (turn: Turn, meter: Meter, limits: ReadonlyArray<LearnedLimit>, accepted?: Request): void => {
  for (const learned of limits) {
    const { messages, reply } = (learned.stated === undefined && accepted) || {}
    const taken = messages && reply && (learned.unit === "bytes" ? bytesOf(messages) : usageOf(reply.parts)?.input)
    const limit = Math.max(learned.limit, taken ?? 0)
    turn.conversation.learnt = learntWith(turn.conversation.learnt ?? {}, [{ ...learned, limit }])
    if (learned.unit === "tokens") noteLimit(turn.conversation, turn.model, meter.window, limit)
  }
}
