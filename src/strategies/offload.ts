import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { Budget } from "../Budget.js"
import { editOf, elide, type Messages, partsOf, type Placed, replaceParts, textOfPart, withText } from "../Edit.js"
import { pageCount } from "../internal/archive/entry.js"
import { isRecallTool, READ_TOOL } from "../internal/archive/recallContext.js"
import * as Options from "../internal/base/options.js"
import { eachYielding } from "../internal/base/yielding.js"
import { factsOf } from "../internal/history/messageFacts.js"
import { holdsFile, type Part } from "../internal/history/parts.js"
import { bytesOfPart } from "../internal/measure/bytes.js"
import type { Meter } from "../internal/measure/Meter.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { GAP_START } from "./auto/excerpts.js"
import { sizeRule } from "./truncateNewest.js"

export interface OffloadOptions {
  /** The size over which a result is sent as a preview: in tokens, as a fraction of the window, or in bytes. */
  readonly over: Budget
  /** Tools whose results are always sent whole. */
  readonly excludeTools?: ReadonlyArray<string> | undefined
}

const PREVIEW_CHARS = 2000
const HEAD_SHARE = 0.75
/** No character takes more bytes or tokens than this, so shorter messages need no counting. */
const MOST_PER_CHAR = 6

type Result = Placed<Prompt.ToolResultPart>

const sizeOf = (part: Part, over: Budget, meter: Meter): number =>
  over.unit === "bytes" ? bytesOfPart(part) : meter.counter.part(part)

/** Recall gives back text alone, and a page of it that was offloaded could never be read. */
const canOffload = (part: Part): part is Prompt.ToolResultPart =>
  part.type === "tool-result" &&
  !part.providerExecuted &&
  !isRecallTool(part.name) &&
  !holdsFile(part) &&
  editOf(part) === undefined

/** The results over a size, from message `from` on. @internal */
export const largeResults = (messages: Messages, from: number, over: Budget, meter: Meter): Array<Result> => {
  const [most, weigh] = [meter.amountOf(over), meter.weigher(over)]
  const found: Array<Result> = []
  for (let at = from; at < messages.length; at++) {
    const message = messages[at]!
    const { chars, role } = factsOf(message)
    if (role !== "tool" || MOST_PER_CHAR * chars <= most || weigh(message) <= most) continue
    partsOf(message).forEach((part, index) => {
      if (canOffload(part) && sizeOf(part, over, meter) > most) found.push({ at, index, part })
    })
  }
  return found
}

/** The gap is written as in an excerpt and lies in the middle, so that the log and later excerpts read a preview well. */
const previewOf = (result: Result, over: Budget, context: StrategyContext): Placed | undefined => {
  const { part } = result
  const text = textOfPart(part)
  const fitting = (text.length * context.meter.amountOf(over)) / sizeOf(part, over, context.meter)
  const kept = Math.floor(Math.min(PREVIEW_CHARS, fitting / 2))
  const head = Math.ceil(HEAD_SHARE * kept)
  const rewrite = (pointer: string): Part => {
    const gap = (removed: number): string =>
      `\n${GAP_START}: ${removed} of ${text.length} characters. ` +
      `${READ_TOOL} gives the whole result, in pages 1 to ${pageCount(text)}]${pointer}\n`
    return pointer === "" ? part : withText(part, elide(text, head, kept - head, gap))
  }
  return context.shorten(result, rewrite, { edit: "cut", kept })
}

/** Offloads the results that `choose` picks. @internal */
export const offloading = (over: Budget, choose: (messages: Messages, meter: Meter) => Array<Result>): Strategy =>
  make("offload", (prompt, context) => {
    const results = choose(prompt.content, context.meter)
    if (results.length === 0) return Effect.succeed(prompt)
    const edits: Array<Placed> = []
    const add = (result: Result): void => {
      const preview = previewOf(result, over, context)
      if (preview !== undefined) edits.push(preview)
    }
    return Effect.map(eachYielding(results, add), () => Prompt.fromMessages(replaceParts(prompt.content, edits)))
  })

/**
 * Sends each large result as its head and tail, with an id by which `archive_read` pages through the whole. It runs on
 * every request, so a result is a preview from its first request on and the cache is not disturbed. It does nothing
 * unless the model can use the id.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.sequence([Strategy.offload({ over: Budget.tokens(5000) }), Strategy.auto()])
 * ```
 */
export const offload = (options: OffloadOptions): Strategy => {
  Options.checkOptions("Strategy.offload", options, { over: Options.required(sizeRule), excludeTools: Options.names })
  const { excludeTools = [], over } = options
  return offloading(over, (messages, meter) =>
    largeResults(messages, 0, over, meter).filter(({ part }) => !excludeTools.includes(part.name))
  )
}
