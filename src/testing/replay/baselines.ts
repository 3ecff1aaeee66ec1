import type * as Prompt from "@effect/ai/Prompt"
import type { ModelApiError } from "../../internal/base/errors.js"
import * as Options from "../../internal/base/options.js"
import * as Budget from "../../Budget.js"
import * as Strategy from "../../Strategy.js"
import { layerStandIn } from "./standInSummarizer.js"

export interface BaselineOptions {
  /** In tokens. */
  readonly budget: number
}

export interface RecipeOptions extends BaselineOptions {
  /** As for `Strategy.deduplicateFileReads`. Default `Eval.fileKey`. */
  readonly fileKey?: Strategy.DeduplicateOptions["fileKey"] | undefined
}

const budget = Options.required(Options.integer(1))

const READ_TOOL = /^(?:read|read_?file|view|view_?file)$/i
const EDITOR_TOOL = /^str_replace_(?:based_edit_tool|editor)$/

/**
 * A `fileKey` for the usual file-reading tools: `read`, `read_file`, `view` and `view_file` in any case, and the `view`
 * command of `str_replace_based_edit_tool` and `str_replace_editor`. Two reads are the same only if all their arguments
 * are, so one range of a file never supersedes another.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 * import { Eval } from "effect-compaction/testing"
 *
 * const dedupe = Strategy.deduplicateFileReads({ fileKey: Eval.fileKey })
 * ```
 */
export const fileKey = ({ name, params }: Prompt.ToolCallPart): string | undefined => {
  if (typeof params !== "object" || params === null) return undefined
  const reads = READ_TOOL.test(name) || (EDITOR_TOOL.test(name) && "command" in params && params.command === "view")
  const fields = Object.entries(params).sort(([a], [b]) => (a < b ? -1 : 1))
  return reads && fields.length > 0 ? JSON.stringify([name, fields]) : undefined
}

/**
 * The baseline that Pydantic AI recommends: deduplicate file reads, clear all but 3 results, then summarise all but 20
 * messages, with the budget as trigger and target. Its summariser is always the stand-in.
 *
 * @example
 * ```ts
 * import { Eval, TestHistory } from "effect-compaction/testing"
 *
 * const scores = Eval.replay(TestHistory.toolLoop(40), Eval.recipe({ budget: 4000 }), { budget: 4000 })
 * ```
 */
export const recipe = (options: RecipeOptions): Strategy.Strategy<ModelApiError> => {
  Options.checkOptions("Eval.recipe", options, { budget, fileKey: Options.callable })
  const tiers = [
    Strategy.deduplicateFileReads({ fileKey: options.fileKey ?? fileKey }),
    Strategy.clearToolResults({ keepPairs: 3 }),
    Strategy.summarize({ keep: Budget.messages(20) })
  ] as const
  return Strategy.tiered(tiers, { target: Budget.tokens(options.budget) }).pipe(Strategy.provide(layerStandIn))
}

/**
 * The baseline that cuts the oldest steps to the budget on every request, as LangChain's `trimMessages` does.
 *
 * @example
 * ```ts
 * import { Eval, TestHistory } from "effect-compaction/testing"
 *
 * const scores = Eval.replay(TestHistory.toolLoop(40), Eval.trim({ budget: 4000 }), { budget: 4000 })
 * ```
 */
export const trim = (options: BaselineOptions): Strategy.Strategy => {
  Options.checkOptions("Eval.trim", options, { budget })
  const fit = Budget.tokens(options.budget)
  return Strategy.slidingWindow({ fit, preserveFirstUserMessage: false }).pipe(Strategy.whenOver(fit))
}

/**
 * The strategies that the command compares: `none`, `trim`, `recipe`, `half` (a window that cuts to half the budget
 * once over it), `auto` (the default set-up, with the stand-in as its summariser) and `auto-no-model`.
 *
 * @example
 * ```ts
 * import { Eval, TestHistory } from "effect-compaction/testing"
 *
 * const table = Eval.compare({ loop: TestHistory.toolLoop(40) }, Eval.builtIns({ budget: 4000 }), { budget: 4000 })
 * ```
 */
export const builtIns = (options: RecipeOptions) => {
  Options.checkOptions("Eval.builtIns", options, { budget, fileKey: Options.callable })
  const limit = Budget.tokens(options.budget)
  return {
    none: Strategy.none,
    trim: trim({ budget: options.budget }),
    recipe: recipe(options),
    half: Strategy.slidingWindow({ fit: Budget.tokens(Math.ceil(options.budget / 2)) }).pipe(Strategy.whenOver(limit)),
    auto: Strategy.auto({ budget: limit }).pipe(Strategy.provide(layerStandIn)),
    "auto-no-model": Strategy.auto({ budget: limit, summarize: false })
  }
}
