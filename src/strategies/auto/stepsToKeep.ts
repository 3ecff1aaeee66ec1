/** Chooses the steps that stay in the context: a tail, the tools that are kept, and excerpts of other results. */
import * as Effect from "effect/Effect"
import { applyCut, type Cut, editOf, keepOpening, type Messages, pairUp, partsOf, tailStart } from "../../Edit.js"
import { sumOf } from "../../internal/base/collections.js"
import { yieldIfMany } from "../../internal/base/yielding.js"
import type { Part } from "../../internal/history/parts.js"
import type { StrategyContext } from "../../internal/strategy/context.js"
import { type KeepTools, keptPairs } from "./keptTools.js"
import { StepRanking } from "./StepRanking.js"

/** The share of the room that goes to the newest steps, whole. */
const TAIL_SHARE = 0.15

/** The results of kept tools that fit in `room`, and what their steps take. */
export const keptResults = (
  messages: Messages,
  keepTools: KeepTools | undefined,
  room: number,
  { meter }: StrategyContext
) => {
  const results: Array<Part> = []
  let tokens = 0
  for (const { call, result } of keptPairs(pairUp(messages).pairs, keepTools)) {
    const size = meter.counter.message(messages[call.at]!) + meter.counter.part(result.part)
    if (editOf(result.part) !== undefined || tokens + size > room) continue
    tokens += size
    results.push(result.part)
  }
  return { results, tokens }
}

export interface WorkingOptions {
  /** The counted tokens of the result. It is over this only by what no cut removes. */
  readonly room: number
  /** Results that stay whole if they fit. */
  readonly whole: ReadonlySet<Part>
  /** Plans a cut at `tail` that keeps the messages at these indexes too. */
  readonly cut: (messages: Messages, tail: number, keep: ReadonlySet<number>) => Cut
}

export const keepWorkingSteps = Effect.fnUntraced(function* (
  messages: Messages,
  { cut, room, whole }: WorkingOptions,
  context: StrategyContext
) {
  const { counter } = context.meter
  const leastAt = (start: number): number =>
    counter.total(keepOpening(messages, applyCut(cut(messages, start, new Set()))))
  const newest = tailStart(messages, 0, counter.message)
  const spare = Math.max(0, room - leastAt(newest))

  yield* yieldIfMany(messages)

  const planWith = Effect.fnUntraced(function* (tailRoom: number) {
    const longer = tailStart(messages, counter.total(messages.slice(newest)) + tailRoom, counter.message)
    const hasShortenedCall = messages
      .slice(longer, newest)
      .some((each) => each.role === "assistant" && partsOf(each).some(editOf))
    const tail = leastAt(longer) <= room && !hasShortenedCall ? longer : newest
    const free = room - leastAt(tail)
    const ranking = new StepRanking(messages, whole, context)
    yield* ranking.rank(tail, free)
    return { free, ranking, tail, unused: free - ranking.size }
  })
  // A conversation without tools has few old steps to choose from, and gets a longer tail instead.
  const usual = yield* planWith(TAIL_SHARE * Math.max(0, spare - sumOf([...whole], counter.part)))
  const { free, ranking, tail } = usual.unused > spare / 2 ? yield* planWith(spare - 1.1 * usual.ranking.size) : usual

  // The excerpts' sizes are worked out piece by piece, so the whole can come out a little larger.
  for (let allowance = free; ;) {
    const old = yield* ranking.choose(allowance)
    const edited = messages.map((message, at) => old.get(at) ?? message)
    const result = applyCut(cut(edited, tail, new Set(old.keys())))
    const over = counter.total(keepOpening(messages, result)) - room
    if (over <= 0 || old.size === 0) return result
    allowance -= Math.max(over * 1.2, allowance / 50)
  }
})
