/** The strategies that the growth tables run. */
import * as Effect from "effect/Effect"
import * as Prompt from "@effect/ai/Prompt"
import { Budget, Strategy, Summarizer } from "../../src/index.js"

export const fileKey = (call: Prompt.ToolCallPart): string | undefined => (call.params as { path?: string }).path

const instant = Summarizer.layer(() => Effect.succeed("The agent read some files."))

/** Each strategy, with `tokens` as its target where it has one. */
export const strategiesFor = (tokens: number): Record<string, Strategy.Strategy<unknown>> => {
  const target = Budget.tokens(Math.ceil(tokens))
  const window = Strategy.slidingWindow({ keep: target })
  const clamp = Strategy.clampOversized({ maxPartTokens: 100, keepHeadChars: 100, keepTailChars: 100 })
  // Ten files in all, so that the share of duplicates is the same at every size.
  const dedupe = Strategy.deduplicateFileReads({ fileKey: (call) => fileKey(call)?.slice(-4) })
  const summarize = Strategy.summarize()
  return {
    clampOversized: clamp,
    slidingWindow: window,
    clearToolResults: Strategy.clearToolResults(),
    deduplicateFileReads: dedupe,
    summarize: Strategy.provide(summarize, instant),
    "summarize, kept turns": Strategy.provide(Strategy.summarize({ keep: target, keepUserMessages: true }), instant),
    "summarize, extractive": Strategy.provide(summarize, Summarizer.layerExtractive),
    distill: Strategy.distill({ target }),
    withDigest: Strategy.withDigest(window, { size: Budget.tokens(8000) }),
    withSummary: Strategy.provide(Strategy.withSummary(window), instant),
    truncateNewest: Strategy.truncateNewest({ max: Budget.tokens(100) }),
    tiered: Strategy.tiered([clamp, dedupe, Strategy.clearToolResults(), window], { target }),
    "Strategy.make": Strategy.make("copy", ({ content }) =>
      Effect.sync(() =>
        Prompt.fromMessages(
          content.filter((each, at) => at !== 9 || each.role !== "assistant").map((each) => ({ ...each }))
        )
      )
    ),
    auto: Strategy.auto({ budget: target })
  }
}
