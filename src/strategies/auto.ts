import * as Budget from "../measure/Budget.js"
import { clearToolResults } from "./clearToolResults.js"
import { tiered } from "./combinators.js"
import type { Strategy } from "./core.js"
import { slidingWindow } from "./slidingWindow.js"

export interface AutoOptions {
  readonly budget?: Budget.Budget | undefined
}

export const auto = ({ budget = Budget.fraction(0.8) }: AutoOptions = {}): Strategy =>
  tiered([clearToolResults(), slidingWindow({ fit: budget })], { target: budget })
