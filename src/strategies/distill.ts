import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type * as Budget from "../Budget.js"
import {
  type Cut,
  firstRequest,
  isClientCall,
  isRequest,
  keepOpening,
  type Messages,
  partsOf,
  planCut
} from "../Edit.js"
import * as Options from "../internal/base/options.js"
import { tokenLimitRule } from "../internal/measure/budgets.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { type KeepTools, keepToolsRule } from "./auto/keptTools.js"
import { keepWorkingSteps, keptResults } from "./auto/stepsToKeep.js"
import { planCutWithNotes } from "./pastRequests.js"

export interface DistillOptions {
  /** The size of the whole request afterwards, in tokens or as a fraction of the window. */
  readonly target: Budget.Budget
  /** Whether the opening request stays. Default true. */
  readonly preserveFirstUserMessage?: boolean | undefined
  /** As for `auto`. Kept tools take at most half of the target. */
  readonly keepTools?: KeepTools | undefined
}

/** A step stays with the request that it served and the reply that ended that, or it would seem to serve another. */
const cutKeeping = (messages: Messages, tail: number, steps: ReadonlySet<number>, first: ReadonlySet<number>): Cut => {
  const keep = new Set(steps)
  const dropped = first.size === 0 ? messages.findIndex(isRequest) : -1
  let request = -1
  messages.slice(0, tail).forEach((message, at) => {
    if (isRequest(message)) request = at
    else if (steps.has(at)) keep.add(request === dropped ? -1 : request)
    else if (keep.has(request) && message.role === "assistant" && !partsOf(message).some(isClientCall)) keep.add(at)
  })
  const [opening = -1] = first
  const isAlone = opening >= 0 && opening < tail && !keep.has(opening)
  const noted = isAlone ? messages.with(opening, planCutWithNotes(messages, tail, first).requests[0]!) : messages
  return planCut(noted, tail, new Set([...first, ...keep]))
}

/**
 * Keeps a short tail whole, and fills the rest of the target with the older tool steps that the run is likeliest to
 * need: recent ones, about files that it is still working on, and shown nowhere else. Their calls stay whole, and their
 * results are cut to excerpts. It needs no model. It is due when the history is over the target.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.distill({ target: Budget.fraction(0.3) }).pipe(Strategy.whenOver(Budget.fraction(0.7)))
 * ```
 */
export const distill = (options: DistillOptions): Strategy => {
  Options.checkOptions("Strategy.distill", options, {
    target: Options.required(tokenLimitRule),
    preserveFirstUserMessage: Options.boolean,
    keepTools: keepToolsRule
  })
  const { keepTools, preserveFirstUserMessage = true, target } = options

  return make(
    "distill",
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
      const messages = prompt.content
      const { counter } = context.meter
      const room = context.meter.roomIn(Math.min(context.ceiling, context.meter.amountOf(target)))
      if (counter.total(messages) <= room) return prompt

      const first = firstRequest(messages, preserveFirstUserMessage)
      const cut = (all: Messages, tail: number, steps: ReadonlySet<number>) => cutKeeping(all, tail, steps, first)
      const whole = new Set(keptResults(messages, keepTools, room / 2, context).results)
      return Prompt.fromMessages(
        keepOpening(messages, yield* keepWorkingSteps(messages, { cut, room, whole }, context))
      )
    }),
    { trigger: target, onlyIfSmaller: true }
  )
}
