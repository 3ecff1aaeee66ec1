/** Deterministic layers for the tokenizer, the window, the summariser and the transcript handle. */
import * as Layer from "effect/Layer"
import * as TranscriptHandle from "../TranscriptHandle.js"
import * as Options from "../internal/base/options.js"
import * as ContextWindowResolver from "../ContextWindowResolver.js"
import * as Tokenizer from "../Tokenizer.js"
import type { Summarizer } from "../internal/summary/service.js"
import * as TestSummarizer from "./TestSummarizer.js"

/**
 * One token for every four characters, rounded up, so that sizes can be worked out by hand.
 *
 * @example
 * ```ts
 * import { ContextUsage } from "effect-compaction"
 * import { Effect } from "effect"
 * import { TestHistory, TestLayers } from "effect-compaction/testing"
 *
 * const two = ContextUsage.of(TestHistory.prompt(TestHistory.user("12345678"))).pipe(Effect.provide(TestLayers.tokenizer))
 * ```
 */
export const tokenizer: Layer.Layer<never> = Tokenizer.layer((text) => Math.ceil(text.length / 4))

/**
 * All four: `tokenizer`, a fixed window (default 8,000), a `TestSummarizer`, and a handle (default `test-run`).
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 * import { TestHistory, TestLayers } from "effect-compaction/testing"
 *
 * const summarised = Compaction.prepare(TestHistory.toolLoop(40), Strategy.summarize()).pipe(
 *   Effect.provide(TestLayers.all({ window: 4000 }))
 * )
 * ```
 */
export const all = (options?: { readonly window?: number; readonly handle?: string }): Layer.Layer<Summarizer> => {
  Options.checkOptions("TestLayers.all", options, { window: Options.integer(1), handle: Options.text })
  return Layer.mergeAll(
    tokenizer,
    ContextWindowResolver.layerFixed(options?.window ?? 8000),
    TranscriptHandle.layer(options?.handle ?? "test-run"),
    Layer.suspend(() => TestSummarizer.make().layer)
  )
}
