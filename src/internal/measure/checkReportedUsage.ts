/**
 * Checks the usage that a provider reports against the estimate. Some servers report a constant, leave out cached
 * tokens, cut a long prompt and report what is left, or are simply wrong once.
 */
import { sumOf } from "../base/collections.js"
import { memo } from "../base/memo.js"
import { type Anchor, anchorOf, isRequest, type Stall, stallOf } from "../history/marks.js"
import { holdsFile, type Message, type Messages, type Part, partsOf } from "../history/parts.js"
import { visible } from "../providers/nativeBoundary.js"
import { SMALLEST_WINDOW } from "../providers/fullWindowReply.js"
import { isOpaqueReasoning } from "../providers/reasoning.js"
import { predict, ratioOf } from "./calibration.js"
import { estimator } from "./counter.js"

/** A count, and the response that carries it. */
export interface Anchored {
  readonly at: number
  readonly anchor: Anchor
  /** Whether the history up to the anchor is still what the provider counted. */
  readonly intact: boolean
}

type Count = Pick<Anchor, "input" | "system" | "tools">

/** How far the estimator may run over a provider's count, as a factor and in tokens. */
const OVERESTIMATE = { factor: 1.5, tokens: 50 }
/** No tokenizer makes less than this share of our estimate, so a count that grows by less has stalled. */
const LEAST_GROWTH = 0.2
/** With no earlier count, this much may be the provider's own instructions and tools. */
const FIRST_OVERHEAD = 32_000

/** The most that a provider adds to a part: a role, a call's id and some JSON. A cleared result is little else. */
const MOST_FRAMING = 40

/** The most that a provider could make of text that we estimate at `tokens`. */
const mostFor = (tokens: number): number => 3 * tokens + 1000

const isReasoning = (part: Part): boolean => part.type === "reasoning"
const holds = (messages: Messages, test: (part: Part) => boolean): boolean =>
  messages.some((message) => partsOf(message).some(test))

/** The tokens that every provider counts: reasoning may be dropped, and files cost what each one likes. */
const plainTokens = memo((message: Message): number =>
  message.role === "system"
    ? estimator.message(message)
    : sumOf(partsOf(message), (part) => (isReasoning(part) || holdsFile(part) ? 0 : estimator.part(part)))
)

/** Output that is not in the reply is thinking that will not be sent back, or a mistake. It takes no room. */
export const believedOutput = (reply: Message, output: number): number => {
  const shown = estimator.message(reply)
  return output <= mostFor(shown) || holds([reply], isOpaqueReasoning) || holds([reply], holdsFile) ? output : shown
}

/** Whether a count that is over the window is also more than its messages can explain. */
export const isImplausible = (messages: Messages, { anchor, at }: Anchored): boolean => {
  const covered = messages.slice(0, at + 1)
  const explained = estimator.total(covered.slice(0, -1)) + plainTokens(covered.at(-1)!) + (anchor.tools?.tokens ?? 0)
  const framing = MOST_FRAMING * sumOf(covered, (message) => partsOf(message).length)
  return anchor.input + anchor.output > mostFor(explained) + framing && !holds(covered, holdsFile)
}

/** Whether all that changed between two counts is that messages were added. */
export const isComparable = ({ anchor, intact }: Anchored, { system, tools }: Count): boolean =>
  intact && system.hash === anchor.system.hash && tools?.hash === anchor.tools?.hash

/** Whether a count is higher than an earlier one and the new messages can explain. A file can explain anything. */
const hasJumped = (sent: Messages, count: Count, base: Anchored | undefined): boolean => {
  const isStep = base !== undefined && isComparable(base, count)
  const added = isStep ? sent.slice(base.at + 1) : sent
  const known = isStep ? predict(base.anchor, []) : (base?.anchor.overhead ?? FIRST_OVERHEAD)
  const most = known + mostFor(estimator.total(added) + (isStep ? 0 : (count.tools?.tokens ?? 0)))
  return count.input > most && !holds(added, holdsFile)
}

/** Providers drop the reasoning of a finished task, so a count may rightly fall when the next one begins. */
const mayHaveDroppedReasoning = (sent: Messages, { at }: Anchored): boolean => {
  const before = sent.slice(0, at)
  return sent.slice(at).some(isRequest) && holds(before.slice(before.findLastIndex(isRequest) + 1), isReasoning)
}

/** One count that does not grow may have another cause. */
export const STALLS_TO_LEARN = 2

/**
 * Whether a count fell a little just as the prompt should have passed a power of two, which a local server's window
 * usually is. Ollama drops whole messages, so the next few counts may grow as if nothing were missing.
 */
const fellAtWindow = (previous: number, input: number, added: number): boolean => {
  const window = 2 ** Math.ceil(Math.log2(previous))
  return window > SMALLEST_WINDOW && previous + 1.25 * added > window && input <= previous && input > 0.75 * window
}

/** A cut prompt's count stays near the limit, or falls to about half. One that omits cached tokens is only the news. */
const nextStall = (stall: Stall | undefined, previous: number, input: number, added: number): Stall | undefined => {
  const { peak, times } = stall ?? { peak: previous, times: 0 }
  if (input < peak / 2.5 || input <= 1.2 * added + 256) return undefined
  // A count that keeps rising has met no limit, however slowly it rises: some templates remove part of each reply.
  if (input > peak) return { times: Math.max(times, 1), peak: input }
  return { times: times + (fellAtWindow(previous, input, added) ? STALLS_TO_LEARN : 1), peak }
}

export interface Verdict {
  readonly isBelieved: boolean
  /** The earlier count that this one follows from. */
  readonly base?: Anchored | undefined
  readonly stall?: Stall | undefined
}

/** `earlier` holds the newest anchor, and then any newer count that was doubted. Two that agree are believed. */
export const judgeCount = (
  sent: Messages,
  provider: string | undefined,
  count: Count,
  earlier: ReadonlyArray<Anchored>
): Verdict => {
  const { input } = count
  const last = earlier.at(-1)
  const addedSince = ({ at }: Anchored): number => sumOf(sent.slice(at), plainTokens)
  const grewBy = (base: Anchored, share: number): boolean =>
    isComparable(base, count) && input - base.anchor.input >= share * addedSince(base)

  const bases = earlier.filter((base) => !hasJumped(sent, count, base))
  if (last === undefined ? hasJumped(sent, count, undefined) : bases.length === 0) return { isBelieved: false }

  // A count that grew as it should from an anchor needs no estimate of the whole history.
  const isOnTrack =
    last !== undefined && last.anchor === anchorOf(sent[last.at]!) && grewBy(last, 1 / OVERESTIMATE.factor)
  const isFarBelow =
    !isOnTrack && OVERESTIMATE.factor * input + OVERESTIMATE.tokens < sumOf(visible(sent, provider), plainTokens)
  if (last === undefined || !isComparable(last, count)) return { isBelieved: !isFarBelow, base: bases[0] }

  const stall = stallOf(sent[last.at]!)
  const base = bases.find((each) => grewBy(each, LEAST_GROWTH))
  const hasStalled =
    base === undefined && (isFarBelow || (addedSince(last) >= 20 && !mayHaveDroppedReasoning(sent, last)))
  if (hasStalled) {
    const added = ratioOf(last.anchor) * addedSince(last)
    return { isBelieved: false, stall: nextStall(stall, last.anchor.input, input, added) }
  }
  return {
    isBelieved: !isFarBelow,
    base: base ?? bases[0],
    stall: stall && input <= 1.02 * stall.peak ? stall : undefined
  }
}
