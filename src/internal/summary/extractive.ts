/** The summariser that needs no model. */
import * as Effect from "effect/Effect"
import { eachYielding, whileYielding } from "../base/yielding.js"
import { oneLine } from "../base/text.js"
import { isRequest, kindOf, markOf } from "../history/marks.js"
import { type Message, partsOf, textOfMessage, textOfPart } from "../history/parts.js"
import { estimator } from "../measure/counter.js"
import { Tokenizer } from "../measure/tokenizer.js"
import type { Request } from "./service.js"

const MAX_TOKENS = 1500
/** The most of the replaced text that the extract may take. */
const SHARE = 1 / 3
/** The share of `maxTokens` to use when the tokenizer counts by an effect, and so only estimates these lines. */
const ESTIMATED_SHARE = 0.7
const USER = "- The user had written: "

const eventsOf = (message: Message): Array<string> =>
  partsOf(message).flatMap((part) => {
    const text = (length: number): string => oneLine(textOfPart(part), length)
    if (part.type === "tool-call") return [`- Called ${oneLine(part.name, 64)} ${text(120)}`]
    if (part.type === "tool-result") return part.isFailure ? [`- ${oneLine(part.name, 64)} failed: ${text(160)}`] : []
    if (part.type !== "text") return []
    return [isRequest(message) ? USER + JSON.stringify(text(300)) : `- The assistant had said: ${text(160)}`]
  })

const linesIn = (summary: string): Array<string> => summary.split("\n").filter(Boolean)

const linesFor = (message: Message): Array<string> =>
  kindOf(message) === "summary" ? linesIn(textOfMessage(message).slice(markOf(message).bodyAt)) : eventsOf(message)

/** One line for each thing that happened, in order. Short of room, it keeps the focus, then requests, then the newest. */
export const extract = Effect.fnUntraced(function* ({ focus, maxTokens = Infinity, messages, previous = "" }: Request) {
  const lines = new Set(linesIn(previous))
  const earlier = estimator.text(previous)
  let replaced = 0
  yield* eachYielding(messages, (message) => {
    for (const line of linesFor(message)) lines.add(line)
    if (replaced < MAX_TOKENS) replaced += (kindOf(message) === "summary" ? 1 : SHARE) * estimator.message(message)
  })

  const words = focus?.toLowerCase().match(/[\p{L}\p{N}_]{4,}/gu) ?? []
  const rankOf = (line: string): number =>
    words.some((word) => line.toLowerCase().includes(word)) ? 0 : line.startsWith(USER) ? 1 : 2
  const inOrder = [...lines]
  const ranks: Array<Array<number>> = [[], [], []]
  yield* eachYielding(inOrder, (line, at) => ranks[rankOf(line)]!.push(at))

  let room = Math.min(MAX_TOKENS, earlier + replaced)
  // `room` is in the estimator's tokens, and `allowed` in the caller's.
  const { count, fetch } = yield* Tokenizer
  let allowed = fetch === undefined ? maxTokens : ESTIMATED_SHARE * maxTokens
  // A stack: the best rank is at the end, and within a rank the newest line.
  const candidates = ranks[2]!.concat(ranks[1]!, ranks[0]!)
  const kept: Array<number> = []
  yield* whileYielding(() => {
    const at = candidates.pop()
    if (at === undefined || room <= 0 || allowed <= 0) return false
    const tokens = estimator.text(inOrder[at]!) + 1
    const counted = tokens <= room ? count(inOrder[at]!) + 1 : Infinity
    if (tokens <= room && counted <= allowed) {
      kept.push(at)
      allowed -= counted
      room -= tokens
    }
    return true
  })
  const text = kept
    .sort((a, b) => a - b)
    .map((at) => inOrder[at])
    .join("\n")
  return text || `- ${messages.length} messages were removed.`
})
