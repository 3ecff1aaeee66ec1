/** Sends a large new result as a preview. That is no compaction: what the provider has cached stays as it is. */
import * as Effect from "effect/Effect"
import * as Budget from "../../Budget.js"
import { type Messages, pairUp, stepStart, unseenFrom } from "../../Edit.js"
import { offersRecall } from "../../internal/archive/recallContext.js"
import type { Part } from "../../internal/history/parts.js"
import type { Meter } from "../../internal/measure/Meter.js"
import { idOfPart } from "../../internal/strategy/recallPointers.js"
import type { Run } from "../../internal/strategy/runState.js"
import { compose, isDue, type Strategy } from "../../internal/strategy/Strategy.js"
import { largeResults, offloading } from "../offload.js"
import { budgetOf } from "./budget.js"
import type { AutoOptions } from "./compact.js"
import { keptPairs } from "./keptTools.js"

const OVER = Budget.tokens(20_000)

/** The results that the model has not seen and that are too large, bar those of kept tools that fit the budget. */
const toOffload = ({ budget, keepTools }: AutoOptions, messages: Messages, meter: Meter) => {
  if (!offersRecall(meter.request.tools ?? [])) return []
  const unseen = unseenFrom(messages)
  const large = largeResults(messages, unseen, OVER, meter)
  if (large.length === 0) return large

  let free = budgetOf(budget, meter) - meter.fixedTokens(messages)
  const spared = new Set<Part>()
  for (const { result } of keptPairs(pairUp(messages, stepStart(messages, unseen)).pairs, keepTools)) {
    const size = meter.sizeOf(meter.counter.part(result.part)) - meter.sizeOf(0)
    if (size > free) continue
    free -= size
    spared.add(result.part)
  }
  return large.filter(({ part }) => !spared.has(part))
}

/** Offloads first, and then runs `self` only if it is still needed. `options.budget` is in tokens. */
export const withPreviews = (self: Strategy, options: AutoOptions): Strategy => {
  const choose = (messages: Messages, meter: Meter) => toOffload(options, messages, meter)
  const trigger = self.trigger!
  const offload = offloading(OVER, choose)
  const isOffloadDue = (messages: Messages, run: Run): boolean =>
    run.canRecall && choose(messages, run.meter).some(({ part }) => idOfPart(part, run) !== undefined)

  const apply = Effect.fnUntraced(function* (before: Messages, run: Run) {
    const after = isOffloadDue(before, run) ? yield* offload.apply(before, run) : before
    const isAsked = after === before || run.cause !== "trigger" || run.meter.size(after) > run.target
    return isAsked || (yield* isDue(self, after, run)) ? yield* self.apply(after, run) : after
  })
  return compose(
    self.name,
    {
      ...trigger,
      fires: (messages, run) => (isOffloadDue(messages, run) ? Effect.succeed(true) : trigger.fires(messages, run)),
      mustRun: (messages, meter) => choose(messages, meter).length > 0 || Boolean(trigger.mustRun?.(messages, meter))
    },
    apply
  )
}
