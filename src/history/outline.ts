import { hashOf } from "../base/text.js"
import { memo } from "../base/memo.js"
import { prefixFold } from "./fold.js"
import { markOf } from "./marks.js"
import { type Message, type Messages, partsOf, textOfPart } from "./parts.js"

/** Where the things that every request asks about stand in a history. An index of -1 means none. */
export interface Outline {
  readonly system: Messages
  readonly anchorAt: number
  /** The newest response that says which model wrote it. */
  readonly modelAt: number
  readonly limitsAt: number
  /** The newest native compaction block of each provider. */
  readonly boundaries: Readonly<Record<string, number>>
}

export const outlineOf: (messages: Messages, end?: number) => Outline = prefixFold<Outline>(
  { system: [], anchorAt: -1, modelAt: -1, limitsAt: -1, boundaries: {} },
  (outline, message, at) => {
    if (message.role === "system") return { ...outline, system: [...outline.system, message] }
    if (message.role !== "assistant") return outline
    const { anchor, boundary, limits, model } = markOf(message)
    if (!anchor && !boundary && !limits && !model) return outline
    return {
      system: outline.system,
      anchorAt: anchor ? at : outline.anchorAt,
      modelAt: model ? at : outline.modelAt,
      limitsAt: limits ? at : outline.limitsAt,
      boundaries: boundary ? { ...outline.boundaries, [boundary]: at } : outline.boundaries
    }
  }
)

/** One more than its text per part, so that removing a file or an empty part shows too. */
export const charsOfMessage = (message: Message): number =>
  partsOf(message).reduce((sum, part) => sum + 1 + textOfPart(part).length, 0)

/** A history's length without its system messages. It needs no tokenizer and survives storage. */
export const charsOf: (messages: Messages, end?: number) => number = prefixFold(
  0,
  (sum, message) => sum + charsOfMessage(message)
)

export const systemHashOf: (system: Messages) => string = memo((system) =>
  hashOf(system.map((message) => message.content).join("\n"))
)
