import type * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { memo } from "../base/memo.js"
import * as Options from "../base/options.js"
import { pacedEach } from "../base/pace.js"
import { makeCheckpoint } from "../history/fold.js"
import { partMarkOf } from "../history/marks.js"
import { type Messages, type Placed, replaceParts } from "../history/parts.js"
import { type Pair, pairUp, stepStart, unseenFrom } from "../history/steps.js"
import { builtIn, type Strategy } from "./core.js"
import { blank } from "./inPlace.js"
import type { Run } from "./run.js"

export interface DeduplicateOptions {
  /**
   * The same string for calls that read the same thing, and `undefined` for any other call. Put the line range in it:
   * a wrong key destroys live data, which is why there is no default.
   */
  readonly fileKey: (call: Prompt.ToolCallPart) => string | undefined
  /** Default `[superseded file read]`. */
  readonly placeholder?: string | undefined
}

/**
 * Blanks each read that a later successful read of the same thing supersedes. It runs on every request.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.deduplicateFileReads({
 *   fileKey: ({ name, params }) => {
 *     const { limit, offset, path } = params as { path?: string; offset?: number; limit?: number }
 *     return name === "read_file" && path !== undefined ? `${path}:${offset}:${limit}` : undefined
 *   }
 * })
 * ```
 */
export const deduplicateFileReads = (options: DeduplicateOptions): Strategy => {
  Options.checkOptions("Strategy.deduplicateFileReads", options, {
    fileKey: Options.required(Options.callable),
    placeholder: Options.text
  })
  const { fileKey, placeholder = "[superseded file read]" } = options
  // Arguments that were cleared or clamped no longer say what was read.
  const keyed = memo((call: Prompt.ToolCallPart) => ({ key: partMarkOf(call).edit ? undefined : fileKey(call) }))
  const keyOf = ({ call }: Pair): string | undefined => keyed(call.part).key ?? undefined
  const checkpoint = makeCheckpoint()

  return builtIn(
    "deduplicateFileReads",
    undefined,
    Effect.fnUntraced(function* (messages: Messages, run: Run) {
      const edits: Array<Placed> = []
      // The step before the new messages is looked at again, since its results have been seen since.
      const from = stepStart(messages, Math.max(0, unseenFrom(messages.slice(0, checkpoint.from(messages))) - 1))
      if (pairUp(messages, from).pairs.some((pair) => keyOf(pair) !== undefined)) {
        const unseen = unseenFrom(messages)
        const readLater = new Set<string>()
        yield* pacedEach(pairUp(messages).pairs.reverse(), (pair) => {
          const { result } = pair
          const key = keyOf(pair)
          if (key === undefined) return
          const edit = readLater.has(key) && result.at < unseen ? blank(result, placeholder, run) : undefined
          if (edit !== undefined) edits.push(edit)
          if (!result.part.isFailure && partMarkOf(result.part).edit === undefined) readLater.add(key)
        })
      }
      if (edits.length === 0) checkpoint.pass(messages)
      return replaceParts(messages, edits)
    })
  )
}
