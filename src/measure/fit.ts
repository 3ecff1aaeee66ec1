import type { Anchor } from "../history/marks.js"
import type { Messages } from "../history/parts.js"
import { estimator, sumOf } from "./counter.js"

export const NOTHING_LEARNT: Anchor["fit"] = [0, 0]

const PRIOR_TOKENS = 200
const DECAY = 0.9

export const ratioOf = ({ fit: [reported = 0, estimated = 0] }: Anchor): number =>
  (reported + PRIOR_TOKENS) / (estimated + PRIOR_TOKENS)

export const predict = (anchor: Anchor, added: Messages): number =>
  anchor.input + anchor.output + ratioOf(anchor) * sumOf(added, estimator.message)

export const learn = (anchor: Anchor, added: Messages, input: number): Anchor["fit"] => {
  const [reported = 0, estimated = 0] = anchor.fit
  const grew = input - anchor.input - anchor.output
  const estimate = sumOf(added, estimator.message)
  if (grew < 0.5 * estimate || grew > 2.5 * estimate) return anchor.fit
  return [Math.round(reported * DECAY + grew), Math.round(estimated * DECAY + estimate)]
}
