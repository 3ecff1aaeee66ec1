import { memo } from "../../base/memo.js"
import { codeAt } from "../../base/text.js"
import { makeKinds, makePairs, makeTransitions, UNIT } from "./characterCosts.js"

/** Built on first use, since that takes some milliseconds. */
const tablesOf = memo((_: object) => [makeKinds(), makePairs(), makeTransitions()] as const)

/** An estimate of a text's tokens in o200k_base: the sum of its characters' costs. */
export const estimateTokens = (text: string): number => {
  const [kinds, pairs, { nextRows, outputs }] = tablesOf(estimateTokens)
  let cost = 0
  let row = 0
  let previous = 0
  for (let index = 0, { length } = text; index < length; index++) {
    const code = codeAt(text, index)
    const cell = row + kinds[code]! * 2 + (code === previous ? 1 : 0)
    cost += outputs[cell]!
    if (previous < 128 && code < 128) cost += pairs[previous * 128 + code]!
    row = nextRows[cell]!
    previous = code
  }
  return text === "" ? 0 : Math.max(1, Math.round(cost / UNIT))
}
