import type { Budget } from "../../Budget.js"
import type { Meter } from "../../internal/measure/Meter.js"

const DEFAULT_SHARE = 0.85
const DEFAULT_REPLY_TOKENS = 4096
/** A larger context costs more on every request, and models use it less well. */
const MOST_BY_DEFAULT = 200_000
/** A request's size is known only roughly before it is sent. */
const UNDER_TIER = 0.95

const windowBudget = ({ window: { outputLimit = DEFAULT_REPLY_TOKENS, tokens } }: Meter): number =>
  Math.floor(DEFAULT_SHARE * (tokens - Math.min(outputLimit, tokens / 4)))

/** The size that no request is to exceed. */
export const budgetOf = (budget: Budget | undefined, meter: Meter): number => {
  const { priceTier = Infinity, resolved, tokens } = meter.window
  if (budget !== undefined) return Math.min(meter.amountOf(budget), resolved ? tokens : Infinity)
  return Math.min(windowBudget(meter), MOST_BY_DEFAULT, Math.floor(UNDER_TIER * priceTier))
}

/** The budget in counted tokens. The default one gives way to what cannot be removed, which is `fixed` and `newest`. */
export const roomOf = (budget: Budget | undefined, meter: Meter, fixed: number, newest: number): number => {
  const room = meter.roomIn(budgetOf(budget, meter))
  if (budget !== undefined) return room
  const window = meter.roomIn(meter.window.tokens)
  const byWindow = Math.min(window, Math.max(meter.roomIn(windowBudget(meter)), (fixed + window) / 2))
  return Math.min(byWindow, Math.max(room, fixed + newest + room / 4))
}
