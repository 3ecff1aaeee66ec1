/** Decides whether a request is sent again, and what the next try must do differently. */
import * as Effect from "effect/Effect"
import type { ContextOverflowError } from "../base/errors.js"
import { anchorOf } from "../history/marks.js"
import { partsOf, textOfMessage, textOfPart } from "../history/parts.js"
import { filledWindow } from "../providers/fullWindowReply.js"
import { isStaleThinking, overflowOf } from "../providers/overflow.js"
import { destinationOf, outputLimitIn } from "../upstream/clientConfig.js"
import type { Refusal } from "../upstream/types.js"
import { keepLimits, type LearnedLimit, limitFrom, overflowError } from "./learntLimits.js"
import { withoutSignatures } from "./repair.js"
import type { Request } from "./request.js"
import type { Turn } from "./turnTypes.js"

export interface Retry {
  /** What this turn's overflows have shown, oldest first. */
  readonly limits: ReadonlyArray<LearnedLimit>
  /** Why the last try was refused. */
  readonly refused?: "size" | "signature"
}

export const FIRST_TRY: Retry = { limits: [] }

/** Whether a compaction rests on a guess, and so is kept only if its request is accepted. */
export const isTentative = ({ limits }: Retry): boolean => limits.some(({ stated }) => stated === undefined)

export const retriesOf = ({ options }: Turn): number => options.overflowRetries ?? 4

/** The limit on output that the caller set for this turn alone. */
export const overriddenLimitOf = ({ context }: Turn): number | undefined =>
  outputLimitIn(destinationOf(context).override)

const textSent =
  ({ messages }: Request) =>
  (): string =>
    messages
      .flatMap((each) => (each.role === "system" ? textOfMessage(each) : partsOf(each).map(textOfPart)))
      .join("\n")

/** Gives nothing if the provider's error is the caller's to handle. */
export const afterRefusal = (
  request: Request,
  { quotesModel, status, text }: Refusal,
  { limits }: Retry
): Effect.Effect<Retry | undefined, ContextOverflowError> => {
  const { messages, meter, reply, turn } = request
  // A handler's error may be the overflow of a model call of its own.
  if (quotesModel || reply.hasUnfinishedTool) return Effect.succeed(undefined)
  const overflow = retriesOf(turn) > 0 ? overflowOf(status, text, textSent(request)) : undefined
  if (overflow === undefined) {
    const isCurable = !reply.started && isStaleThinking(status, text) && withoutSignatures(messages) !== messages
    return Effect.succeed(isCurable ? { limits, refused: "signature" } : undefined)
  }
  const learned = limitFrom(overflow, meter, messages)
  if (reply.started) {
    if (learned.stated !== undefined) keepLimits(turn, meter, [learned])
    return Effect.succeed(undefined)
  }
  return learned.isHopeless || limits.length >= retriesOf(turn)
    ? Effect.fail(overflowError(learned, meter, messages))
    : Effect.succeed({ limits: [...limits, learned], refused: "size" })
}

/** A reply that filled the window shows its size. The request is sent again if nobody has seen that reply. */
export const afterFullWindow = (request: Request, { limits }: Retry): Retry | undefined => {
  const { messages, meter, reply, turn } = request
  const previous = messages.findLast(({ role }) => role === "assistant")
  const window = {
    tokens: meter.window.tokens,
    outputLimit: reply.asked.outputLimit,
    overridden: overriddenLimitOf(turn)
  }
  const limit = filledWindow(reply.parts, window, previous && anchorOf(previous)?.output)
  if (limit === undefined || retriesOf(turn) === 0) return undefined
  const learned = limitFrom({ unit: "tokens", limit }, meter, messages)
  keepLimits(turn, meter, [learned])
  const wouldGainRoom = !reply.hasOutput || meter.size(messages) - meter.fixedTokens(messages) > limit / 4
  if (reply.started || !wouldGainRoom || limits.length >= retriesOf(turn)) return undefined
  return { limits: [...limits, learned], refused: "size" }
}
