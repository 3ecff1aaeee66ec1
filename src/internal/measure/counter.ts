import type * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { sumOf } from "../base/collections.js"
import { memo } from "../base/memo.js"
import { textOf } from "../base/text.js"
import { itemsIn, runYielding } from "../base/yielding.js"
import { anchorOf } from "../history/marks.js"
import { type Message, type Messages, modelOutputOf, type Part, partsOf, textOfPart } from "../history/parts.js"
import { fileTokens } from "../providers/fileSizes.js"
import { nativeBlockOf } from "../providers/nativeBlocks.js"
import { isOpaqueReasoning } from "../providers/reasoning.js"
import type { Definition } from "../providers/toolDefinitions.js"
import { estimateTokens } from "./estimator/estimateTokens.js"
import type { Service } from "./tokenizer.js"

export type Count = (text: string) => number

/** One way of counting, applied to each piece of a history. It counts each part once for as long as the part lives. */
export interface Counter {
  readonly text: Count
  readonly part: (part: Part) => number
  readonly message: (message: Message) => number
  readonly total: (messages: Messages) => number
  /** @internal */
  readonly definitions: (definitions: ReadonlyArray<Definition>) => number
  /** Counts ahead of need, without holding up other fibers, and gives the total. An effectful tokenizer is asked only here. */
  readonly load: (messages: Messages, definitions?: ReadonlyArray<Definition>) => Effect.Effect<number>
  /** Whether anything that was not loaded is only estimated. @internal */
  readonly isEffectful: boolean
}

/** Nothing says how a provider renders a part that we do not know, so err high. */
const UNKNOWN_PART_TOKENS = 16
const CONCURRENT_FETCHES = 8
const CHARS_PER_TOKEN = 4

/** What counts are remembered for. */
type Piece = Part | Prompt.SystemMessage | Definition

const piecesOf = (message: Message): ReadonlyArray<Piece> => (message.role === "system" ? [message] : message.content)

const tokensOf = (piece: Piece, count: Count): number => {
  if (!("type" in piece)) return count("content" in piece ? piece.content : piece.text)
  switch (piece.type) {
    case "text":
      return count(piece.text)
    case "reasoning":
      return count(nativeBlockOf(piece)?.text ?? piece.text)
    case "file":
      return fileTokens(piece, count)
    case "tool-call":
      return count(piece.name) + count(textOfPart(piece))
    case "tool-result": {
      const output = modelOutputOf(piece)
      return output === undefined ? count(textOf(piece.result)) : sumOf(output, (part) => tokensOf(part, count))
    }
    default:
      return count(textOfPart(piece)) + UNKNOWN_PART_TOKENS
  }
}

/** Each text that `tokensOf` would ask about. */
const textsIn = (pieces: ReadonlyArray<Piece>): Array<string> => {
  const texts = new Set<string>()
  for (const piece of pieces) tokensOf(piece, (text) => (texts.add(text), 0))
  return [...texts]
}

/** Kept by function, so that a layer that is built again for each request finds its counts. */
const countsBy = memo((_: Count) => [new WeakMap<Piece, number>(), new WeakMap<Message, number>()] as const)

export const counterOf = ({ count, fetch }: Service): Counter => {
  const [pieceCounts, messageCounts] = countsBy(count)

  const piece = (self: Piece): number => {
    const known = pieceCounts.get(self)
    if (known !== undefined) return known
    const tokens = tokensOf(self, count)
    if (fetch === undefined) pieceCounts.set(self, tokens)
    return tokens
  }

  const message = (self: Message): number => {
    const known = messageCounts.get(self)
    if (known !== undefined) return known
    const shown = sumOf(piecesOf(self), piece)
    // Hidden reasoning takes the room that the provider said it did.
    const reported = anchorOf(self)?.output ?? 0
    const tokens = reported > shown && partsOf(self).some(isOpaqueReasoning) ? reported : shown
    if (fetch === undefined || piecesOf(self).every((each) => pieceCounts.has(each))) messageCounts.set(self, tokens)
    return tokens
  }

  const load = Effect.fnUntraced(function* (messages: Messages, definitions: ReadonlyArray<Definition> = []) {
    const uncounted: Array<Message> = []
    const counted = sumOf(messages, (each) => messageCounts.get(each) ?? (uncounted.push(each), 0))
    if (fetch !== undefined) {
      const pieces = [...uncounted.flatMap(piecesOf), ...definitions].filter((each) => !pieceCounts.has(each))
      const texts = textsIn(pieces)
      const counts = yield* Effect.forEach(texts, (text) => fetch(text), { concurrency: CONCURRENT_FETCHES })
      const fetched = new Map(texts.map((text, at) => [text, counts[at]!]))
      for (const each of pieces)
        pieceCounts.set(
          each,
          tokensOf(each, (text) => fetched.get(text) ?? count(text))
        )
    }
    yield* runYielding(function* () {
      for (const each of uncounted) yield itemsIn(CHARS_PER_TOKEN * message(each))
    })
    return counted + sumOf(uncounted, message)
  })

  return {
    text: count,
    part: piece,
    message,
    total: (messages) => sumOf(messages, message),
    definitions: (definitions) => sumOf(definitions, piece),
    load,
    isEffectful: fetch !== undefined
  }
}

/** The default estimator's counter. Stored figures use it, since it is the same on every machine. */
export const estimator: Counter = counterOf({ count: estimateTokens })
