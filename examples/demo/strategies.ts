import { Budget, Strategy, Summarizer } from "effect-compaction"

const keep = Budget.fraction(0.3)
const summarize = Strategy.summarize({ keep }).pipe(
  // The demo has no real model to write summaries.
  Strategy.provide(Summarizer.layerExtractive),
  Strategy.orElse(Strategy.slidingWindow({ keep }))
)

export const strategies = new Map<string, Strategy.Strategy>([
  ["auto", Strategy.auto()],
  ["clear", Strategy.clearToolResults()],
  ["window", Strategy.slidingWindow({ keep })],
  ["summarize", summarize],
  [
    "tiered",
    Strategy.tiered([Strategy.clearToolResults(), summarize], { target: Budget.fraction(0.5) }).pipe(
      Strategy.whenOver(Budget.fraction(0.85))
    )
  ]
])
