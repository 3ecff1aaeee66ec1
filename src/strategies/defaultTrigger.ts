import * as Budget from "../Budget.js"

/** The default trigger of the strategies that have no target of their own. */
export const nearlyFull = Budget.fraction(0.85)
